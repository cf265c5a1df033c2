// Words the core's messages in the page's language, and by the page's own controls.
import CORE_MESSAGES from "../text/core-zh.json";
import type { Text } from "../text/en";

type Own = Text["own"];

const MORE_OPTIONS = ["startColumn", "endColumn", "deletedWhen", "ignore", "orderBy"];

/** In a template, `{name}` is users' text or a control, and `{*name}` is another of the core's messages. */
const BLANK = /\{(\*?\w+)\}/g;
const TEMPLATES = Object.keys(CORE_MESSAGES).map((english) => ({
  english,
  blanks: Array.from(english.matchAll(BLANK), ([, name]) => name),
  pattern: new RegExp(`^${english.replace(/[()?.]/g, "\\$&").replace(BLANK, "(.+?)")}$`, "s"),
}));

/** Undefined for a message that has no template here. */
export function wordMessage(own: Own, message: string): string | undefined {
  const template = TEMPLATES.find(({ pattern }) => pattern.test(message));
  const values = template?.pattern.exec(message)?.slice(1);
  if (!template || !values) return undefined;
  return own.translate(template.english).replace(BLANK, (_, name: string) => {
    const value = values[template.blanks.indexOf(name)] ?? "";
    if (name.startsWith("*")) return wordMessage(own, value) ?? value;
    const control = locate(own, /^`(\w+)`$/.exec(value)?.[1] ?? "");
    return control ? own.quote(control.label) : value;
  });
}

/** The sentence for a hint that names these controls, unless the page lacks one of them. */
export function wordHint(own: Own, controls: string[]): string | undefined {
  const found = controls.flatMap((control) => locate(own, control) ?? []);
  const [first] = found;
  if (!first || found.length < controls.length) return undefined;
  const labels = found.map(({ label }) => own.quote(label));
  const word = has(own.hints, first.control) ? own.hints[first.control] : own.otherHint;
  return word(own.controlsUnder(labels, own.quote(first.heading)));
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
