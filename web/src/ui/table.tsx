// Every read-only table of the page. Cells are always text nodes.
import type { Cell } from "lalian-wasm";
import type { ComponentChildren } from "preact";
import type { Grid, Zipper } from "../engine/grid";
import { useText } from "../text";
import { MAIN_COLUMNS, PAID, STATUS } from "../tutorial";

const SHOWN_CHARS = 200;
const SHOWN_COLUMNS = 60;

/** Each tone has a sign as well as a colour. */
const SIGNS = { copied: "→", new: "+", changed: "≠", same: "=", slow: "~", closed: "⊣", broken: "✕", sound: "✓" };
export type Tone = keyof typeof SIGNS;

export interface Mark {
  tone: Tone;
  label: string;
  /** The columns whose cells stand out. */
  cells?: string[];
}

export function Tag({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <span class={`tag ${tone}`}>
      <span aria-hidden="true">{SIGNS[tone]}</span> <span class="label">{children}</span>
    </span>
  );
}

interface Props {
  label: string;
  grid: Grid | Zipper;
  /** The columns to show; by default all. */
  only?: string[];
  /** Spells out the tutorial's status codes. */
  isOrders?: boolean;
  markOf?: (row: number) => Mark | undefined;
  extra?: { head: ComponentChildren; cell: (row: number) => ComponentChildren };
}

export function DataTable({ label, grid, only, isOrders, markOf, extra }: Props) {
  const text = useText();
  const versions = "versions" in grid ? grid.versions : undefined;
  const intervalFrom = grid.columns.length - (versions ? 2 : 0);
  const columns = grid.columns
    .map((name, position) => ({ name, position, isInterval: position >= intervalFrom }))
    .filter(({ name, position, isInterval }) => only?.includes(name) ?? (isInterval || position < SHOWN_COLUMNS));
  const classOf = (name: string, isInterval: boolean) =>
    `${isInterval ? "interval" : ""} ${isOrders && !MAIN_COLUMNS.includes(name) ? "minor" : ""}`;
  const keyOf = (row: number) => JSON.stringify(versions?.[row]?.key ?? row);

  return (
    <div class="scroller" tabIndex={0} role="group" aria-label={label}>
      <table class="data" aria-label={label}>
        <thead>
          <tr>
            {markOf && (
              <th class="mark">
                <span class="unseen">{text.note}</span>
              </th>
            )}
            {columns.map(({ name, isInterval }) => (
              <th class={classOf(name, isInterval)}>{name}</th>
            ))}
            {extra && <th class="extra">{extra.head}</th>}
          </tr>
        </thead>
        <tbody>
          {grid.rows.map((cells, row) => {
            const mark = markOf?.(row);
            const isOpen = versions?.[row]?.close === null;
            const continuesKey = keyOf(row) === keyOf(row - 1);
            return (
              <tr key={`${row} ${keyOf(row)}`} class={`${mark?.tone ?? ""} ${continuesKey ? "continues" : ""}`}>
                {markOf && <td class="mark">{mark && <Tag tone={mark.tone}>{mark.label}</Tag>}</td>}
                {columns.map(({ name, position, isInterval }) => {
                  const value = <Value cell={cells[position] ?? null} isStatus={isOrders && name === STATUS} />;
                  const isOpenEnd = isOpen && position === cells.length - 1;
                  return (
                    <td class={`${classOf(name, isInterval)} ${isOpenEnd ? "open-end" : ""}`}>
                      {mark?.cells?.includes(name) ? <mark>{value}</mark> : value}
                    </td>
                  );
                })}
                {extra && <td class="extra">{extra.cell(row)}</td>}
              </tr>
            );
          })}
        </tbody>
      </table>
      {grid.rows.length === 0 && <p class="empty">{text.noRows}</p>}
    </div>
  );
}

function Value({ cell, isStatus }: { cell: Cell; isStatus?: boolean }) {
  const text = useText();
  if (!cell) return <i class="absent">{cell === null ? "NULL" : '""'}</i>;
  if (!isStatus) return <>{cell.length > SHOWN_CHARS ? `${cell.slice(0, SHOWN_CHARS)}…` : cell}</>;
  return (
    <>
      {cell} <span class="gloss">{cell === PAID ? text.paid : text.unpaid}</span>
    </>
  );
}
