// The three days of orders from 徐老师's data-warehouse course on imooc, as a zipper table.
// usage: node tutorial.mjs [FOLDER]
import { Table } from "lalian";

const order = (order_id, ordered, pay_id = null, paid = null) => ({
  order_id,
  order_date: `${ordered} 10:10:10`,
  user_id: 10096,
  order_money: 200,
  order_type: 1,
  order_status: paid ? 1 : 0,
  pay_id,
  update_time: paid && `${paid} 11:11:11`,
});

const [first, second, third] = ["2026-03-01", "2026-03-02", "2026-03-03"];
const loads = {
  [first]: [order(30001, first), order(30002, first), order(30003, first, 40001, first)],
  [second]: [order(30002, first, 40002, second), order(30004, second), order(30005, second, 40003, second)],
  [third]: [
    order(30001, first, 40004, third),
    order(30004, second, 40005, third),
    order(30006, third, 40006, third),
    order(30007, third),
  ],
};

const table = await Table.open(process.argv[2] ?? "orders_zip", {
  key: ["order_id"],
  types: { order_money: "double", order_date: "timestamp", update_time: "timestamp" },
});
for (const [date, rows] of Object.entries(loads)) {
  const summary = await table.merge(rows, { date });
  console.log(`${date}: ${summary.new} new, ${summary.changed} changed`);
}
console.table(await table.all(), ["order_id", "order_status", "pay_id", "start_time", "end_time"]);
