// Errors as plain values: posting an Error to the page would drop its code.

export interface Failure {
  code: string;
  message: string;
}

export function toFailure(error: unknown): Failure {
  const { code, message } = Object(error) as Partial<Record<keyof Failure, unknown>>;
  return {
    code: typeof code === "string" ? code : "INTERNAL",
    message: typeof message === "string" ? message : String(error),
  };
}
