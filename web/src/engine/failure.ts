// Errors as plain values: posting an Error to the page would drop its code and hints.
import type { Hint, LalianError } from "lalian-wasm";

export type Failure = Pick<LalianError, "code" | "fault" | "hints">;

export function toFailure(error: unknown): Failure {
  // An error that is not the core's has only a message.
  const { code, message, fault = message, hints } = Object(error) as Partial<Record<keyof LalianError, unknown>>;
  return {
    code: typeof code === "string" ? code : "INTERNAL",
    fault: typeof fault === "string" ? fault : String(error),
    hints: Array.isArray(hints) ? (hints as Hint[]) : [],
  };
}
