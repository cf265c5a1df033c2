// The built package, loaded as a Node script would load it, and the tools that web/package.json installs.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const folder = new URL("../pkg/", import.meta.url);
const manifest = JSON.parse(readFileSync(new URL("package.json", folder), "utf8"));
const entry = new URL(manifest.main, folder);

export const wasmBytes = readFileSync(new URL(entry.href.replace(/\.js$/, "_bg.wasm")));
export const lalian = await import(entry.href);
lalian.initSync({ module: wasmBytes });

export const tool = createRequire(new URL("../../web/package.json", import.meta.url));

/** Copies rows out of wasm memory and frees them. */
export function take(rows) {
  const copy = { columns: rows.columns, rows: rows.slice() };
  rows.free();
  return copy;
}

/** Rows in a form that compares equal whatever their order. */
export function unordered(rows) {
  return rows.map((row) => JSON.stringify(row)).sort();
}
