// The only thread that loads the core, so that a long merge never holds up the page.
import init, { maxTextBytes, parseCsv } from "lalian-wasm";
import { type Failure, toFailure } from "./failure";
import { columnsOf, csvOf, dayAfter, dayInName, readFile } from "./files";
import { toGrid } from "./grid";
import { lesson } from "./lesson";
import { replay } from "./mishaps";
import { build, resultFile } from "./workbench";

const parse = (text: string, name: string, key: string[]) => toGrid(parseCsv(text, { name, key }));
const calls = {
  lesson,
  replay,
  build,
  resultFile,
  readFile,
  csvOf,
  columnsOf,
  parse,
  dayAfter,
  dayInName,
  maxTextBytes,
};

export type Calls = typeof calls;
export interface Request {
  id: number;
  name: keyof Calls;
  parameters: unknown[];
}
export type Reply = { id: number } & ({ value: unknown } | { failure: Failure });

const ready = init();

async function answer({ id, name, parameters }: Request): Promise<Reply> {
  try {
    await ready;
    return { id, value: await (calls[name] as (...parameters: unknown[]) => unknown)(...parameters) };
  } catch (error) {
    return { id, failure: toFailure(error) };
  }
}

// One call at a time: a build waits for file contents, and the next must not free its tables meanwhile.
let queue = Promise.resolve();
addEventListener("message", ({ data }: MessageEvent<Request>) => {
  queue = queue.then(async () => postMessage(await answer(data)));
});
