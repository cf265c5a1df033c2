import type { ErrorCode, PipelineReport } from "./types.js";

/** A refusal or a failure. The message names the cause and the way out, by this package's options. */
export class LalianError extends Error {
  /** What kind of thing went wrong. Unlike the message, it is stable. */
  readonly code: ErrorCode;
  /** Where `runPipeline` fails because a table did: what became of every table, those that went well included. */
  declare reports?: PipelineReport[];

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
    // Node's own functions reject with this name, and callers look for it.
    this.name = code === "ABORTED" ? "AbortError" : "LalianError";
  }
}
