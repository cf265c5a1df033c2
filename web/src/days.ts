// Calendar steps for labels and defaults. The intervals of rows always come from the core.

export function addDays(isoDay: string, count: number): string {
  const date = new Date(`${isoDay}T00:00:00Z`);
  date.setUTCDate(date.getUTCDate() + count);
  return date.toISOString().slice(0, 10);
}

/** `03-01` for `2026-03-01`. */
export function monthAndDay(isoDay: string): string {
  return isoDay.slice(5);
}
