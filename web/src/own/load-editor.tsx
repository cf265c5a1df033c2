// One load: its day, its kind, its rows, and what the core made of them.
import { useState } from "preact/hooks";
import { call } from "../engine/client";
import { type Failure, toFailure } from "../engine/failure";
import type { Grid } from "../engine/grid";
import type { Outcome } from "../engine/workbench";
import { useText } from "../text";
import { Checkbox, Select, Switch, TextField, VERBATIM } from "../ui/controls";
import { CoreMessage, Notice, Refusal } from "../ui/notice";
import { DataTable } from "../ui/table";
import { CellEditor } from "./cell-editor";
import { flagOf } from "./commands";
import { FileLine } from "./file-picker";
import { type Content, fitsGrid, type Flag, FLAGS, GRID_COLUMNS, GRID_ROWS } from "./scenario";
import { type Load, nameOf, type Source, TEXT_CHARS } from "./scenario";

interface Props {
  load: Load;
  tableKey: string[];
  outcome: Outcome | undefined;
  onEdit: (change: Partial<Load>) => void;
  /** An edit that loses rows, and so can be undone. */
  onDiscard: (content: Content) => void;
  onRemove: (() => void) | undefined;
  onLongPaste: (text: string) => void;
  onReread: (change: Partial<Source>) => void;
}

export function LoadEditor(props: Props) {
  const { load, tableKey, outcome, onEdit, onRemove, onReread } = props;
  const { content, flags } = load;
  const { own } = useText();
  const [stuck, setStuck] = useState<{ content: Content; failure?: Failure }>();

  function setFlag(flag: Flag, isOn: boolean) {
    onEdit({ flags: FLAGS.filter((each) => (each === flag ? isOn : flags.includes(each))) });
  }

  async function switchEditor() {
    try {
      const text = await call("csvOf", content);
      const grid = content.kind === "text" && (await call("parse", text, nameOf(load), tableKey));
      if (grid && !fitsGrid(grid)) setStuck({ content });
      else onEdit({ content: grid ? { kind: "grid", ...grid } : { kind: "text", text } });
    } catch (error) {
      setStuck({ content, failure: toFailure(error) });
    }
  }

  const refusal = outcome && "refusal" in outcome ? outcome.refusal : undefined;
  const isStuck = stuck?.content === content;
  const failure = refusal ?? (isStuck ? stuck.failure : undefined);
  return (
    <div class="load">
      {load.name !== undefined && <FileLine name={load.name} source={load.source} onReread={onReread} />}
      <div class="row fields">
        <TextField
          label={own.day}
          flag="--date"
          value={load.date}
          onEdit={(date) => onEdit({ date, isDayGuessed: false })}
        />
        <Select
          label={own.kind}
          value={flags.includes("snapshot") ? "snapshot" : "delta"}
          choices={{ delta: own.delta, snapshot: own.snapshot }}
          onChoose={(kind) => setFlag("snapshot", kind === "snapshot")}
        />
        {(content.kind === "grid" || content.kind === "text") && (
          <Switch
            label={own.editAs}
            value={content.kind}
            choices={{ grid: own.cells, text: own.text }}
            onChoose={() => void switchEditor()}
          />
        )}
      </div>
      {load.isDayGuessed && <Notice isWarning>{own.guessedDay}</Notice>}
      <Rows {...props} />
      {isStuck && !stuck.failure && <Notice isWarning>{own.notForCells(GRID_ROWS, GRID_COLUMNS)}</Notice>}
      {failure && <Refusal failure={failure} isOfFile={load.source !== undefined} />}
      {outcome && "summary" in outcome && <Summary {...outcome} />}
      <div class="load-foot">
        <details>
          <summary>{own.moreFlags}</summary>
          {FLAGS.filter((flag) => flag !== "snapshot").map((flag) => (
            <Checkbox key={flag} checked={flags.includes(flag)} onToggle={(isOn) => setFlag(flag, isOn)}>
              {own.flags[flag]} <code>{flagOf(flag)}</code>
            </Checkbox>
          ))}
        </details>
        {onRemove && (
          <button class="small quiet" onClick={onRemove}>
            {own.removeDay}
          </button>
        )}
      </div>
    </div>
  );
}

function Rows({ load, onEdit, onDiscard, onLongPaste }: Props) {
  const { own } = useText();
  const { content } = load;

  // A text box with megabytes in it freezes the page, so such a paste is read like a file, and becomes the whole load.
  function onPaste(event: ClipboardEvent) {
    const pasted = event.clipboardData?.getData("text") ?? "";
    if (pasted.length <= TEXT_CHARS) return;
    event.preventDefault();
    onLongPaste(pasted);
  }

  function discard(grid: Grid) {
    if (fitsGrid(grid)) onDiscard({ kind: "grid", ...grid });
    else void call("csvOf", { kind: "grid", ...grid }).then(onLongPaste);
  }

  switch (content.kind) {
    case "grid":
      return (
        <CellEditor
          grid={content}
          onEdit={(grid) => onEdit({ content: { kind: "grid", ...grid } })}
          onDiscard={discard}
        />
      );
    case "text":
      return (
        <>
          <textarea
            {...VERBATIM}
            aria-label={own.text}
            rows={7}
            wrap="off"
            value={content.text}
            onInput={(event) => onEdit({ content: { kind: "text", text: event.currentTarget.value } })}
            onPaste={onPaste}
          />
          <p class="hint">{own.textHint}</p>
        </>
      );
    case "large":
      return (
        <>
          <p class="hint">{own.large(content.length)}</p>
          <DataTable label={nameOf(load)} grid={content} />
        </>
      );
    case "unread":
      if (typeof content.why !== "string") return <Refusal failure={content.why} isOfFile />;
      return <Notice>{own.unreadFiles[content.why](nameOf(load))}</Notice>;
  }
}

function Summary({ summary, milliseconds }: Extract<Outcome, { summary: unknown }>) {
  const { own, locale } = useText();
  return (
    <>
      <dl class="summary">
        {(["read", "new", "changed", "unchanged", "deleted"] as const).map((count) => (
          <div key={count}>
            <dt>{own.summary[count]}</dt>
            <dd>{summary[count].toLocaleString(locale)}</dd>
          </div>
        ))}
        <div class="time">
          <dt>{own.summary.time}</dt>
          <dd>{Math.max(1, Math.round(milliseconds))} ms</dd>
        </div>
      </dl>
      {summary.warnings.map((warning) => (
        <Notice key={warning} isWarning>
          <CoreMessage message={warning} />
        </Notice>
      ))}
    </>
  );
}
