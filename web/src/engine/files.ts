// Turns a visitor's files and text into the content of a load, and back into CSV.
import { formatCsv, maxTextBytes, parseCsv, parseDay, type Rows } from "lalian-wasm";
import { addDays } from "../days";
import { type Content, fitsGrid, GRID_ROWS, type Source, TEXT_CHARS } from "../own/scenario";
import { toFailure } from "./failure";
import { consume } from "./grid";
import { findHeader } from "./header";

const PREVIEW_ROWS = 5;
const WORKBOOK_MARKS = [
  [0x50, 0x4b, 0x03, 0x04], // .xlsx
  [0xd0, 0xcf, 0x11, 0xe0], // .xls
];

const BYTE_ORDER_MARKS = { "utf-16le": [0xff, 0xfe], "utf-16be": [0xfe, 0xff], "utf-8": [0xef, 0xbb, 0xbf] };

export type FileFault = "tooLarge" | "workbook" | "unreadable";

/** A file's content, and its source with the encoding and the delimiter that were used. */
export async function readFile(
  given: Source,
  key: string[],
): Promise<{ content: Content; source: Source } | FileFault> {
  const { file } = given;
  if (file.size > maxTextBytes()) return "tooLarge";
  const buffer = await file.arrayBuffer().catch(() => undefined);
  if (!buffer) return "unreadable";

  const bytes = new Uint8Array(buffer);
  const startsWith = (mark: number[]) => mark.every((byte, position) => bytes[position] === byte);
  if (WORKBOOK_MARKS.some(startsWith)) return "workbook";

  const encoding = Object.entries(BYTE_ORDER_MARKS).find(([, mark]) => startsWith(mark))?.[0] ?? given.encoding;
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    return { content: { kind: "unread", why: "notText" }, source: { ...given, encoding } };
  }
  const header = findHeader(text, key, given.delimiter);
  const delimiter = header?.delimiter ?? given.delimiter;
  const source = { file, encoding, delimiter };
  try {
    const rows = parseCsv(text, { name: file.name, delimiter: delimiter || undefined, key: header?.names ?? key });
    return { content: consume(rows, contentOf), source };
  } catch (error) {
    // Text can be corrected in place, and the merge reports its fault beside it. But a merge finds its own delimiter.
    const isEditable = text.length <= TEXT_CHARS && !given.delimiter;
    return { content: isEditable ? { kind: "text", text } : { kind: "unread", why: toFailure(error) }, source };
  }
}

/** The handiest form that the rows' size allows. */
function contentOf(parsed: Rows): Content {
  const { columns, length } = parsed;
  const rows = parsed.slice(0, Math.min(length, GRID_ROWS + 1));
  const text = parsed.toCsv();
  if (text.length <= TEXT_CHARS) {
    return fitsGrid({ columns, rows }) ? { kind: "grid", columns, rows } : { kind: "text", text };
  }
  return {
    kind: "large",
    id: Math.random(),
    csv: new Blob([text]),
    length,
    columns,
    rows: rows.slice(0, PREVIEW_ROWS),
  };
}

export async function csvOf(content: Content): Promise<string> {
  switch (content.kind) {
    case "grid":
      return formatCsv(content.columns, content.rows);
    case "text":
      return content.text;
    case "large":
      return content.csv.text();
    case "unread":
      return "";
  }
}

export function columnsOf(content: Content, key: string[]): string[] {
  if (content.kind === "unread") return [];
  if (content.kind !== "text") return content.columns;
  try {
    return consume(parseCsv(content.text, { key }), (rows) => rows.columns);
  } catch {
    return [];
  }
}

const DAY_IN_NAME = /(?<!\d)(\d{4})(?:[-_. 年](\d\d?)[-_. 月](\d\d?)(?!\d)|(\d\d)(\d\d))/g;

/** The day that a file's name holds. */
export function dayInName(fileName: string): string | undefined {
  const spellings = Array.from(fileName.matchAll(DAY_IN_NAME), (parts) => parts.slice(1).filter(Boolean).join("-"));
  return spellings.map(isoDay).find(Boolean);
}

/** The day after the latest of these, or today. */
export function dayAfter(days: string[]): string {
  const last = days
    .flatMap((day) => isoDay(day) ?? [])
    .sort()
    .at(-1);
  return last ? addDays(last, 1) : new Date().toISOString().slice(0, 10);
}

function isoDay(text: string): string | undefined {
  try {
    return parseDay(text);
  } catch {
    return undefined;
  }
}
