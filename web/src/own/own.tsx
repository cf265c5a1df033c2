// Part 5: the visitor's own loads, and the table that they give.
import { useState } from "preact/hooks";
import { call, useAnswer } from "../engine/client";
import type { Lesson } from "../engine/lesson";
import type { Outcome, View } from "../engine/workbench";
import { useText } from "../text";
import { Notice, Refusal } from "../ui/notice";
import { Panel, Part } from "../ui/part";
import { Tag } from "../ui/table";
import { FilePicker, useFiles } from "./file-picker";
import { LoadEditor } from "./load-editor";
import { OptionsForm } from "./options-form";
import { Result } from "./result";
import { blankGrid, type Content, DEFAULT_OPTIONS, type Load, newLoad, type Scenario } from "./scenario";
import { Commands, Share } from "./takeaways";
import { useScenario } from "./use-scenario";

export function Own({ lesson }: { lesson: Lesson }) {
  const { own } = useText();
  const { scenario, example, hasBadLink, edit, replace, undo } = useScenario(lesson);
  const [chosenId, setChosenId] = useState<number>();
  const [view, setView] = useState<View>({ rows: "all", day: "2026-03-02", page: 0 });
  const { value: build, failure, isStale } = useAnswer(() => call("build", scenario, view), [scenario, view]);
  const { loads, options } = scenario;
  const chosen = loads.find(({ id }) => id === chosenId) ?? loads.at(-1);

  const editLoad = (id: number, change: Partial<Load>) => (now: Scenario) => ({
    ...now,
    loads: now.loads.map((load) => (load.id === id ? { ...load, ...change } : load)),
  });

  async function addLoads(named: { name: string; content: Content }[]) {
    const [first] = named;
    if (!first) return;
    // Files of another table take the place of the example, instead of being refused by it.
    const columns = await call("columnsOf", first.content, options.key);
    const isAnotherTable = columns.length > 0 && !options.key.some((key) => columns.includes(key));
    const startsAfresh = loads.every(isBlank) || (isAnotherTable && isUnedited(scenario, example));
    const days = startsAfresh ? [] : loads.map(({ date }) => date);
    const added: Load[] = [];
    for (const { name, content } of named) {
      added.push(newLoad(await call("suggestDay", name, [...days, ...added.map(({ date }) => date)]), content));
    }
    const key = isAnotherTable ? columns.slice(0, 1) : options.key;
    if (startsAfresh) replace((now) => ({ options: { ...now.options, key }, loads: added }));
    else edit((now) => ({ ...now, loads: [...now.loads, ...added] }));
    setChosenId(undefined);
  }

  async function addDay() {
    const days = loads.map(({ date }) => date);
    const load = newLoad(await call("suggestDay", "", days), blankGrid(build?.columns ?? options.key));
    edit((now) => ({ ...now, loads: [...now.loads, load] }));
    setChosenId(load.id);
  }

  async function startEmpty() {
    const load = newLoad(await call("suggestDay", "", []), blankGrid(["id", "value"]));
    replace(() => ({ options: { ...DEFAULT_OPTIONS, key: ["id"] }, loads: [load] }));
  }

  const files = useFiles(options.key, addLoads);
  const actions = (
    <div class="row">
      {undo && (
        <button class="small" onClick={undo}>
          {own.undo}
        </button>
      )}
      <button class="small quiet" onClick={() => void startEmpty()}>
        {own.startEmpty}
      </button>
      <button class="small quiet" onClick={() => replace(() => example)}>
        {own.reset}
      </button>
    </div>
  );

  return (
    <Part name="own">
      {hasBadLink && <Notice>{own.badLink}</Notice>}
      <div class={`workbench ${files.isDragging ? "dragging" : ""}`} {...files.dropTarget}>
        <FilePicker files={files} />
        <Panel title={own.loads} aside={actions} class="loads">
          <div class="row days">
            {loads.map((load) => (
              <button key={load.id} aria-pressed={load === chosen} onClick={() => setChosenId(load.id)}>
                {load.date || "?"} {isRefused(build?.outcomes[load.id]) && <Tag tone="broken">{own.refused}</Tag>}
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
              position={loads.indexOf(chosen)}
              tableKey={options.key}
              outcome={build?.outcomes[chosen.id]}
              onEdit={(change) => edit(editLoad(chosen.id, change))}
              onDiscard={(content) => replace(editLoad(chosen.id, { content }))}
              onRemove={
                loads.length > 1
                  ? () => replace((now) => ({ ...now, loads: now.loads.filter(({ id }) => id !== chosen.id) }))
                  : undefined
              }
              onLongPaste={(file) =>
                files.read([file], ([pasted]) => pasted && replace(editLoad(chosen.id, { content: pasted.content })))
              }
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
          onView={setView}
        >
          <Share scenario={scenario} />
        </Result>
        <Commands scenario={scenario} outcomes={build?.outcomes ?? {}} view={view} />
      </div>
    </Part>
  );
}

function isRefused(outcome: Outcome | undefined): boolean {
  return outcome !== undefined && "refusal" in outcome;
}

function isBlank({ content }: Load): boolean {
  return content.kind === "text" ? content.text.trim() === "" : content.kind === "grid" && content.rows.length === 0;
}

function isUnedited(scenario: Scenario, example: Scenario): boolean {
  const contents = ({ loads }: Scenario) => JSON.stringify(loads.map(({ content }) => content));
  return contents(scenario) === contents(example);
}
