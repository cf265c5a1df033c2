/** A day, as `2026-03-01`, `20260301` or `2026/3/1`. Results use the first spelling. */
export type Day = string;

/**
 * A value as it is read. 64-bit integers are BigInts, other integers and floats numbers, and bytes Buffers.
 * Decimals, days and times are strings, so that nothing is rounded or moved to another zone.
 */
export type Value = string | number | bigint | boolean | Buffer | null;

/** One version of a record: its columns, then the table's start and end columns. */
export type Row = Record<string, Value>;

/** A key's value or, for a key of several columns, their values in order. */
export type Key = Value | Uint8Array | readonly (Value | Uint8Array)[];

/** A file's or folder's path, a `file:` URL, or an `hdfs://`, `s3://` or `oss://` address. */
export type Path = string | URL;

/**
 * The rows of a load:
 *
 * - an array, iterable, async iterable or stream of objects, or of `apache-arrow` record batches;
 * - an `apache-arrow` table or record batch, or the bytes of an uncompressed Arrow IPC stream or file;
 * - one path or several, of anything that `lalian merge` reads.
 *
 * An object's own enumerable properties are its columns. They may hold strings, safe integers and other numbers,
 * BigInts, booleans, Buffers and, given a `timeZone`, Dates. `null`, `undefined` and an absent property are NULL.
 */
export type Rows = Iterable<object> | AsyncIterable<object> | Uint8Array | ArrayBuffer | Path | readonly Path[];

/** Options that a table stores with its first merge. Repeating one later is fine; contradicting one is refused. */
export interface TableOptions {
  /** The columns of the business key. A new table needs them. */
  key?: readonly string[];
  /** Among one load's rows for a key, the greatest by these columns wins. */
  orderBy?: readonly string[];
  /** A change in these columns alone makes no version. */
  ignore?: readonly string[];
  /** `column=value`: such a row deletes its key. */
  deletedWhen?: string;
  /** In the first load, a row starts on the day of the first of these columns that is not NULL. */
  startFrom?: readonly string[];
  /** The column with the time of each change. Every change within a day is then a version, and the bounds are times. */
  changedAt?: string;
  /** Types by column in Hive's names, such as `decimal(11,2)`. Other columns take the type of their first values. */
  types?: Readonly<Record<string, string>>;
  /** The name of the column with a row's first day. The default is `start_time`. */
  startColumn?: string;
  /** The name of the column with a row's end. The default is `end_time`. */
  endColumn?: string;
  /** The end of an open row: a day, `"null"` or any token. The default is `9999-12-31`. */
  openEnd?: string;
  /** Half-open: a row ends on the day that replaces it, not on the day before. The default is `closed`. */
  interval?: "closed" | "half-open";
  /** The first two are strings; `date` is a DATE column. The default is `yyyy-MM-dd`. */
  dayFormat?: "yyyy-MM-dd" | "yyyyMMdd" | "date";
  /** How files store times: `native` (the default), or `string` for Hive 2 and 3. */
  timestamps?: "native" | "string";
}

export interface OpenOptions extends TableOptions, MemoryBudget {
  /** A `lake` table reads as Delta and as Iceberg. The default is `folder`, and `lake` on an object store. */
  layout?: "folder" | "lake";
  /** Append to the table's files instead of copying them: faster on very large tables, at `--in-place`'s price. */
  inPlace?: boolean;
}

export interface MemoryBudget {
  /** The memory that one call works within: 512 by default, and at least 64. What does not fit goes to `TMPDIR`. */
  megabytes?: number;
}

export interface Abortable {
  /** Stops the call, which rejects with the code `ABORTED`. A change that rejects so has not been made. */
  signal?: AbortSignal;
}

export interface Watchable extends Abortable {
  /** Called up to ten times a second, and once at the end. If it throws, the call stops and rejects with that error. */
  onProgress?: (progress: Progress) => void;
}

export interface ChangeOptions extends Watchable {
  /** Report what would change, and change nothing. */
  dryRun?: boolean;
}

export interface Progress {
  /** What is going on, for people: `receiving`, `reading`, `merging`, `committing` and so on. */
  stage: string;
  /** What `done` and `total` count, such as `rows`. */
  unit: string;
  done: number;
  /** Null where it is not known. */
  total: number | null;
}

/** How to read files, where their names and contents do not tell. */
export interface TextOptions {
  format?: "csv" | "tsv" | "hive" | "jsonl" | "parquet" | "orc" | "arrow";
  /** The character between fields. */
  delimiter?: string;
  /** The field that stands for NULL. By default it is an empty one in CSV, and `\N` in Hive text. */
  null?: string;
  /** Such as `gbk`. The default is UTF-8, or what a byte-order mark says. */
  encoding?: string;
  /** The columns of text that has no header. */
  columns?: readonly string[];
  /** The escape character of Hive text, as in the table's `ESCAPED BY`. */
  escapedBy?: string;
  /** The columns of the files to leave out. */
  exclude?: readonly string[];
  /** The zone in which to read a file's instants, such as Spark's timestamps. By default the file's own, or UTC. */
  timeZone?: string;
}

