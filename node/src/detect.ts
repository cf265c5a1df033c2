import { noOthers, optionsOf } from "./arguments.js";
import { LalianError } from "./errors.js";
import { abandon } from "./input.js";
import { Table } from "./table.js";
import type { Change, DetectOptions, Row, Rows } from "./types.js";

// Names that leave the usual ones to the caller, whose rows may come from a zipper table.
const INTERVAL = { startColumn: "lalian_detect_start", endColumn: "lalian_detect_end" };

/**
 * Delta detection by itself: the keys that were added, changed or removed between two whole sets of rows, in key order.
 * Values compare as they do in a merge. Both sets are held in memory.
 */
export async function detect<R extends object = Row>(
  before: Rows,
  after: Rows,
  options: DetectOptions,
): Promise<Change<R>[]> {
  try {
    const { key, orderBy, ignore, deletedWhen, types, ...input } = optionsOf(options);
    const { signal, onProgress, timeZone, allowMissingColumns, dropNullKeys, text, ...others } = input;
    noOthers(others);
    const table = Table.memory({ key, orderBy, ignore, deletedWhen, types, ...INTERVAL });
    const load = { signal, onProgress, timeZone, allowMissingColumns, dropNullKeys, text };
    const merge = (side: string, rows: Rows, date: string) =>
      table.merge(rows, { ...load, date, snapshot: true, allowMassDelete: true }).catch((error: unknown) => {
        if (error instanceof LalianError) error.message = `${side}: ${error.message}`;
        throw error;
      });
    // Both start now, since a stream that fails while nothing listens would end the process.
    await Promise.all([merge("before", before, "2000-01-01"), merge("after", after, "2000-01-02")]);
    const changes = await table.diff("2000-01-01", "2000-01-02", { signal });
    for (const row of changes.flatMap((change) => [change.before ?? [], change.after ?? []].flat())) {
      Reflect.deleteProperty(row, INTERVAL.endColumn);
      Reflect.deleteProperty(row, INTERVAL.startColumn);
    }
    return changes as Change<R>[];
  } catch (error) {
    [before, after].forEach(abandon);
    throw error;
  }
}
