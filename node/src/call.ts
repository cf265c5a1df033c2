import { wrongOption } from "./arguments.js";
import { LalianError } from "./errors.js";
import { addon, native, nativeSync, type Job } from "./native.js";
import type { MemoryBudget, Progress, Watchable } from "./types.js";

const PROGRESS_MILLISECONDS = 100;
const MOST_MEGABYTES = 2 ** 32 - 1;

/** One call of the public interface: a native job, tied to the caller's signal and progress callback until `end`. */
export class Call {
  /** The rows taken from JavaScript so far, which the job knows nothing of yet. */
  received = 0;
  readonly #job: Job;
  readonly #signal: AbortSignal | undefined;
  readonly #onProgress: Watchable["onProgress"];
  readonly #timer: NodeJS.Timeout | undefined;
  #stopped: { reason: unknown } | undefined;
  #interrupt: ((reason: unknown) => void) | undefined;

  constructor({ signal, onProgress, megabytes }: Watchable & MemoryBudget) {
    if (signal !== undefined && typeof signal?.addEventListener !== "function") {
      throw wrongOption("signal", "an AbortSignal", signal);
    }
    if (onProgress !== undefined && typeof onProgress !== "function") {
      throw wrongOption("onProgress", "a function", onProgress);
    }
    if (megabytes !== undefined && !(Number.isInteger(megabytes) && megabytes >= 0 && megabytes <= MOST_MEGABYTES)) {
      throw wrongOption("megabytes", "a whole number such as 512", megabytes);
    }
    this.#job = nativeSync(() => new addon.Job(megabytes));
    this.#signal = signal;
    this.#onProgress = onProgress;
    signal?.addEventListener("abort", this.#abort);
    if (signal?.aborted) this.#abort();
    this.#timer = onProgress && setInterval(() => this.#report(this.#stop), PROGRESS_MILLISECONDS).unref();
  }

  static async during<T>(options: Watchable & MemoryBudget, work: (call: Call) => Promise<T>): Promise<T> {
    const call = new Call(options);
    try {
      const result = await work(call);
      // The work is committed, and a rejection would say that it is not.
      call.#report((error) => process.emitWarning(`onProgress threw after the work was done: ${String(error)}`));
      return result;
    } finally {
      call.end();
    }
  }

  throwIfStopped(): void {
    if (this.#stopped) throw this.#stopped.reason;
  }

  /** Runs native work to its end even if the call is stopped, since only the addon knows whether it committed. */
  async run<T>(action: (job: Job) => Promise<T>): Promise<T> {
    this.throwIfStopped();
    try {
      return await native(() => action(this.#job));
    } catch (error) {
      this.throwIfStopped();
      throw error;
    }
  }

  async json<T>(action: (job: Job) => Promise<string>): Promise<T> {
    return JSON.parse(await this.run(action)) as T;
  }

  /** Waits for what may never come, such as a stream's next row, unless the call is stopped. One wait at a time. */
  async waitFor<T>(action: () => Promise<T>): Promise<T> {
    this.throwIfStopped();
    return new Promise((resolve, reject) => {
      this.#interrupt = reject;
      action().then(resolve, reject);
    });
  }

  end(): void {
    clearInterval(this.#timer);
    this.#signal?.removeEventListener("abort", this.#abort);
  }

  readonly #abort = (): void => {
    const cause: unknown = this.#signal?.reason;
    this.#stop(new LalianError("ABORTED", "stopped on request; nothing unfinished was kept", { cause }));
  };

  readonly #stop = (reason: unknown): void => {
    this.#stopped ??= { reason };
    clearInterval(this.#timer);
    this.#job.abort();
    this.#interrupt?.(this.#stopped.reason);
  };

  #report(onError: (error: unknown) => void): void {
    if (!this.#onProgress) return;
    const progress = JSON.parse(this.#job.progress()) as Progress;
    try {
      this.#onProgress(
        progress.stage ? progress : { ...progress, stage: "receiving", unit: "rows", done: this.received },
      );
    } catch (error) {
      onError(error);
    }
  }
}
