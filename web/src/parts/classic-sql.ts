// The nightly job as tutorials write it, and the lines that do each phase's work.
import { addDays } from "../days";

export const PHASES = ["extract", "detect", "close", "add"] as const;
export type Phase = (typeof PHASES)[number];

export function classicSql(day: string, phase: Phase): { lines: string[]; lit: number[] } {
  if (phase === "extract") {
    const next = addDays(day, 1);
    const lines = [
      "select order_id, order_status, pay_id, …",
      "from orders",
      `where (order_date  >= '${day}' and order_date  < '${next}')`,
      `   or (update_time >= '${day}' and update_time < '${next}')`,
    ];
    return { lines, lit: [2, 3] };
  }
  const lines = [
    "insert overwrite table order_zip",
    "select z.order_id, z.order_status, z.pay_id, …, z.start_time,",
    "       case when z.end_time = '9999-12-31' and d.order_id is not null",
    `            then '${addDays(day, -1)}' else z.end_time end`,
    "from order_zip z left join delta d on z.order_id = d.order_id",
    "union all",
    `select order_id, order_status, pay_id, …, '${day}', '9999-12-31'`,
    "from delta",
  ];
  return { lines, lit: { detect: [4], close: [2, 3], add: [5, 6, 7] }[phase] };
}
