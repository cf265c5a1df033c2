// Part 4: the same mishaps, through the classic statement and through lalian.
import type { Version } from "lalian-wasm";
import { useState } from "preact/hooks";
import { monthAndDay } from "../days";
import { call, useAnswer } from "../engine/client";
import type { Aftermath, Verdict } from "../engine/mishaps";
import { useText } from "../text";
import { DAYS, DAYS_AND_AFTER, DELETED_ORDER, KEY, STATUS } from "../tutorial";
import { gridColumn, isPaid } from "../ui/bars";
import { Button, Switch } from "../ui/controls";
import { Refusal } from "../ui/notice";
import { Panel, Part } from "../ui/part";
import { Prose } from "../ui/prose";
import { DataTable, type Mark, Tag } from "../ui/table";
import { canFollow, type Run } from "./runs";

const FIRST: Run = { kind: "merge", day: "2026-03-01" };
const SECOND: Run = { kind: "merge", day: "2026-03-02" };
const THIRD: Run = { kind: "merge", day: "2026-03-03" };
const MISSED: Run = { kind: "missed", day: "2026-03-02" };
const DELETE: Run = { kind: "delete" };
const ROLLBACK: Run = { kind: "rollback", day: "2026-03-02" };

const MISHAPS = {
  twice: [FIRST, SECOND, SECOND],
  late: [FIRST, THIRD, SECOND],
  missed: [FIRST, MISSED, THIRD],
  deleted: [FIRST, SECOND, THIRD, DELETE],
  rollback: [FIRST, SECOND, THIRD, ROLLBACK],
};
type Mishap = keyof typeof MISHAPS;
const NAMES = Object.keys(MISHAPS) as Mishap[];

const MOST_RUNS = 10;
const COLUMNS = [KEY, STATUS, "start_time", "end_time"];

const isSame = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);

export function Break() {
  const text = useText().break;
  const [runs, setRuns] = useState<Run[]>(MISHAPS.twice);
  const { value: tables, failure, isStale } = useAnswer(() => call("replay", runs), [runs]);
  const mishap = NAMES.find((name) => isSame(MISHAPS[name], runs));
  const choices = Object.fromEntries(NAMES.map((name) => [name, text.mishaps[name].name])) as Record<Mishap, string>;

  return (
    <Part name="break">
      <Switch label={text.choose} value={mishap} choices={choices} onChoose={(name) => setRuns(MISHAPS[name])} />
      <p class="narration" aria-live="polite">
        <Prose text={mishap ? text.mishaps[mishap].story : text.custom} />
      </p>
      <Runs runs={runs} onRuns={setRuns} />
      {failure && <Refusal failure={failure} />}
      <div class="rivals" aria-busy={isStale}>
        {tables && <Rival title={text.classic} kind="classic" table={tables.classic} />}
        {tables && <Rival title={text.lalian} kind="lalian" table={tables.lalian} />}
      </div>
    </Part>
  );
}

function Runs({ runs, onRuns }: { runs: Run[]; onRuns: (runs: Run[]) => void }) {
  const text = useText().break;
  const label = (run: Run) =>
    run.kind === "delete" ? text.remove(DELETED_ORDER) : text[run.kind](monthAndDay(run.day));
  const isRoutine = (run: Run, position: number) => run.kind === "merge" && run.day === DAYS[position];
  return (
    <div class="runs">
      <ol class="row" aria-label={text.runs}>
        {runs.map((run, position) => (
          <li key={position} class={isRoutine(run, position) ? undefined : "odd"}>
            {label(run)}
          </li>
        ))}
      </ol>
      <div class="row" role="group" aria-label={text.more}>
        <span class="hint">{text.more}</span>
        {[FIRST, SECOND, THIRD, DELETE, ROLLBACK].map((run) => (
          <Button
            class="small"
            isOff={runs.length >= MOST_RUNS || !canFollow(runs, run)}
            onClick={() => onRuns([...runs, run])}
          >
            {label(run)}
          </Button>
        ))}
        <Button class="small quiet" isOff={runs.length === 1} onClick={() => onRuns(runs.slice(0, -1))}>
          {text.undo}
        </Button>
      </div>
    </div>
  );
}

function Rival({ title, kind, table }: { title: string; kind: string; table: Aftermath }) {
  const text = useText().break;
  const { all, problems, isTrue, slices, history } = table;

  function markOf(row: number): Mark | undefined {
    const problem = problems.find(({ rows }) => rows.includes(row));
    if (problem) return { tone: "broken", label: text.marks[problem.kind], cells: ["start_time", "end_time"] };
    // A chain can be whole and still untrue, which no check of the table alone can see.
    return isTrue[row] ? undefined : { tone: "changed", label: text.marks.wrong };
  }

  const verdict = (
    <Tag tone={problems.length > 0 ? "broken" : "sound"}>
      {problems.length > 0 ? text.broken(problems.length) : text.sound}
    </Tag>
  );
  const spans = {
    head: (
      <div class="lane axis">
        {DAYS_AND_AFTER.map((day) => (
          <span key={day}>{day.slice(-2)}</span>
        ))}
      </div>
    ),
    cell: (row: number) => <Span version={all.versions[row]} paid={isPaid(all, row)} />,
  };
  return (
    <Panel title={title} aside={verdict} class={kind}>
      <DataTable label={title} grid={all} only={COLUMNS} markOf={markOf} extra={spans} isOrders />
      <div class="slices">
        <p class="hint">{text.slices}</p>
        <dl>
          {slices.map(({ day, verdict }) => (
            <Judged key={day} title={monthAndDay(day)} verdict={verdict} />
          ))}
          <Judged title={text.history} verdict={history} />
        </dl>
      </div>
    </Panel>
  );
}

function Judged({ title, verdict }: { title: string; verdict: Verdict | undefined }) {
  const text = useText().break;
  return (
    <div>
      <dt>{title}</dt>
      {verdict ? (
        <dd>
          <b>{verdict.rows}</b>{" "}
          <Tag tone={verdict.isRight ? "sound" : "broken"}>{verdict.isRight ? text.rightSlice : text.wrongSlice}</Tag>
        </dd>
      ) : (
        <dd class="hint">{text.notLoaded}</dd>
      )}
    </div>
  );
}

/** A reversed interval holds on no day, so it gets a turning arrow where it should have started. */
function Span({ version, paid }: { version: Version | undefined; paid: boolean }) {
  if (!version) return null;
  const isReversed = version.close !== null && version.close <= version.start;
  const shape = isReversed ? "reversed" : `bar lit ${paid ? "paid" : "unpaid"} ${version.close ? "" : "open"}`;
  const column = isReversed ? `${DAYS_AND_AFTER.indexOf(version.start) + 1}` : gridColumn(version, DAYS_AND_AFTER);
  return (
    <div class="lane" aria-hidden="true">
      <span class={shape} style={{ gridColumn: column }}>
        {isReversed && "↶"}
      </span>
    </div>
  );
}
