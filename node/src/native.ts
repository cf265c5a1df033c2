// What native/ exports. Options go in and summaries come out as JSON.
import { LalianError } from "./errors.js";
import type { ErrorCode, Value } from "./types.js";

export interface Job {
  abort(): void;
  progress(): string;
}

export interface Source {
  pushColumns(names: string[], columns: unknown[][]): Promise<void>;
  pushArrow(bytes: Uint8Array): Promise<void>;
}

export interface Batch {
  readonly length: number;
  readonly names: string[];
  readonly changes: string;
  columns(start: number, end: number): Value[][];
}

export interface Cursor {
  next(): Promise<Batch | null>;
  arrow(): Promise<Buffer>;
  close(): void;
}

export interface NativeTable {
  merge(source: Source, paths: string[], options: string, job: Job): Promise<string>;
  scan(days: string, key: string[] | undefined, job: Job): Promise<Cursor>;
  diff(from: string, to: string, job: Job): Promise<Cursor>;
  rollback(to: string, dryRun: boolean, job: Job): Promise<string>;
  rollbackOnly(day: string, dryRun: boolean, job: Job): Promise<string>;
  undo(dryRun: boolean, job: Job): Promise<string>;
  alter(changes: string, dryRun: boolean, job: Job): Promise<string>;
  expire(before: string, notesOnly: boolean, dryRun: boolean, job: Job): Promise<string>;
  erase(erasure: string, dryRun: boolean, job: Job): Promise<string>;
  check(job: Job): Promise<string>;
  describe(job: Job): Promise<string>;
}

interface Addon {
  Job: new (megabytes?: number) => Job;
  Source: new (timeZone?: string) => Source;
  openTable(path: string, options: string, inPlace: boolean, job: Job): Promise<NativeTable>;
  checkMerge(options: string): void;
  memoryTable(options: string): NativeTable;
  runPipeline(config: string, options: string, job: Job): Promise<string>;
  eraseFromPipeline(config: string, erasure: string, options: string, job: Job): Promise<string>;
}

function load(): Addon {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- `import` cannot load an addon.
    return require("./lalian.node") as Addon;
  } catch (cause) {
    const platform = `${process.platform}-${process.arch}`;
    const advice = "it works only on the kind of system that built it, so build or install the package here";
    throw new LalianError("INTERNAL", `lalian's native library does not load on ${platform}; ${advice}`, { cause });
  }
}

export const addon = load();

/** The addon's own errors come as JSON. Any other is Node-API's. */
function coded(error: unknown): LalianError {
  const text = error instanceof Error ? error.message : String(error);
  try {
    const { code, message } = JSON.parse(text) as { code: ErrorCode; message: string };
    return new LalianError(code, message);
  } catch {
    return new LalianError("INTERNAL", text);
  }
}

/** Calls the addon. `action` must run none of the caller's code, whose errors are to stay as they are. */
export function nativeSync<T>(action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw coded(error);
  }
}

/** The same, for work off the event loop. */
export async function native<T>(action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    throw coded(error);
  }
}
