// A small load as a grid of inputs.
import type { Cell } from "lalian-wasm";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Grid } from "../engine/grid";
import { useText } from "../text";
import { Button, VERBATIM } from "../ui/controls";
import { cellsOf, withCells } from "./pasted-cells";
import { GRID_COLUMNS, GRID_ROWS } from "./scenario";

interface Props {
  grid: Grid;
  onEdit: (grid: Grid) => void;
  /** An edit that may lose cells, or outgrow the grid. */
  onDiscard: (grid: Grid) => void;
}

export function CellEditor({ grid: { columns, rows }, onEdit, onDiscard }: Props) {
  const { own } = useText();
  const table = useRef<HTMLTableElement>(null);
  const focusNext = useRef<[line: number, column: number]>();

  /** The header is line 0. */
  const focus = (line: number, column: number) =>
    table.current?.rows[line]?.cells[column]?.querySelector("input")?.focus();

  useLayoutEffect(() => {
    if (focusNext.current) focus(...focusNext.current);
    focusNext.current = undefined;
  });

  function addRow() {
    focusNext.current = [rows.length + 1, 0];
    onEdit({ columns, rows: [...rows, columns.map(() => null)] });
  }

  function addColumn() {
    focusNext.current = [0, columns.length];
    onEdit({ columns: [...columns, `column_${columns.length + 1}`], rows: rows.map((row) => [...row, null]) });
  }

  function setCell(row: number, column: number, cell: Cell) {
    onEdit({ columns, rows: rows.map((cells, each) => (each === row ? cells.with(column, cell) : cells)) });
  }

  const moveFrom = (line: number, column: number) => (event: KeyboardEvent) => {
    const move = { ArrowUp: -1, ArrowDown: 1, Enter: 1 }[event.key];
    // While Chinese is being typed, these keys belong to the input method.
    if (!move || event.isComposing) return;
    event.preventDefault();
    focus(line + move, column);
  };

  const pasteAt = (line: number, column: number) => (event: ClipboardEvent) => {
    const pasted = event.clipboardData?.getData("text") ?? "";
    if (!/[\t\r\n]/.test(pasted)) return;
    event.preventDefault();
    onDiscard(withCells({ columns, rows }, cellsOf(pasted), line, column));
  };

  const widthOf = (column: number) => Math.max(...[columns, ...rows].map((row) => printedWidth(row[column] ?? "NULL")));
  return (
    <>
      <div class="scroller cells">
        <table ref={table} aria-label={own.cells}>
          <thead>
            <tr>
              {columns.map((name, column) => (
                <th key={column}>
                  <input
                    {...VERBATIM}
                    style={{ "--chars": Math.min(widthOf(column), 30) }}
                    aria-label={own.columnName(column + 1)}
                    value={name}
                    onInput={(event) => onEdit({ columns: columns.with(column, event.currentTarget.value), rows })}
                    onKeyDown={moveFrom(0, column)}
                    onPaste={pasteAt(0, column)}
                  />
                </th>
              ))}
              <td class="remove" />
            </tr>
          </thead>
          <tbody>
            {rows.map((cells, row) => (
              <tr key={row}>
                {cells.map((cell, column) => (
                  <td key={column}>
                    <input
                      {...VERBATIM}
                      aria-label={own.cell(columns[column] ?? "", row + 1)}
                      placeholder={cell === null ? "NULL" : '""'}
                      value={cell ?? ""}
                      onInput={(event) => setCell(row, column, event.currentTarget.value || null)}
                      onKeyDown={moveFrom(row + 1, column)}
                      onPaste={pasteAt(row + 1, column)}
                    />
                  </td>
                ))}
                <td class="remove">
                  <button
                    class="small quiet"
                    aria-label={own.removeRow(row + 1)}
                    onClick={() => onDiscard({ columns, rows: rows.toSpliced(row, 1) })}
                  >
                    ✕
                  </button>
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <div class="row">
        <Button class="small" isOff={rows.length >= GRID_ROWS} onClick={addRow}>
          {own.addRow}
        </Button>
        <Button class="small" isOff={columns.length >= GRID_COLUMNS} onClick={addColumn}>
          {own.addColumn}
        </Button>
        <span class="hint">{own.cellsHint}</span>
      </div>
    </>
  );
}

/** Chinese characters are twice as wide as digits. */
function printedWidth(text: string): number {
  return text.length + (text.match(/[\u2e80-\uffef]/g)?.length ?? 0);
}
