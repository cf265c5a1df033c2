// Runs the tutorial's three days through the core, and keeps what the first three parts show.
import { type Change, parseCsv, Table } from "lalian-wasm";
import { addDays } from "../days";
import { DAYS, DAYS_AND_AFTER, DELTAS, KEY } from "../tutorial";
import { consume, type Grid, toGrid, toZipper, withoutInterval, type Zipper } from "./grid";

export interface LessonDay {
  day: string;
  /** MySQL's table at the end of the day, which is the day's slice. */
  source: Grid;
  delta: Grid;
  changes: Change[];
  before: Zipper;
  after: Zipper;
}

export interface Slice {
  day: string;
  condition: string;
  rows: Zipper;
}

export interface Lesson {
  days: LessonDay[];
  all: Zipper;
  slices: Slice[];
  histories: Record<string, Zipper>;
}

export function lesson(): Lesson {
  return consume(new Table({ key: [KEY] }), (table) => {
    const days: LessonDay[] = [];
    for (const day of DAYS) {
      table.merge(DELTAS[day], { date: day });
      const after = toZipper(table.all());
      days.push({
        day,
        source: withoutInterval(toGrid(table.asOf(day))),
        delta: toGrid(parseCsv(DELTAS[day])),
        changes: table.diff(addDays(day, -1), day),
        before: days.at(-1)?.after ?? { columns: after.columns, rows: [], versions: [] },
        after,
      });
    }
    const all = toZipper(table.all());
    return {
      days,
      all,
      slices: DAYS_AND_AFTER.map((day) => ({
        day,
        condition: table.sliceCondition(day),
        rows: toZipper(table.asOf(day)),
      })),
      histories: Object.fromEntries(all.versions.map(({ key }) => [key.join(), toZipper(table.history(key))])),
    };
  });
}
