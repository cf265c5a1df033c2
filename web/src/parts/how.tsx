// Part 2: the nightly merge, one phase at a time.
import { useState } from "preact/hooks";
import { addDays } from "../days";
import type { Grid, Zipper } from "../engine/grid";
import type { Lesson, LessonDay } from "../engine/lesson";
import { useText } from "../text";
import type { Text } from "../text/en";
import { MAIN_COLUMNS } from "../tutorial";
import { Sql } from "../ui/code";
import { Button, Checkbox } from "../ui/controls";
import { Panel, Part } from "../ui/part";
import { Prose } from "../ui/prose";
import { DataTable, type Mark, Tag } from "../ui/table";
import { classicSql, type Phase, PHASES } from "./classic-sql";

export function How({ lesson }: { lesson: Lesson }) {
  const text = useText();
  const [step, setStep] = useState(0);
  const [showsAll, setShowsAll] = useState(false);
  const night = lesson.days[Math.floor(step / PHASES.length)];
  const phase = PHASES[step % PHASES.length];
  if (!night || !phase) return null;

  const { how } = text;
  const zipper = zipperDuring(night, phase);
  const table = (title: string, kind: string, grid: Grid, markOf: (row: number) => Mark | undefined) => (
    <Panel title={title} aside={text.rowCount(grid.rows.length)} class={kind}>
      <DataTable label={title} grid={grid} only={showsAll ? undefined : MAIN_COLUMNS} markOf={markOf} isOrders />
    </Panel>
  );
  const detected = (grid: Grid) => (row: number) =>
    (phase === "extract" ? extraction : detection)(night, grid.rows[row]?.[0], how);

  return (
    <Part name="how">
      <div class="guide">
        <Stepper days={lesson.days} step={step} onStep={setStep} />
        <p class="narration" aria-live="polite">
          <Prose text={narration(night, phase, how)} />
        </p>
      </div>
      <div class="row over">
        {phase !== "extract" && <Tally night={night} />}
        <Checkbox checked={showsAll} onToggle={setShowsAll}>
          {how.allColumns}
        </Checkbox>
      </div>
      <div class={`stage at-${phase} ${showsAll ? "wide" : ""}`}>
        {table(how.source, "source", night.source, detected(night.source))}
        {table(how.delta, "delta", night.delta, detected(night.delta))}
        {table(how.zipper, "zipper", zipper, (row) => zipperMark(night, phase, zipper, row, how))}
        <Panel title={phase === "extract" ? how.extractSql : how.sql} class="statement">
          <Sql label={how.sql} {...classicSql(night.day, phase)} />
        </Panel>
      </div>
    </Part>
  );
}

function Stepper({ days, step, onStep }: { days: LessonDay[]; step: number; onStep: (step: number) => void }) {
  const { how, date } = useText();
  const last = days.length * PHASES.length - 1;

  // Presentation clickers send the page keys.
  function onKeyDown(event: KeyboardEvent) {
    const move = { ArrowLeft: -1, PageUp: -1, ArrowRight: 1, PageDown: 1 }[event.key];
    if (!move || event.altKey || event.metaKey || step + move < 0 || step + move > last) return;
    event.preventDefault();
    onStep(step + move);
  }

  return (
    <div class="stepper" role="group" aria-label={how.steps} onKeyDown={onKeyDown}>
      <Button class="back" isOff={step === 0} onClick={() => onStep(step - 1)}>
        <span aria-hidden="true">←</span> {how.back}
      </Button>
      {days.map(({ day }, night) => (
        <div key={day} class="night" role="group" aria-label={date(day)}>
          <b>{date(day)}</b>
          {PHASES.map((phase, position) => {
            const target = night * PHASES.length + position;
            return (
              <button
                key={phase}
                class={target < step ? "done" : undefined}
                aria-current={target === step ? "step" : undefined}
                onClick={() => onStep(target)}
              >
                {how.phases[phase]}
              </button>
            );
          })}
        </div>
      ))}
      <Button class="next primary" isOff={step === last} onClick={() => onStep(step + 1)}>
        {how.next} <span aria-hidden="true">→</span>
      </Button>
    </div>
  );
}

function Tally({ night }: { night: LessonDay }) {
  const { tally } = useText().how;
  const counts = {
    new: orders(night, "added").length,
    changed: orders(night, "changed").length,
    same: night.source.rows.length - night.changes.length,
  };
  return (
    <p class="row">
      {(["new", "changed", "same"] as const).map((tone) => (
        <Tag key={tone} tone={tone}>
          {tally[tone]}: {counts[tone]}
        </Tag>
      ))}
    </p>
  );
}

function orders({ changes }: LessonDay, kind: "added" | "changed"): string[] {
  return changes.filter(({ change }) => change === kind).map(({ key }) => key.join());
}

function narration(night: LessonDay, phase: Phase, how: Text["how"]): string {
  const { day, source, delta, after } = night;
  switch (phase) {
    case "extract":
      return how.extract(day, source.rows.length, delta.rows.length);
    case "detect":
      return how.detect(orders(night, "added"), orders(night, "changed"));
    case "close":
      return how.close(orders(night, "changed"), addDays(day, -1));
    case "add":
      return how.add(day, delta.rows.length, after.rows.length);
  }
}

/** The core closes and adds in one go. The state between is its result, with the day's new rows held back. */
function zipperDuring({ day, before, after }: LessonDay, phase: Phase): Zipper {
  if (phase !== "close") return phase === "add" ? after : before;
  const isOlder = (_: unknown, row: number) => after.versions[row]?.start !== day;
  return { columns: after.columns, rows: after.rows.filter(isOlder), versions: after.versions.filter(isOlder) };
}

function extraction({ delta }: LessonDay, order: unknown, { marks }: Text["how"]): Mark | undefined {
  const isCopied = delta.rows.some(([key]) => key === order);
  return isCopied ? { tone: "copied", label: marks.copied } : undefined;
}

function detection({ changes }: LessonDay, order: unknown, { marks }: Text["how"]): Mark {
  const found = changes.find(({ key }) => key[0] === order);
  if (!found) return { tone: "same", label: marks.same };
  if (found.change === "added") return { tone: "new", label: marks.new };
  return { tone: "changed", label: marks.changed, cells: found.columns };
}

function zipperMark(night: LessonDay, phase: Phase, zipper: Zipper, row: number, how: Text["how"]): Mark | undefined {
  const version = zipper.versions[row];
  if (!version || phase === "extract") return undefined;
  if (phase === "detect") {
    const mark = detection(night, version.key[0], how);
    return mark.tone === "changed" && !version.close ? { ...mark, label: how.marks.old } : undefined;
  }
  if (version.close === night.day) return { tone: "closed", label: how.marks.closed, cells: ["end_time"] };
  if (version.start === night.day) return { tone: "new", label: how.marks.added, cells: ["start_time", "end_time"] };
  return undefined;
}
