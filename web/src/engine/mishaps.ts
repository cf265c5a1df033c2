// Gives the same nightly runs to the classic statement and to lalian, and holds both tables against MySQL's.
import { ClassicTable, formatCsv, parseCsv, type Problem, Table, type Version } from "lalian-wasm";
import { addDays } from "../days";
import { daysAfter, type Run } from "../parts/runs";
import { DAY_AFTER, DAYS, DAYS_AND_AFTER, DELTAS, EMPTY_DELTA, KEY } from "../tutorial";
import { consume, type Grid, toGrid, toZipper, withoutInterval, type Zipper } from "./grid";
import { changesOn, ordersOn, polledLate } from "./shop";

/** A count of rows, and whether they are MySQL's. */
export interface Verdict {
  rows: number;
  isRight: boolean;
}

export interface Aftermath {
  all: Zipper;
  problems: Problem[];
  /** By row: whether MySQL held it on each of its days. */
  isTrue: boolean[];
  /** A day after the last that was loaded has no verdict. */
  slices: { day: string; verdict?: Verdict }[];
  history: Verdict;
}

const isSame = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);
const csv = ({ columns, rows }: Grid) => formatCsv(columns, rows);

export function replay(runs: Run[]): { classic: Aftermath; lalian: Aftermath } {
  return consume(new ClassicTable({ key: [KEY] }), (classic) =>
    consume(new Table({ key: [KEY] }), (lalian) => {
      for (const run of runs) {
        if (run.kind === "delete") {
          // A deleted row has no update time to be found by, so only a snapshot can tell of it.
          classic.merge(EMPTY_DELTA, DAY_AFTER);
          const snapshot = { ...toGrid(parseCsv(EMPTY_DELTA)), rows: ordersOn(DAY_AFTER) };
          lalian.merge(csv(snapshot), { date: DAY_AFTER, snapshot: true });
        } else if (run.kind === "missed") {
          // The binlog still has the day's changes as they were made.
          classic.merge(csv(polledLate(run.day, addDays(run.day, 1))), run.day);
          lalian.merge(DELTAS[run.day], { date: run.day });
        } else {
          // The statement has no undo. All it can do for a rollback is run that day again.
          classic.merge(DELTAS[run.day], run.day);
          if (run.kind === "rollback") lalian.rollback(run.day);
          else lalian.merge(DELTAS[run.day], { date: run.day });
        }
      }
      const last = daysAfter(runs).at(-1) ?? "";
      return { classic: aftermath(classic, last), lalian: aftermath(lalian, last) };
    }),
  );
}

function aftermath(table: Table | ClassicTable, lastDay: string): Aftermath {
  const all = toZipper(table.all());
  const { rows } = withoutInterval(all);
  const judge = (found: unknown[], truth: unknown[]) => ({ rows: found.length, isRight: isSame(found, truth) });
  const isTrue = ({ start, close }: Version, row: number) =>
    (close ?? start) <= lastDay &&
    DAYS_AND_AFTER.filter((day) => start <= day && day <= lastDay && (close === null || day < close)).every((day) =>
      ordersOn(day).some((order) => isSame(order, rows[row])),
    );
  const changes = DAYS.filter((day) => day <= lastDay).flatMap((day) => changesOn(day).rows.map((row) => [row, day]));
  const versions = all.versions.map(({ start }, row) => [rows[row], start]);
  return {
    all,
    problems: table.check(),
    isTrue: all.versions.map(isTrue),
    slices: DAYS_AND_AFTER.map((day) => ({
      day,
      verdict: day <= lastDay ? judge(withoutInterval(toGrid(table.asOf(day))).rows, ordersOn(day)) : undefined,
    })),
    history: judge(versions.map(String).sort(), changes.map(String).sort()),
  };
}
