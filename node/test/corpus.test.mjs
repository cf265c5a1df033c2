// Every case in tests/cases through the addon: as files and as objects, in memory and on disk.
import assert from "node:assert/strict";
import { parse } from "smol-toml";
import { csvRows, readCases } from "../../tests/support/corpus.mjs";
import { cells, newFile, state, testBoth } from "./support.mjs";

function objects(csv) {
  const [names, ...rows] = csvRows(csv);
  return rows.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at]])));
}

const FORMS = {
  files: { from: (csv) => newFile("load.csv", csv), place: (text) => text },
  // The corpus names a line by its number, and objects have no header to count.
  objects: { from: objects, place: (text) => text.replace(/^\d$/, (line) => `${line - 1}`) },
};

function unordered(rows) {
  return rows.map((row) => JSON.stringify(row.map((value) => value?.toString() ?? null))).sort();
}

for (const { file, steps, columns, rows: expected } of readCases(parse)) {
  for (const [form, { from, place }] of Object.entries(FORMS)) {
    testBoth(`corpus: ${file} as ${form}`, async (newTable) => {
      const table = await newTable({ key: steps[0].options.table.key });
      for (const { rows, options, rollback, refused } of steps) {
        const step = () => (rollback ? table.rollback(rollback) : table.merge(from(rows), options));
        if (!refused) {
          await step();
          continue;
        }
        const before = await state(table);
        await assert.rejects(step, ({ code, message }) => {
          assert.notEqual(code, "INTERNAL");
          for (const text of refused.map(place)) assert.ok(message.includes(text), `"${text}" is not in: ${message}`);
          return true;
        });
        assert.deepEqual(await state(table), before);
      }

      const all = await table.all();
      for (const row of all) assert.deepEqual(Object.keys(row), columns);
      assert.deepEqual(unordered(cells(all)), unordered(expected));
      assert.deepEqual(await table.check(), []);
    });
  }
}
