// Gives the same nightly runs to the classic statement and to lalian.
import { ClassicTable, formatCsv, type Problem, Table } from "lalian-wasm";
import { DAY_AFTER, DAYS, DAYS_AND_AFTER, DELETED_ORDER, DELTAS, EMPTY_DELTA, KEY } from "../tutorial";
import type { TutorialDay } from "../tutorial";
import { consume, type Grid, toGrid, toZipper, withoutInterval, type Zipper } from "./grid";

export type Run = { kind: "merge" | "rollback"; day: TutorialDay } | { kind: "delete" };

export interface Aftermath {
  all: Zipper;
  problems: Problem[];
  slices: { day: string; rows: Grid }[];
}

export function replay(runs: Run[]): { classic: Aftermath; lalian: Aftermath } {
  return consume(new ClassicTable({ key: [KEY] }), (classic) =>
    consume(new Table({ key: [KEY] }), (lalian) => {
      for (const run of runs) {
        if (run.kind === "delete") {
          // A deleted row has no update time to be found by, so only a snapshot can tell of it.
          classic.merge(EMPTY_DELTA, DAY_AFTER);
          lalian.merge(snapshotAfterDelete(), { date: DAY_AFTER, snapshot: true });
        } else {
          // The statement has no undo. All it can do for a rollback is run that day again.
          classic.merge(DELTAS[run.day], run.day);
          if (run.kind === "rollback") lalian.rollback(run.day);
          else lalian.merge(DELTAS[run.day], { date: run.day });
        }
      }
      return { classic: aftermath(classic), lalian: aftermath(lalian) };
    }),
  );
}

function aftermath(table: Table | ClassicTable): Aftermath {
  return {
    all: toZipper(table.all()),
    problems: table.check(),
    slices: DAYS_AND_AFTER.map((day) => ({ day, rows: withoutInterval(toGrid(table.asOf(day))) })),
  };
}

function snapshotAfterDelete(): string {
  const { columns, rows } = consume(new Table({ key: [KEY] }), (table) => {
    for (const day of DAYS) table.merge(DELTAS[day], { date: day });
    return withoutInterval(toGrid(table.current()));
  });
  const remaining = rows.filter(([order]) => order !== DELETED_ORDER);
  return formatCsv(columns, remaining);
}
