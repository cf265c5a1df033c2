// Words the core's hints by the page's own controls.
import type { Text } from "../text/en";

type Own = Text["own"];

const MORE_OPTIONS = ["startColumn", "endColumn", "deletedWhen", "ignore", "orderBy"];

/** The sentence for a hint that names these controls, unless the page lacks one of them. */
export function wordHint(own: Own, controls: string[]): string | undefined {
  const found = controls.flatMap((control) => locate(own, control) ?? []);
  const [first] = found;
  if (!first || found.length < controls.length) return undefined;
  const labels = found.map(({ label }) => label);
  const word = has(own.hints, first.control) ? own.hints[first.control] : own.otherHint;
  return word(own.controlsUnder(labels, first.heading));
}

function locate(own: Own, control: string) {
  if (control === "date") return { control, label: own.day, heading: own.loads };
  if (has(own.flags, control)) return { control, label: own.flags[control], heading: own.moreFlags };
  if (!has(own.options, control)) return undefined;
  const heading = MORE_OPTIONS.includes(control) ? own.moreOptions : own.table;
  return { control, label: own.options[control], heading };
}

function has<Table extends object>(table: Table, name: string): name is keyof Table & string {
  return Object.hasOwn(table, name);
}
