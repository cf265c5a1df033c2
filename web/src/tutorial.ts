// The seven orders of the imooc data-warehouse course's lesson 订单拉链表实战, as each day's new and changed rows.

export const KEY = "order_id";
export const STATUS = "order_status";
export const PAID = "1";

/** The columns that tell the story. The others never change, or change with these. */
export const MAIN_COLUMNS = [KEY, STATUS, "pay_id", "start_time", "end_time"];

const HEADER = "order_id,order_date,user_id,order_money,order_type,order_status,pay_id,update_time\n";

export const DELTAS = {
  "2026-03-01": `${HEADER}\
30001,2026-03-01 10:10:10,10096,200.0,1,0,,
30002,2026-03-01 10:10:10,10096,200.0,1,0,,
30003,2026-03-01 10:10:10,10096,200.0,1,1,40001,2026-03-01 11:11:11
`,
  "2026-03-02": `${HEADER}\
30002,2026-03-01 10:10:10,10096,200.0,1,1,40002,2026-03-02 11:11:11
30004,2026-03-02 10:10:10,10096,200.0,1,0,,
30005,2026-03-02 10:10:10,10096,200.0,1,1,40003,2026-03-02 11:11:11
`,
  "2026-03-03": `${HEADER}\
30001,2026-03-01 10:10:10,10096,200.0,1,1,40004,2026-03-03 11:11:11
30004,2026-03-02 10:10:10,10096,200.0,1,1,40005,2026-03-03 11:11:11
30006,2026-03-03 10:10:10,10096,200.0,1,1,40006,2026-03-03 11:11:11
30007,2026-03-03 10:10:10,10096,200.0,1,0,,
`,
};
export const EMPTY_DELTA = HEADER;

export type TutorialDay = keyof typeof DELTAS;
export const DAYS = Object.keys(DELTAS) as TutorialDay[];

/** The day after the tutorial ends, on which the lesson deletes an order. */
export const DAY_AFTER = "2026-03-04";
export const DELETED_ORDER = "30005";
export const DAYS_AND_AFTER = [...DAYS, DAY_AFTER];
