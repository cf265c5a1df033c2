/** A value as text, or null for NULL. */
export type Cell = string | null;

/** Options of a table. Its first merge stores them. */
export interface TableOptions {
  /** The columns of the business key. */
  key?: string[];
  /** Among one load's rows for a key, the greatest by these columns wins. */
  orderBy?: string[];
  /** A change in these columns alone makes no version. */
  ignore?: string[];
  /** `column=value`: such a row deletes its key. */
  deletedWhen?: string;
  /** In the first load, a row starts on the day of the first of these columns that is not NULL. */
  startFrom?: string[];
  /** The column with the time of each change. Every change within a day is then a version, and the bounds are times. */
  changedAt?: string;
  /** Types by column in Hive's names, such as `decimal(11,2)`. Other columns are strings. */
  types?: Record<string, string>;
  startColumn?: string;
  endColumn?: string;
  /** The end of an open row: a day, `null` or any token. */
  openEnd?: string;
  interval?: "closed" | "half-open";
  dayFormat?: "yyyy-MM-dd" | "yyyyMMdd" | "date";
  timestamps?: "native" | "string";
}

/** How to read CSV, where its first lines do not tell. */
export interface TextOptions {
  /** What messages call the text. */
  name?: string;
  delimiter?: string;
  /** The field that stands for NULL. */
  null?: string;
  /** The columns of text that has no header. */
  columns?: string[];
  /** Columns by which the header is told from a title. A merge knows its table's. */
  key?: string[];
}

export interface MergeOptions {
  /** The day that the rows describe. */
  date: string;
  /** Keys that the rows leave out are deleted. */
  snapshot?: boolean;
  /** The rows join the day's load instead of replacing it. */
  append?: boolean;
  allowMassDelete?: boolean;
  allowMissingColumns?: boolean;
  dropNullKeys?: boolean;
  /** Change nothing, and count the changes by column too. */
  dryRun?: boolean;
  text?: TextOptions;
  /** Options of the table for this merge, which may widen a type, or type or ignore a new column. */
  table?: TableOptions;
}

/** The options of a merge of many days. */
export interface MergeByColumnOptions extends Omit<MergeOptions, "date"> {
  /** The column that gives each row's day. Each of those days is a load. */
  dateFrom: string;
}

/** What one day's load did to the keys as they stood the day before. */
export interface Load {
  day: string;
  kind: "delta" | "snapshot";
  read: number;
  new: number;
  changed: number;
  unchanged: number;
  deleted: number;
}

export interface Summary extends Load {
  /** With `dateFrom`: the first day, and how many loads there are. `day` is the last, and the counts are of all. */
  firstDay?: string;
  loads?: number;
  droppedNullKeys: number;
  rowsAdded: number;
  rowsEnded: number;
  rowsRemoved: number;
  /** In a dry run, the number of changed keys by column. */
  changedColumns?: Record<string, number>;
  warnings: string[];
}

export interface Log {
  loads: Load[];
  missingDays: { from: string; to: string }[];
}

export interface Rollback {
  to: string;
  droppedDays: string[];
  rowsRemoved: number;
  rowsReopened: number;
  /** There if every load was dropped. */
  warnings?: string[];
}

/** How one key differs between two days. */
export interface Change {
  change: "added" | "changed" | "removed";
  key: string[];
  /** The tracked columns that differ. */
  columns: string[];
  before: Cell[] | null;
  after: Cell[] | null;
}

export interface Problem {
  kind: "overlap" | "two_open_rows" | "reversed_interval";
  key: string[];
  message: string;
  /** The rows at fault, by their position in `all()`. */
  rows: number[];
}

/** A row's key and days, as `yyyy-MM-dd` whatever the table's convention. */
export interface Version {
  key: string[];
  start: string;
  /** The first day on which the row no longer held, or null while it is open. */
  close: string | null;
}

/** What every function throws when it refuses. The message is the fault, followed by the hints. */
export interface LalianError extends Error {
  code: string;
  /** What went wrong, and where. */
  fault: string;
  /** Ways out, any one of which may do. */
  hints: Hint[];
}

export interface Hint {
  text: string;
  /** The options that the text names, such as `orderBy`, so that a page can point at its own controls instead. */
  controls: string[];
}
