// The cases in tests/cases, as the JavaScript packages take them.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";

const CASES = new URL("../cases/", import.meta.url);
const SWITCHES = ["snapshot", "append", "allowMassDelete", "allowMissingColumns", "dropNullKeys"];
const LISTS = ["key", "orderBy", "ignore", "startFrom"];

/** Each case's file name, its steps with a merge's `options`, and its expected `columns` and `rows`. */
export function readCases(parseToml) {
  const files = readdirSync(CASES).filter((name) => name.endsWith(".toml"));
  assert.ok(files.length > 0, "the corpus is missing");
  return files.map((file) => {
    const { options, step: steps, expect } = parseToml(readFileSync(new URL(file, CASES), "utf8"));
    const [columns, ...rows] = csvRows(expect.all);
    const withOptions = ({ merge, flags = [], refused, ...step }) => ({
      ...step,
      refused: refused?.map((text) => (text.startsWith("--") ? `\`${optionName(text)}\`` : text)),
      options: { ...(merge && { date: merge }), ...mergeOptions([...options, ...flags]) },
    });
    return { file, steps: steps.map(withOptions), columns, rows };
  });
}

/** Reads CSV without the core, so that a fault in its reader cannot cancel out. */
export function csvRows(csv) {
  const rows = [[]];
  for (const [, quoted, bare, end] of csv.matchAll(/(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? (bare || null));
    if (end === "\n") rows.push([]);
  }
  return rows.slice(0, -1);
}

function optionName(flag) {
  return flag.slice("--".length).replace(/-(.)/g, (_, letter) => letter.toUpperCase());
}

/** The corpus gives options as command-line arguments. */
function mergeOptions([...words]) {
  const options = { table: {} };
  while (words.length > 0) {
    const name = optionName(words.shift());
    if (SWITCHES.includes(name)) options[name] = true;
    else if (name === "dateFrom") options.dateFrom = words.shift();
    else if (LISTS.includes(name)) options.table[name] = words.shift().split(",");
    else if (name === "types") options.table.types = types(words.shift());
    else options.table[name] = words.shift();
  }
  return options;
}

function types(list) {
  const commaOutsideBrackets = /,(?![^(]*\))/;
  return Object.fromEntries(list.split(commaOutsideBrackets).map((item) => item.split("=")));
}
