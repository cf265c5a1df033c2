// The visitor's table, a page at a time.
import type { ComponentChildren } from "preact";
import { call } from "../engine/client";
import type { Build, Outcome, Page, View } from "../engine/workbench";
import { useText } from "../text";
import { Button, Switch, TextField } from "../ui/controls";
import { Refusal } from "../ui/notice";
import { Panel } from "../ui/part";
import { DataTable, type Mark, Tag } from "../ui/table";
import { download } from "./download";
import { PAGE_ROWS, type Scenario } from "./scenario";

interface Props {
  scenario: Scenario;
  /** Of the load in the editor, whose rows are marked. */
  chosen: Outcome | undefined;
  build: Build | undefined;
  view: View;
  isBusy: boolean;
  onView: (change: Partial<View>) => void;
  children: ComponentChildren;
}

export function Result({ scenario, chosen, build, view, isBusy, onView, children }: Props) {
  const { own, how, rowCount } = useText();
  const page = build?.page;
  const refused = Object.values(build?.outcomes ?? {}).filter((outcome) => !("summary" in outcome)).length;

  function markOf(row: number): Mark | undefined {
    const version = page?.versions[row];
    if (!version || !chosen || !("summary" in chosen)) return undefined;
    if (version.start.startsWith(chosen.summary.day)) return { tone: "new", label: how.marks.added };
    return version.close?.startsWith(chosen.summary.day) ? { tone: "closed", label: how.marks.closed } : undefined;
  }

  async function save(forSpreadsheet: boolean) {
    download("my_zip.csv", await call("resultFile", scenario, view, forSpreadsheet));
  }

  const state = (
    <div class="row">
      {isBusy && <span class="working">{own.working}</span>}
      <span class="row" role="status">
        {refused > 0 && <Tag tone="broken">{own.leftOut(refused)}</Tag>}
        {page && rowCount(page.total)}
      </span>
    </div>
  );
  return (
    <Panel title={own.result} aside={state} class="result">
      <div class="row fields">
        <Switch label={own.show} value={view.rows} choices={own.views} onChoose={(rows) => onView({ rows })} />
        {view.rows === "asOf" && <TextField label={own.asOf} value={view.day} onEdit={(day) => onView({ day })} />}
        {view.rows === "history" &&
          scenario.options.key.map((name, column) => (
            <TextField
              key={name}
              label={name}
              value={view.key[column] ?? ""}
              onEdit={(value) => onView({ key: view.key.with(column, value) })}
            />
          ))}
        {chosen && "summary" in chosen && <span class="hint">{own.marked(chosen.summary.day)}</span>}{" "}
      </div>
      <div aria-busy={isBusy}>
        {page && <DataTable label={own.result} grid={page} markOf={markOf} />}
        {build?.viewRefusal && <Refusal failure={build.viewRefusal} />}
        {build && !page && !build.viewRefusal && <p class="empty">{own.nothingYet}</p>}
      </div>
      {page && page.total > PAGE_ROWS && <Pager page={page} onPage={(number) => onView({ page: number })} />}
      <div class="row">
        <Button class="primary" isOff={!page} onClick={() => void save(false)}>
          {own.download}
        </Button>
        <Button isOff={!page} onClick={() => void save(true)}>
          {own.downloadForExcel}
        </Button>
        {children}
      </div>
    </Panel>
  );
}

function Pager({ page: { number, total, rows }, onPage }: { page: Page; onPage: (number: number) => void }) {
  const { own } = useText();
  const skipped = number * PAGE_ROWS;
  const pages = Math.ceil(total / PAGE_ROWS);
  return (
    <div class="row">
      <Button class="small" isOff={number === 0} onClick={() => onPage(number - 1)}>
        {own.previousPage}
      </Button>
      <Button class="small" isOff={skipped + rows.length === total} onClick={() => onPage(number + 1)}>
        {own.nextPage}
      </Button>
      <input
        type="number"
        aria-label={own.pageOf(pages)}
        min={1}
        max={pages}
        value={number + 1}
        onChange={({ currentTarget }) => onPage(Math.trunc(currentTarget.valueAsNumber || 1) - 1)}
      />
      <span class="hint">{own.range(skipped + 1, skipped + rows.length, total)}</span>
    </div>
  );
}
