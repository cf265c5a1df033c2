// Every case in tests/cases, through the wasm package.
import assert from "node:assert/strict";
import { test } from "node:test";
import { readCases } from "../../tests/support/corpus.mjs";
import { lalian, take, tool, unordered } from "./support.mjs";

function state(table) {
  const log = table.log();
  return { log, all: log.loads.length > 0 ? take(table.all()) : undefined };
}

for (const { file, steps, columns, rows } of readCases(tool("smol-toml").parse)) {
  test(`corpus: ${file}`, () => {
    const table = new lalian.Table();
    for (const { rows: csv, rollback, options, refused } of steps) {
      const run = () => (rollback ? table.rollback(rollback) : table.merge(csv, options));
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

    const all = take(table.all());
    assert.deepEqual(all.columns, columns);
    assert.deepEqual(unordered(all.rows), unordered(rows));
    assert.deepEqual(table.check(), []);
  });
}
