import {
  dayText,
  erasureJson,
  fixedPath,
  keyTexts,
  noOthers,
  optionsJson,
  optionsOf,
  wrongOption,
} from "./arguments.js";
import { Call } from "./call.js";
import { LalianError } from "./errors.js";
import { abandon, receive } from "./input.js";
import { addon, nativeSync, type Cursor, type Job, type NativeTable } from "./native.js";
import { changesOf, gather, rowsOf } from "./output.js";
import type {
  Abortable,
  Alteration,
  Altered,
  Change,
  ChangeOptions,
  Day,
  DroppedLoad,
  Erased,
  Erasure,
  Expired,
  ExpireOptions,
  Key,
  Log,
  MergeByColumnOptions,
  MergeOptions,
  OpenOptions,
  Path,
  Problem,
  Rollback,
  Row,
  Rows,
  Selection,
  Summary,
  TableOptions,
  Undo,
  Watchable,
} from "./types.js";

/**
 * A zipper table: one row for each version of a record, with the first and last day on which it held.
 * Rows are read in the order of their keys, then their starts. `R` describes them to TypeScript and is not checked.
 */
export class Table<R extends object = Row> {
  readonly #native: NativeTable;
  readonly #megabytes: number | undefined;
  /** Settles once every change called so far has. */
  #writes: Promise<unknown> = Promise.resolve();

  private constructor(native: NativeTable, megabytes?: number) {
    if (!native?.describe) throw new LalianError("BAD_OPTIONS", "a table comes from Table.open or Table.memory");
    this.#native = native;
    this.#megabytes = megabytes;
  }

  /**
   * Opens the table in a folder. Given a `key`, the table need not exist: its first merge creates it.
   * It holds no file or lock between calls, so there is nothing to close, and each call sees the latest commit.
   */
  static async open<R extends object = Row>(path: Path, options: OpenOptions = {}): Promise<Table<R>> {
    const { inPlace = false, megabytes, ...stored } = optionsOf(options);
    if (typeof inPlace !== "boolean") throw wrongOption("inPlace", "true or false", inPlace);
    const [root, json] = [fixedPath(path), optionsJson(stored)];
    const native = await Call.during({ megabytes }, (call) =>
      call.run((job) => addon.openTable(root, json, inPlace, job)),
    );
    return new Table(native, megabytes);
  }

  /** Makes an empty table that lives in memory, and has the same methods. */
  static memory<R extends object = Row>(options: TableOptions): Table<R> {
    const json = optionsJson(optionsOf(options));
    return new Table(nativeSync(() => addon.memoryTable(json)));
  }

