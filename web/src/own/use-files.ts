// Makes loads of the files that are chosen or dropped, and reads them again in another encoding or with another separator.
import { useState } from "preact/hooks";
import { call } from "../engine/client";
import type { FileFault } from "../engine/files";
import { hasColumn, type Load, newLoad, type Scenario, type Source } from "./scenario";
import type { useScenario } from "./use-scenario";

type Read = Required<Pick<Load, "content" | "source">>;

const byName = (one: File, other: File) => one.name.localeCompare(other.name, "en", { numeric: true });
const asFound = (file: File): Source => ({ file, encoding: "utf-8", delimiter: "" });
const isUnread = ({ content }: Load, why: string) => content.kind === "unread" && content.why === why;

/** `onAdded` gets the load to show, and whether the earlier ones are gone. */
export function useFiles(
  { scenario, example, replace }: ReturnType<typeof useScenario>,
  onAdded: (shown: Load | undefined, isAfresh: boolean) => void,
) {
  const [faults, setFaults] = useState<{ file: File; fault: FileFault }[]>([]);
  const [isReading, setIsReading] = useState(false);
  const { loads, options } = scenario;

  function reading(work: (read: (source: Source) => Promise<Read | undefined>) => Promise<void>) {
    const failed: typeof faults = [];
    async function read(source: Source) {
      const result = await call("readFile", source, options.key);
      if (typeof result !== "string") return result;
      failed.push({ file: source.file, fault: result });
    }
    setIsReading(true);
    void work(read).finally(() => {
      setFaults(failed);
      setIsReading(false);
    });
  }

  /** The table's key stays if the first load that can be read has it. Otherwise it is that load's first column. */
  async function keyFor(all: Load[]): Promise<string[]> {
    const first = all.find(({ content }) => content.kind !== "unread");
    const columns = first ? await call("columnsOf", first.content, options.key) : [];
    const isKept = options.key.length > 0 && options.key.every((name) => hasColumn(columns, name));
    return isKept || columns.length === 0 ? options.key : columns.slice(0, 1);
  }

  async function commit(changed: Map<number, Read>, added: Load[], isAfresh: boolean) {
    const after = (before: Load[]) => [
      ...(isAfresh ? [] : before.map((load) => ({ ...load, ...changed.get(load.id) }))),
      ...added,
    ];
    const key = await keyFor(after(loads));
    // The example's options may name columns that another table lacks.
    const kept = (now: Scenario) => (isAfresh && isExample(now, example) ? example.options : now.options);
    replace((now) => ({ options: { ...kept(now), key }, loads: after(now.loads) }));
  }

  const add = (files: File[]) =>
    reading(async (read) => {
      const [returned, fresh] = [new Map<number, Read>(), [] as Read[]];
      for (const file of files.toSorted(byName)) {
        const result = await read(asFound(file));
        const waiting = loads.find((load) => load.name === file.name && isUnread(load, "forgotten"));
        if (result && waiting) returned.set(waiting.id, result);
        else if (result) fresh.push(result);
      }
      if (returned.size + fresh.length === 0) return;

      const isAfresh = loads.every(isBlank) || (isExample(scenario, example) && !(await continues(example, fresh)));
      const added: Load[] = [];
      for (const { content, source, named } of await inOrderOfDays(fresh)) {
        const { name } = source.file;
        const days = [...(isAfresh ? [] : loads), ...added].map(({ date }) => date);
        const date = named ?? (await call("dayAfter", days));
        added.push({ ...newLoad(date, content), name, source, isDayGuessed: !named });
      }
      await commit(returned, added, isAfresh);
      onAdded(added.find(({ content }) => content.kind === "unread") ?? added.at(-1), isAfresh);
    });

  /** An encoding that is chosen for a file that is not UTF-8 serves the other such files too. */
  const reread = (chosen: Load, change: Partial<Source>) =>
    reading(async (read) => {
      const isShared = change.encoding !== undefined && isUnread(chosen, "notText");
      const changed = new Map<number, Read>();
      for (const { id, source } of loads.filter((load) => load === chosen || (isShared && isUnread(load, "notText")))) {
        const result = source && (await read({ ...source, delimiter: "", ...change }));
        if (result) changed.set(id, result);
      }
      await commit(changed, [], false);
    });

  /** A paste that is too long to edit becomes the whole of a load. */
  const paste = ({ id }: Load, text: string) =>
    reading(async (read) => {
      const result = await read(asFound(new File([text], "clipboard.csv")));
      if (result) await commit(new Map([[id, result]]), [], false);
    });

  return { faults, isReading, add, reread, paste };
}

/** Files whose names give no day come last, so that a guess never takes another file's day. */
async function inOrderOfDays(files: Read[]) {
  const dated = await Promise.all(
    files.map(async (read) => ({ ...read, named: await call("dayInName", read.source.file.name) })),
  );
  return dated.toSorted((one, other) => (one.named ?? "later").localeCompare(other.named ?? "later"));
}

function isBlank({ content }: Load): boolean {
  return content.kind === "text" ? content.text.trim() === "" : content.kind === "grid" && content.rows.length === 0;
}

function isExample(scenario: Scenario, example: Scenario): boolean {
  const contents = ({ loads }: Scenario) => JSON.stringify(loads.map(({ content }) => content));
  return contents(scenario) === contents(example);
}

/** Whether the first of some files has all of the example's columns. Files of another table take its place. */
async function continues({ loads: [own], options }: Scenario, [first]: Read[]): Promise<boolean> {
  if (!own || !first) return true;
  const columns = await call("columnsOf", first.content, options.key);
  return (await call("columnsOf", own.content, options.key)).every((name) => hasColumn(columns, name));
}
