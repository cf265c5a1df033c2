// What MySQL really held. The core has no part in this, so that its tables can be judged by it.
import { parseCsv } from "lalian-wasm";
import { DAY_AFTER, DAYS, DELETED_ORDER, DELTAS, type TutorialDay } from "../tutorial";
import { type Grid, toGrid } from "./grid";

export function changesOn(day: TutorialDay): Grid {
  return toGrid(parseCsv(DELTAS[day]));
}

/** The orders at the end of a day, in the order of their keys. */
export function ordersOn(day: string): Grid["rows"] {
  const changes = DAYS.filter((earlier) => earlier <= day).flatMap((earlier) => changesOn(earlier).rows);
  const orders = new Map(changes.map((row) => [row[0], row]));
  if (day >= DAY_AFTER) orders.delete(DELETED_ORDER);
  return [...orders.values()];
}

/** What a query for a day's creation and update times finds on a later night, when the rows may have changed again. */
export function polledLate(day: TutorialDay, night: string): Grid {
  const { columns } = changesOn(day);
  const times = ["order_date", "update_time"].map((name) => columns.indexOf(name));
  return { columns, rows: ordersOn(night).filter((row) => times.some((time) => row[time]?.startsWith(day))) };
}