/** How to take a set of rows. */
export interface InputOptions extends Watchable {
  /** The zone in which to read Dates, such as `Asia/Shanghai` or `+08:00`. Without it, a Date is refused. */
  timeZone?: string;
  /** Count a column that an earlier day has, and no row of this load, as NULL. */
  allowMissingColumns?: boolean;
  /** Drop and count rows with NULL in a key column, instead of refusing the load. */
  dropNullKeys?: boolean;
  text?: TextOptions;
}

export interface MergeOptions extends InputOptions {
  /** The day that the rows describe. Merging a day again replaces its load. */
  date: Day;
  /** Keys that the rows leave out are deleted. */
  snapshot?: boolean;
  /** The rows join the day's load instead of replacing it. */
  append?: boolean;
  /** Go on even if the load removes every key, or over half of 100 or more. */
  allowMassDelete?: boolean;
  /** Change nothing, and count the changes by column too. */
  dryRun?: boolean;
  /** Options of the table for this merge, which may widen a type, or type or ignore a new column. */
  table?: TableOptions;
}

/** The options of a merge of many days, in one commit. */
export interface MergeByColumnOptions extends Omit<MergeOptions, "date"> {
  /** The column that gives each row's day. Each of those days is a load. */
  dateFrom: string;
}

export interface DetectOptions
  extends InputOptions, Pick<TableOptions, "orderBy" | "ignore" | "deletedWhen" | "types"> {
  /** The columns by which rows are matched. */
  key: readonly string[];
}

/** Which rows to read. With none of these, the open ones. */
export interface Selection extends Abortable {
  /** The rows that held at the end of this day; or at this time, in a table with `changedAt`. */
  asOf?: Day;
  /** Every version. */
  all?: boolean;
  /** Only this key: every version of it, unless `asOf` is given or `all` is false. */
  key?: Key;
}

/** What one day's load did to the keys as they stood the day before. */
export interface Counts {
  day: Day;
  kind: "delta" | "snapshot" | "adopted";
  /** Rows read, duplicates and dropped ones included. */
  read: number;
  new: number;
  changed: number;
  unchanged: number;
  deleted: number;
}

/** What a merge did, or in a dry run would do. */
export interface Summary extends Counts {
  /** With `dateFrom`: the first day, and how many loads there are. `day` is the last, and the counts are of all. */
  firstDay?: Day;
  loads?: number;
  droppedNullKeys: number;
  rowsAdded: number;
  /** Stored rows whose end was set or moved. */
  rowsEnded: number;
  /** Stored rows that a corrected or late day removed. */
  rowsRemoved: number;
  /** In a dry run, the number of changed keys by column. */
  changedColumns?: Record<string, number>;
  /** What the command line would print as warnings. The package prints nothing. */
  warnings: string[];
}

export interface Load extends Counts {
  /** The day's slice may not be what the source held at the end of that day. */
  approximate: boolean;
  /** There if it is: the reasons, as `lalian log --json` names them. */
  approximateBecause?: string[];
  /** The pipeline read the rows before the day was over. */
  partial: boolean;
  /** When a pipeline began to read the rows, in its zone. */
  readAt?: string;
}

export interface Log {
  /** In day order. */
  loads: Load[];
  /** Runs of days with no load, between two that have one. */
  missingDays: { from: Day; to: Day }[];
}

export interface Rollback {
  /** The last day that is kept. */
  to: Day;
  droppedDays: Day[];
  /** Rows that had started after the day. */
  rowsRemoved: number;
  /** Rows that had ended after the day. */
  rowsReopened: number;
  /** There if every load was dropped, or if a pipeline will bring the days back. */
  warnings?: string[];
}

export interface DroppedLoad extends Pick<Summary, "rowsAdded" | "rowsEnded" | "rowsRemoved"> {
  only: Day;
  /** As those of a rollback. */
  warnings?: string[];
}

export interface Undo {
  /** What the command that was taken back had done. */
  undone: "merge" | "rollback" | "compact" | "adopt" | "alter" | "expire" | "undo";
  droppedDays: Day[];
  restoredDays: Day[];
  /** The table's rows before and after the undo. */
  rowsBefore: number;
  rowsAfter: number;
  warnings: string[];
}

