// Checks on what the addon cannot judge, because JSON or a conversion to text would hide the mistake.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { inspect, types } from "node:util";
import { LalianError } from "./errors.js";
import type { Erasure, Key } from "./types.js";

export function shown(value: unknown): string {
  return inspect(value, { depth: 0, maxArrayLength: 3, maxStringLength: 40, breakLength: Infinity });
}

export function wrongOption(name: string, wanted: string, value: unknown): LalianError {
  return new LalianError("BAD_OPTIONS", `${name} must be ${wanted}, not ${shown(value)}`);
}

export function optionsOf<T extends object>(options: T): T {
  if (typeof options === "object" && options !== null && !Array.isArray(options)) return options;
  throw wrongOption("the options", "an object", options);
}

/** Refuses the options that are left once the known ones are taken out. */
export function noOthers(others: object): void {
  const [name] = Object.keys(others);
  if (name !== undefined) throw new LalianError("BAD_OPTIONS", `there is no option ${name} here`);
}

export function optionsJson(options: object): string {
  try {
    return JSON.stringify(options);
  } catch (cause) {
    throw new LalianError("BAD_OPTIONS", "the options may hold only strings, booleans and lists of strings", { cause });
  }
}

export function dayText(name: string, day: unknown): string {
  // The addon gives these two words a meaning of its own.
  if (typeof day === "string" && day !== "open" && day !== "all") return day;
  const why = types.isDate(day) ? ", since a Date's day depends on a time zone" : "";
  throw new LalianError("BAD_DAY", `${name} must be a day such as "2026-03-01", not ${shown(day)}${why}`);
}

export function pathText(path: unknown): string {
  if (path instanceof URL) return path.protocol === "file:" ? fileURLToPath(path) : path.href;
  if (typeof path === "string" && path !== "") return path;
  throw wrongOption("a path", "a string or a URL", path);
}

/** A path that names the same place after a `process.chdir`. */
export function fixedPath(path: unknown): string {
  const text = pathText(path);
  return /^[a-z][a-z\d+]+:\//i.test(text) ? text : resolve(text);
}

export function keyTexts(key: Key): string[] {
  return Array.from(Array.isArray(key) ? key : [key], (value: unknown) => {
    if (types.isUint8Array(value)) return Buffer.from(value).toString("hex");
    if (Number.isInteger(value) && !Number.isSafeInteger(value)) {
      throw new LalianError("BAD_VALUE", `the key ${shown(value)} is an unsafe integer; pass a BigInt or a string`);
    }
    if (["string", "number", "bigint", "boolean"].includes(typeof value)) return String(value);
    throw wrongOption("a key's value", "a string, number, BigInt, boolean or Buffer", value);
  });
}

export function erasureJson(erasure: Erasure): string {
  const { value, ...others } = optionsOf(erasure);
  return optionsJson({ ...others, value: keyTexts([value])[0] });
}
