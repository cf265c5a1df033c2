// The command lines that build the same table from the same files.
import type { Outcome, View } from "../engine/workbench";
import { fileName, givenOptions, type Scenario } from "./scenario";

const TABLE = "my_zip";

/** `--order-by` for `orderBy`. */
export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function commandsFor({ options, loads }: Scenario, outcomes: Record<number, Outcome>, view: View): string {
  const tableOptions = Object.entries(givenOptions(options)).map(([name, value]) => option(name, String(value)));
  let tableExists = false;
  const merges = loads.map(({ id, date, flags }, position) => {
    const words = [TABLE, fileName(position), option("date", date), ...flags.map(flagOf)];
    if (!tableExists) words.push(...tableOptions);
    tableExists ||= "summary" in (outcomes[id] ?? { summary: true });
    return `lalian merge ${words.join(" ")}`;
  });
  const history = view.key.map((value) => option("key", value));
  const rows = { all: ["--all"], current: [], asOf: [option("asOf", view.day)], history }[view.rows];
  return [...merges, ["lalian show", TABLE, ...rows].join(" ")].join("\n");
}

function option(name: string, value: string): string {
  const isPlain = /^[\p{L}\p{N}_.,/-][\p{L}\p{N}_.,/=-]*$/u.test(value);
  const word = isPlain ? value : `'${value.replaceAll("'", "'\\''")}'`;
  return `${flagOf(name)}${value.startsWith("-") ? "=" : " "}${word}`;
}
