// The page's side of the worker.
import { useEffect, useRef, useState } from "preact/hooks";
import { type Failure, toFailure } from "./failure";
import type { Calls, Reply, Request } from "./worker";

type Result<Name extends keyof Calls> = Awaited<ReturnType<Calls[Name]>>;

const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
const waiting = new Map<number, (reply: Reply) => void>();
let lastId = 0;

const broken = new Promise<never>((_, reject) => {
  worker.addEventListener("error", () => reject(new Error("the worker could not be started")));
});

worker.addEventListener("message", ({ data }: MessageEvent<Reply>) => {
  waiting.get(data.id)?.(data);
  waiting.delete(data.id);
});

export async function call<Name extends keyof Calls>(
  name: Name,
  ...parameters: Parameters<Calls[Name]>
): Promise<Result<Name>> {
  const request: Request = { id: ++lastId, name, parameters };
  const reply = await new Promise<Reply>((resolve, reject) => {
    broken.catch(reject);
    waiting.set(request.id, resolve);
    worker.postMessage(request);
  });
  if ("failure" in reply) throw Object.assign(new Error(reply.failure.fault), reply.failure);
  return reply.value as Result<Name>;
}

interface Answer<Value> {
  value?: Value;
  failure?: Failure;
  /** The value is still that of earlier inputs. */
  isStale: boolean;
}

/** The answer for the latest inputs. Inputs that come and go while the worker is busy are never sent. */
export function useAnswer<Value>(ask: () => Promise<Value>, inputs: unknown[]): Answer<Value> {
  const [settled, setSettled] = useState<{ value?: Value; failure?: Failure; inputs: unknown[] }>();
  const turn = useRef(Promise.resolve());
  useEffect(() => {
    let isWanted = true;
    turn.current = turn.current.then(async () => {
      if (!isWanted) return;
      try {
        setSettled({ value: await ask(), inputs });
      } catch (error) {
        setSettled({ failure: toFailure(error), inputs });
      }
    });
    return () => {
      isWanted = false;
    };
  }, inputs);
  const isStale = !settled || inputs.some((input, position) => input !== settled.inputs[position]);
  return { value: settled?.value, failure: settled?.failure, isStale };
}
