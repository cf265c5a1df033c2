import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { LalianError, Table } from "lalian";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const CHECKOUT = resolve(PACKAGE, "..");
export const DAYS = ["2026-03-01", "2026-03-02", "2026-03-03"];
export const [FIRST, SECOND, THIRD] = DAYS.map((date) => ({ date }));

const BINARY = resolve(process.env.LALIAN ?? join(CHECKOUT, "target/release/lalian"));
const scratch = mkdtempSync(join(tmpdir(), "lalian-node-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

export function newFolder() {
  return mkdtempSync(join(scratch, "t"));
}

export function newFile(name, content) {
  const path = join(newFolder(), name);
  writeFileSync(path, content);
  return path;
}

export function filesIn(folder) {
  return readdirSync(folder, { recursive: true }).sort();
}

/** Runs a program that must exit 0, and gives its output. */
export function run(program, words, options = {}) {
  return execFileSync(program, words, { encoding: "utf8", stdio: "pipe", cwd: PACKAGE, ...options });
}

export function cli(...words) {
  return run(BINARY, words);
}

/** Runs a module's text in a process of its own, where it can import "lalian". */
export function runModule(text, flags = []) {
  return run(process.execPath, [...flags, "--input-type=module", "--eval", text]);
}

/** One test in memory and one on disk. `body` gets a function that makes a table, by default with the key `id`. */
export function testBoth(name, body) {
  const withKey = (options) => ({ key: ["id"], ...options });
  test(`${name}, in memory`, () => body(async (options) => Table.memory(withKey(options))));
  test(`${name}, on disk`, () => body((options) => Table.open(join(newFolder(), "zip"), withKey(options))));
}

export async function refuses(promise, code, ...texts) {
  await assert.rejects(promise, (error) => {
    assert.ok(error instanceof LalianError, error);
    assert.equal(error.code, code, error.message);
    for (const text of texts) assert.ok(error.message.includes(text), `"${text}" is not in: ${error.message}`);
    return true;
  });
}

export async function state(table) {
  return { log: await table.log(), all: await table.all() };
}

/** Rows as arrays of their values. */
export function cells(rows) {
  return rows.map((row) => Object.values(row));
}

export function* numbered(count, text = "a") {
  for (let id = 0; id < count; id++) yield { id, text };
}