/** The changes of `lalian alter`. */
export interface Alteration {
  /** New names by old ones. Input may use either. */
  rename?: Readonly<Record<string, string>>;
  /** History keeps these columns, and loads may lack them. */
  retire?: readonly string[];
  /** These leave all history. */
  drop?: readonly string[];
  /** New types by column, such as `decimal(12,2)`. */
  retype?: Readonly<Record<string, string>>;
  ignore?: readonly string[];
  /** Columns that are no longer ignored. */
  track?: readonly string[];
  /** Another key. The days so far can no longer be corrected. */
  key?: readonly string[];
  /** `hash` or `keep(3,4)` by column. A hash takes its secret from `LALIAN_MASK_KEY`. This cannot be undone. */
  mask?: Readonly<Record<string, string>>;
  layout?: "folder" | "lake";
}

export interface Altered {
  rowsBefore: number;
  rowsAfter: number;
  warnings: string[];
}

export interface ExpireOptions extends ChangeOptions {
  /** Keep every version, and give up only corrections before the day. */
  notesOnly?: boolean;
}

export interface Expired {
  before: Day;
  rowsRemoved: number;
  notesRemoved: number;
  warnings: string[];
}

/** Whom to erase: every key that ever had `value` in `column`. */
export interface Erasure {
  column: string;
  value: string | number | bigint | Uint8Array;
  /** Keep the rows, and set these columns to NULL. */
  columns?: readonly string[];
}

export interface Erased {
  keys: number;
  /** The versions of those keys. */
  rows: number;
  warnings: string[];
}

export interface PipelineEraseOptions extends ChangeOptions, MemoryBudget {
  /** Only these tables. */
  tables?: readonly string[];
  /** Go on although MySQL still has the values, or cannot be reached. */
  force?: boolean;
}

export interface PipelineErased extends Erased {
  table: string;
  odsRows: number;
}

/** How one key differs between two days, or two sets of rows. */
export type Change<R = Row> = {
  /** One value for each key column, as `history` takes them. */
  key: Value[];
  /** The tracked columns that differ, if the key changed. */
  columns: string[];
} & (
  | { change: "added"; before: null; after: R }
  | { change: "changed"; before: R; after: R }
  | { change: "removed"; before: R; after: null }
);

/** Something wrong with a table. */
export interface Problem {
  kind:
    | "overlap"
    | "two_open_rows"
    | "reversed_interval"
    | "changed_file"
    | "cut_file"
    | "missing_file"
    | "foreign_file"
    | "foreign_commit"
    | "unpublished";
  /** The key concerned, as text. */
  key?: string[];
  /** The file concerned. */
  file?: string;
  message: string;
}

/** The flags of `lalian run`. With no day, each table catches up to yesterday. */
export interface PipelineOptions extends Watchable, MemoryBudget {
  /** The one day to run. */
  date?: Day;
  /** The first day to run. The default is the first that a table lacks. */
  from?: Day;
  /** The last day to run. The default is yesterday. */
  to?: Day;
  /** Only these tables. */
  tables?: readonly string[];
  /** Take today although it is not over. The next run extracts it again. */
  partial?: boolean;
  /** Read a day from MySQL again although ODS has it. */
  reExtract?: boolean;
  allowMassDelete?: boolean;
  allowMissingColumns?: boolean;
  /** Go on although the unique index that covered a table's key is gone. */
  acceptKey?: boolean;
  /** Report what each table's first day would change, and write nothing to the warehouse. */
  dryRun?: boolean;
}

/** What became of one table on one day. */
export type PipelineReport = {
  table: string;
  /** On a table's last report, if `verify_every` had the run verify it. */
  verification?: Verification;
} & (
  | (Summary & {
      status: "merged";
      /** The rows came from MySQL, and not from ODS. */
      extracted: boolean;
      /** Rows that carry values from after the day. */
      laterRows: number;
      zeroDates: number;
      partial: boolean;
      approximateBecause?: string[];
      /** A line for each column whose new type the table has followed. */
      conversions?: string[];
    })
  | { status: "skipped"; day: Day; reason: string }
  | { status: "up_to_date"; day: Day | null }
  | { status: "failed"; day: Day | null; code: ErrorCode; error: string }
);

/** What `lalian verify --json` reports. */
export interface Verification {
  table: string;
  day: Day;
  compared: number;
  setAside: number;
  differingKeys: number;
  differences: { kind: "added" | "changed" | "removed"; key: string[]; columns: string[]; message: string }[];
  fixed: boolean;
  warnings: string[];
}

export type ErrorCode =
  | "BAD_OPTIONS"
  | "BAD_DAY"
  | "BAD_INPUT"
  | "BAD_COLUMNS"
  | "BAD_VALUE"
  | "NULL_KEY"
  | "DUPLICATE_KEY"
  | "MASS_DELETE"
  | "BROKEN_HISTORY"
  | "LIMIT"
  | "NOT_FOUND"
  | "DAMAGED"
  | "CONFLICT"
  | "IO"
  | "SOURCE"
  | "UNAVAILABLE"
  | "ABORTED"
  | "INTERNAL";
