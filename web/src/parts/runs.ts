// The nightly runs that a visitor lines up in Break it.
import { DAY_AFTER, DAYS, type TutorialDay } from "../tutorial";

/** A missed day is fetched a night late. */
export type Run = { kind: "merge" | "rollback" | "missed"; day: TutorialDay } | { kind: "delete" };

/** The days that have been loaded and not rolled back, in order. */
export function daysAfter(runs: Run[]): string[] {
  const days = runs.reduce<string[]>((loaded, run) => {
    if (run.kind === "rollback") return loaded.filter((day) => day <= run.day);
    return [...loaded, run.kind === "delete" ? DAY_AFTER : run.day];
  }, []);
  return [...new Set(days)].sort();
}

/** The delete's snapshot would bring a missing day's changes with it, and a rollback needs a day to go back to. */
export function canFollow(runs: Run[], run: Run): boolean {
  const loaded = daysAfter(runs);
  if (run.kind === "delete") return DAYS.every((day) => loaded.includes(day));
  return run.kind !== "rollback" || loaded.slice(0, -1).includes(run.day);
}