  /**
   * Merges one day's load, all or nothing. Days may come in any order, and again.
   * An error from the rows' own iterator or stream is passed on as it is. A stream is destroyed if the merge fails.
   */
  async merge(rows: Rows, options: MergeOptions | MergeByColumnOptions): Promise<Summary> {
    try {
      const { signal, onProgress, timeZone, date, ...rest } =
        optionsOf<Partial<MergeOptions & MergeByColumnOptions>>(options);
      const byColumn = date === undefined && rest.dateFrom !== undefined;
      const json = optionsJson(byColumn ? rest : { ...rest, date: dayText("date", date) });
      // A mistake in the options should not wait for the end of a long stream.
      nativeSync(() => addon.checkMerge(json));
      return await this.#write({ signal, onProgress }, async (call, turn) => {
        const { source, paths } = await receive(rows, timeZone, call);
        await turn();
        return call.json<Summary>((job) => this.#native.merge(source, paths, json, job));
      });
    } catch (error) {
      abandon(rows);
      throw error;
    }
  }

  /** Drops the loads after a day. */
  async rollback(to: Day, options: ChangeOptions = {}): Promise<Rollback> {
    const day = dayText("to", to);
    return this.#change(options, (dryRun, job) => this.#native.rollback(day, dryRun, job));
  }

  /** Drops one day's load. Later days stay, as if that one had never been merged. */
  async rollbackOnly(day: Day, options: ChangeOptions = {}): Promise<DroppedLoad> {
    const only = dayText("day", day);
    return this.#change(options, (dryRun, job) => this.#native.rollbackOnly(only, dryRun, job));
  }

  /** Takes back the last call or command that changed the table. A second undo restores it. */
  async undo(options: ChangeOptions = {}): Promise<Undo> {
    return this.#change(options, (dryRun, job) => this.#native.undo(dryRun, job));
  }

  /** Changes columns or the key in one commit. The table becomes what it would be if every load had had the change. */
  async alter(changes: Alteration, options: ChangeOptions = {}): Promise<Altered> {
    const json = optionsJson(optionsOf(changes));
    return this.#change(options, (dryRun, job) => this.#native.alter(json, dryRun, job));
  }

  /** Removes the versions that ended before a day. Earlier days can no longer be merged or read. */
  async expire(before: Day, options: ExpireOptions = {}): Promise<Expired> {
    const day = dayText("before", before);
    const { notesOnly = false, ...others } = optionsOf(options);
    if (typeof notesOnly !== "boolean") throw wrongOption("notesOnly", "true or false", notesOnly);
    return this.#change(others, (dryRun, job) => this.#native.expire(day, notesOnly, dryRun, job));
  }

  /** Removes every key that ever had a value, from every file of the table. It cannot be undone. */
  async erase(erasure: Erasure, options: ChangeOptions = {}): Promise<Erased> {
    const json = erasureJson(erasure);
    return this.#change(options, (dryRun, job) => this.#native.erase(json, dryRun, job));
  }

  /** The open rows: the version of each key that holds now. */
  async current(options: Abortable = {}): Promise<R[]> {
    return gather(this.batches(abortable(options)));
  }

  /** The rows that held at the end of a day; or at a time, in a table with `changedAt`. */
  async asOf(day: Day, options: Abortable = {}): Promise<R[]> {
    return gather(this.batches({ ...abortable(options), asOf: dayText("asOf", day) }));
  }

  /** Every version of one key. */
  async history(key: Key, options: Abortable = {}): Promise<R[]> {
    return gather(this.batches({ ...abortable(options), key: keyTexts(key) }));
  }

  /** Every version of every key. */
  async all(options: Abortable = {}): Promise<R[]> {
    return gather(this.batches({ ...abortable(options), all: true }));
  }

  /** Reads rows a few thousand at a time, all from one commit, for results that should not be in memory at once. */
  async *batches(selection: Selection = {}): AsyncGenerator<R[], void, undefined> {
    const { signal, ...which } = optionsOf(selection);
    const call = new Call({ signal, megabytes: this.#megabytes });
    try {
      yield* rowsOf(await this.#scan(which, call), call) as AsyncGenerator<R[], void, undefined>;
    } finally {
      call.end();
    }
  }

  /**
   * Reads rows as an Arrow IPC stream, for `apache-arrow`'s `tableFromIPC` or any other reader.
   * A table that has had no load has no columns, and gives no bytes.
   */
  async toArrow(selection: Selection = {}): Promise<Buffer> {
    const { signal, ...which } = optionsOf(selection);
    return this.#during({ signal }, async (call) => {
      const cursor = await this.#scan(which, call);
      return call.run(() => cursor.arrow()).finally(() => cursor.close());
    });
  }

  /** The keys that were added, changed or removed between two days or times, in key order. */
  async diff(from: Day, to: Day, options: Abortable = {}): Promise<Change<R>[]> {
    const days = [dayText("from", from), dayText("to", to)] as const;
    return this.#during(abortable(options), async (call) => {
      const cursor = await call.run((job) => this.#native.diff(...days, job));
      return (await changesOf(cursor, (await this.#describe(call)).key, call)) as Change<R>[];
    });
  }

  /** Looks for overlaps, doubled open rows, reversed intervals and damaged files. A sound table gives `[]`. */
  async check(options: Watchable = {}): Promise<Problem[]> {
    return this.#during(watchable(options), (call) => call.json<Problem[]>((job) => this.#native.check(job)));
  }

  /** What each day's load did, and which days have none. */
  async log(): Promise<Log> {
    return this.#during({}, async (call) => (await this.#describe(call)).log);
  }

  #during<T>(options: Watchable, work: (call: Call) => Promise<T>): Promise<T> {
    return Call.during({ ...options, megabytes: this.#megabytes }, work);
  }

  /** Starts `work` at once. By awaiting `turn`, writes commit in the order of their calls instead of conflicting. */
  #write<T>(options: Watchable, work: (call: Call, turn: () => Promise<unknown>) => Promise<T>): Promise<T> {
    const earlier = this.#writes;
    let done!: () => void;
    this.#writes = new Promise<void>((resolve) => (done = resolve)).then(() => earlier);
    return this.#during(options, (call) => work(call, () => call.waitFor(() => earlier))).finally(done);
  }

  #change<T>(options: ChangeOptions, action: (dryRun: boolean, job: Job) => Promise<string>): Promise<T> {
    const { dryRun = false, ...others } = optionsOf(options);
    if (typeof dryRun !== "boolean") throw wrongOption("dryRun", "true or false", dryRun);
    return this.#write(watchable(others), async (call, turn) => {
      await turn();
      return call.json<T>((job) => action(dryRun, job));
    });
  }

  #describe(call: Call): Promise<{ log: Log; key: string[] }> {
    return call.json((job) => this.#native.describe(job));
  }

  #scan({ asOf, all, key, ...others }: Omit<Selection, "signal">, call: Call): Promise<Cursor> {
    noOthers(others);
    if (all !== undefined && typeof all !== "boolean") throw wrongOption("all", "true or false", all);
    if (all && asOf !== undefined) throw new LalianError("BAD_OPTIONS", "give asOf or all, but not both");
    const texts = key === undefined ? undefined : keyTexts(key);
    const versions = (all ?? texts) ? "all" : "open";
    const days = asOf === undefined ? versions : dayText("asOf", asOf);
    return call.run((job) => this.#native.scan(days, texts, job));
  }
}

function abortable(options: Abortable): Abortable {
  const { signal, ...others } = optionsOf(options);
  noOthers(others);
  return { signal };
}

function watchable(options: Watchable): Watchable {
  const { onProgress, ...others } = optionsOf(options);
  return { ...abortable(others), onProgress };
}
