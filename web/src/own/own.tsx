// Part 5: the visitor's own loads, and the table that they give.
import { useMemo, useState } from "preact/hooks";
import { call, useAnswer } from "../engine/client";
import type { Lesson } from "../engine/lesson";
import type { Outcome, View } from "../engine/workbench";
import { useText } from "../text";
import { Button } from "../ui/controls";
import { Notice, Refusal } from "../ui/notice";
import { Panel, Part } from "../ui/part";
import { Tag } from "../ui/table";
import { FilePicker, useDropTarget } from "./file-picker";
import { LoadEditor } from "./load-editor";
import { OptionsForm } from "./options-form";
import { Result } from "./result";
import { blankGrid, DEFAULT_OPTIONS, type Load, newLoad, type Scenario } from "./scenario";
import { Commands, Share } from "./takeaways";
import { useFiles } from "./use-files";
import { useScenario } from "./use-scenario";

export function Own({ lesson }: { lesson: Lesson }) {
  const { own } = useText();
  const held = useScenario(lesson);
  const { scenario, example, hasBadLink, isSaved, edit, replace, undo, canUndo } = held;
  const { loads, options } = scenario;
  const [chosenId, setChosenId] = useState<number>();
  const chosen = loads.find(({ id }) => id === chosenId) ?? loads.at(-1);

  // Until the visitor says otherwise, the day to look at is that of the load in the editor.
  const [asked, setAsked] = useState<Partial<View>>({});
  const view = useMemo((): View => {
    const key = options.key.map((_, column) => asked.key?.[column] ?? "");
    return { rows: "all", page: 0, day: chosen?.date ?? "", ...asked, key };
  }, [asked, chosen?.date, options.key]);
  const { value: build, failure, isStale } = useAnswer(() => call("build", scenario, view), [scenario, view]);

  const editLoad = (id: number, change: Partial<Load>) => (now: Scenario) => ({
    ...now,
    loads: now.loads.map((load) => (load.id === id ? { ...load, ...change } : load)),
  });

  async function addDay() {
    const days = loads.map(({ date }) => date);
    const load = newLoad(await call("dayAfter", days), blankGrid(build?.columns ?? options.key));
    edit((now) => ({ ...now, loads: [...now.loads, load] }));
    setChosenId(load.id);
  }

  async function startEmpty() {
    const load = newLoad(await call("dayAfter", []), blankGrid(["id", "value"]));
    startOver({ options: { ...DEFAULT_OPTIONS, key: ["id"] }, loads: [load] });
  }

  function startOver(other: Scenario) {
    replace(() => other);
    setAsked({});
  }

  const files = useFiles(held, (shown, isAfresh) => {
    if (shown) setChosenId(shown.id);
    if (isAfresh) setAsked({});
  });
  const drop = useDropTarget(files.add);
  const actions = (
    <div class="row">
      <Button class="small" isOff={!canUndo} onClick={undo}>
        {own.undo}
      </Button>
      <button class="small quiet" onClick={() => void startEmpty()}>
        {own.startEmpty}
      </button>
      <button class="small quiet" onClick={() => startOver(example)}>
        {own.reset}
      </button>
    </div>
  );

  return (
    <Part name="own">
      {hasBadLink && <Notice>{own.badLink}</Notice>}
      {!isSaved && <Notice isWarning>{own.notSaved}</Notice>}
      <div class={`workbench ${drop.isDragging ? "dragging" : ""}`} {...drop.handlers}>
        <FilePicker files={files} />
        <Panel title={own.loads} aside={actions} class="loads">
          <div class="row days">
            {loads.map((load) => (
              <button key={load.id} aria-pressed={load === chosen} onClick={() => setChosenId(load.id)}>
                {load.date || "?"} <Standing load={load} outcome={build?.outcomes[load.id]} />
              </button>
            ))}
            <button class="quiet" onClick={() => void addDay()}>
              <span aria-hidden="true">+</span> {own.addDay}
            </button>
          </div>
          {chosen && (
            <LoadEditor
              key={chosen.id}
              load={chosen}
              tableKey={options.key}
              outcome={build?.outcomes[chosen.id]}
              onEdit={(change) => edit(editLoad(chosen.id, change))}
              onDiscard={(content) => replace(editLoad(chosen.id, { content }))}
              onRemove={
                loads.length > 1
                  ? () => replace((now) => ({ ...now, loads: now.loads.filter(({ id }) => id !== chosen.id) }))
                  : undefined
              }
              onLongPaste={(text) => files.paste(chosen, text)}
              onReread={(change) => files.reread(chosen, change)}
            />
          )}
        </Panel>
        <OptionsForm
          options={options}
          columns={build?.columns ?? []}
          onEdit={(change) => edit((now) => ({ ...now, options: { ...now.options, ...change } }))}
        />
        {failure && <Refusal failure={failure} />}
        <Result
          scenario={scenario}
          chosen={chosen && build?.outcomes[chosen.id]}
          build={build}
          view={view}
          isBusy={isStale || files.isReading}
          onView={(change) => setAsked({ ...asked, page: 0, ...change })}
        >
          <Share scenario={scenario} />
        </Result>
        <Commands scenario={scenario} outcomes={build?.outcomes ?? {}} view={view} />
      </div>
    </Part>
  );
}

/** What is amiss with a load, on its button. */
function Standing({ load, outcome }: { load: Load; outcome: Outcome | undefined }) {
  const { own } = useText();
  if (load.content.kind === "unread") return <Tag tone="broken">{own.unread}</Tag>;
  if (outcome && "refusal" in outcome) return <Tag tone="broken">{own.refused}</Tag>;
  return load.isDayGuessed ? <Tag tone="slow">{own.guessed}</Tag> : null;
}
