// Every case in tests/cases, through the wasm package.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { lalian, take, tool, unordered } from "./support.mjs";

const CASES = new URL("../../tests/cases/", import.meta.url);
const SWITCHES = ["snapshot", "append", "allowMassDelete", "allowMissingColumns", "dropNullKeys"];
const LISTS = ["key", "orderBy", "ignore", "startFrom"];

/** The corpus gives options as command-line arguments. */
function mergeOptions([...words]) {
  const options = { table: {} };
  while (words.length > 0) {
    const flag = words.shift().slice("--".length);
    const name = flag.replace(/-(.)/g, (_, letter) => letter.toUpperCase());
    if (SWITCHES.includes(name)) options[name] = true;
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

function state(table) {
  const log = table.log();
  return { log, all: log.loads.length > 0 ? take(table.all()) : undefined };
}

/** Reads the expected rows without the core, so that a fault in its reader cannot cancel out. */
function expectedRows(csv) {
  const rows = [[]];
  for (const [, quoted, bare, end] of csv.matchAll(/(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])/g)) {
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? (bare || null));
    if (end === "\n") rows.push([]);
  }
  return rows.slice(0, -1);
}

const files = readdirSync(CASES).filter((name) => name.endsWith(".toml"));
assert.ok(files.length > 0, "the corpus is missing");

for (const file of files) {
  test(`corpus: ${file}`, () => {
    const { options, step: steps, expect } = tool("smol-toml").parse(readFileSync(new URL(file, CASES), "utf8"));
    const table = new lalian.Table();
    for (const { merge, rows, rollback, flags = [], refused } of steps) {
      const run = () =>
        rollback
          ? table.rollback(rollback)
          : table.merge(rows, { date: merge, ...mergeOptions([...options, ...flags]) });
      if (!refused) {
        run();
        continue;
      }
      const before = state(table);
      assert.throws(run, (error) => {
        assert.match(error.code, /^[A-Z_]+$/);
        for (const words of refused) assert.ok(error.message.includes(words), `"${words}" not in: ${error.message}`);
        return true;
      });
      assert.deepEqual(state(table), before);
    }

    const [columns, ...rows] = expectedRows(expect.all);
    const all = take(table.all());
    assert.deepEqual(all.columns, columns);
    assert.deepEqual(unordered(all.rows), unordered(rows));
    assert.deepEqual(table.check(), []);
  });
}
