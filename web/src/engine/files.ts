// Turns a visitor's files and text into the content of a load, and back into CSV.
import { formatCsv, maxTextBytes, parseCsv, parseDay } from "lalian-wasm";
import { addDays } from "../days";
import { type Content, fitsGrid, GRID_ROWS, TEXT_CHARS } from "../own/scenario";
import { consume } from "./grid";

const PREVIEW_ROWS = 5;
const WORKBOOK_MARKS = [
  [0x50, 0x4b, 0x03, 0x04], // .xlsx
  [0xd0, 0xcf, 0x11, 0xe0], // .xls
];

export type FileFault = "tooLarge" | "workbook" | "notText" | "unreadable";

export async function readFile(file: File, encoding: string, key: string[]): Promise<Content | FileFault> {
  if (file.size > maxTextBytes()) return "tooLarge";
  const buffer = await file.arrayBuffer().catch(() => undefined);
  if (!buffer) return "unreadable";

  const bytes = new Uint8Array(buffer);
  const startsWith = (mark: number[]) => mark.every((byte, position) => bytes[position] === byte);
  if (WORKBOOK_MARKS.some(startsWith)) return "workbook";

  let label = encoding;
  if (startsWith([0xff, 0xfe])) label = "utf-16le";
  else if (startsWith([0xfe, 0xff])) label = "utf-16be";
  else if (startsWith([0xef, 0xbb, 0xbf])) label = "utf-8";
  let text: string;
  try {
    text = new TextDecoder(label, { fatal: true }).decode(bytes);
  } catch {
    return "notText";
  }
  return contentOf(text, file.name, key);
}

/** The handiest form that the text's size allows. */
function contentOf(text: string, name: string, key: string[]): Content {
  const isSmall = text.length <= TEXT_CHARS;
  const asLarge = () => ({ kind: "large", id: Math.random(), name, csv: new Blob([text]) }) as const;
  try {
    return consume(parseCsv(text, { name, key }), (parsed): Content => {
      const { columns, length } = parsed;
      const rows = parsed.slice(0, Math.min(length, GRID_ROWS + 1));
      if (!isSmall) return { ...asLarge(), length, columns, rows: rows.slice(0, PREVIEW_ROWS) };
      return fitsGrid({ columns, rows }) ? { kind: "grid", columns, rows } : { kind: "text", text };
    });
  } catch {
    // The merge meets the same fault, and reports it beside the text.
    return isSmall ? { kind: "text", text } : { ...asLarge(), length: null, columns: [], rows: [] };
  }
}

export async function csvOf(content: Content): Promise<string> {
  switch (content.kind) {
    case "grid":
      return formatCsv(content.columns, content.rows);
    case "text":
      return content.text;
    case "large":
      return content.csv.text();
  }
}

export function columnsOf(content: Content, key: string[]): string[] {
  if (content.kind !== "text") return content.columns;
  try {
    return consume(parseCsv(content.text, { key }), (rows) => rows.columns);
  } catch {
    return [];
  }
}

/** The day that a file's name holds, or else the one after the latest of the others. */
export function suggestDay(fileName: string, others: string[]): string {
  const named = isoDay(/\d{4}-?\d\d-?\d\d/.exec(fileName)?.[0] ?? "");
  const latest = others.flatMap((day) => isoDay(day) ?? []).sort();
  const last = latest.at(-1);
  return named ?? (last ? addDays(last, 1) : new Date().toISOString().slice(0, 10));
}

function isoDay(text: string): string | undefined {
  try {
    return parseDay(text);
  } catch {
    return undefined;
  }
}
