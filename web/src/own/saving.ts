// A scenario as text: in a link's fragment, which browsers send to no server, and in the tab's own storage.
import { type Content, DEFAULT_OPTIONS, fitsGrid, FLAGS, newLoad, type Options, type Scenario } from "./scenario";

const LINK_PREFIX = "#v1=";
const LINK_CHARS = 16_000;
const UNPACKED_BYTES = 1 << 20;
const SAVED_LOADS = 400;
const STORAGE_KEY = "lalian.scenario";

export function isLink(fragment: string): boolean {
  return /^#v\d+=/.test(fragment);
}

/** Undefined if the scenario is too large for a link. */
export async function toLink(scenario: Scenario): Promise<string | undefined> {
  if (scenario.loads.length > SAVED_LOADS || !scenario.loads.every(({ content }) => isKept(content))) return undefined;
  const json = new Blob([serialize(scenario)]);
  if (json.size > UNPACKED_BYTES) return undefined;
  const packed = await new Response(json.stream().pipeThrough(new CompressionStream("deflate"))).arrayBuffer();
  const base64 = btoa(Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join(""));
  const fragment = LINK_PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return fragment.length > LINK_CHARS ? undefined : new URL(fragment, location.href).href;
}

/** Undefined if the link is cut short, or is not one that `toLink` makes. */
export async function fromLink(fragment: string): Promise<Scenario | undefined> {
  if (!fragment.startsWith(LINK_PREFIX) || fragment.length > LINK_CHARS) return undefined;
  try {
    const binary = atob(fragment.slice(LINK_PREFIX.length).replaceAll("-", "+").replaceAll("_", "/"));
    const packed = new Blob([Uint8Array.from(binary, (character) => character.charCodeAt(0))]);
    const json = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).blob();
    return json.size > UNPACKED_BYTES ? undefined : deserialize(await json.text());
  } catch {
    return undefined;
  }
}

/** Whether it was saved. If not, a reload brings back no older state either. */
export function remember(scenario: Scenario): boolean {
  try {
    sessionStorage.removeItem(STORAGE_KEY);
    sessionStorage.setItem(STORAGE_KEY, serialize(scenario));
    return scenario.loads.length <= SAVED_LOADS;
  } catch {
    // Storage may be full or switched off.
    return false;
  }
}

export function recall(): Scenario | undefined {
  try {
    return deserialize(sessionStorage.getItem(STORAGE_KEY) ?? "");
  } catch {
    return undefined;
  }
}

function isKept({ kind }: Content): boolean {
  return kind === "grid" || kind === "text";
}

/** Of a load that is too large or unread, all is saved but the rows. */
function serialize({ options, loads }: Scenario): string {
  const saved = loads.map(({ date, flags, content, name, isDayGuessed }) => {
    return { date, flags, content: isKept(content) ? content : { kind: "unread" }, name, isDayGuessed };
  });
  return JSON.stringify({ options, loads: saved });
}

/** Throws unless the text has a scenario's shape, since anyone can write a link. */
function deserialize(json: string): Scenario {
  const saved = fields(JSON.parse(json));
  const options = Object.entries(DEFAULT_OPTIONS).map(([name, standard]) => {
    const value = fields(saved.options)[name] ?? standard;
    return [name, Array.isArray(standard) ? list(value).map(string) : string(value)];
  });
  const loads = list(saved.loads).map(fields);
  if (loads.length === 0 || loads.length > SAVED_LOADS) throw new RangeError("too few or too many loads");
  return {
    options: Object.fromEntries(options) as Options,
    loads: loads.map((load) => {
      const flags = FLAGS.filter((flag) => list(load.flags).includes(flag));
      return {
        ...newLoad(string(load.date), content(load.content), flags),
        name: load.name === undefined ? undefined : string(load.name),
        isDayGuessed: load.isDayGuessed === true || undefined,
      };
    }),
  };
}

function content(value: unknown): Content {
  const saved = fields(value);
  if (saved.kind === "unread") return { kind: "unread", why: "forgotten" };
  if (saved.kind === "text") return { kind: "text", text: string(saved.text) };
  const columns = list(saved.columns).map(string);
  const rows = list(saved.rows).map((row) => list(row).map((cell) => (cell === null ? null : string(cell))));
  if (!fitsGrid({ columns, rows }) || rows.some((row) => row.length !== columns.length)) {
    throw new RangeError("not a grid that the editor makes");
  }
  return { kind: "grid", columns, rows };
}

function fields(value: unknown): Record<string, unknown> {
  if (typeof value !== "object" || value === null) throw new TypeError("expected an object");
  return value as Record<string, unknown>;
}

function list(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw new TypeError("expected a list");
  return value;
}

function string(value: unknown): string {
  if (typeof value !== "string") throw new TypeError("expected a string");
  return value;
}
