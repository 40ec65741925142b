/** Feeds training from worker threads, because an engine's step blocks the thread that calls it. */
import { availableParallelism, totalmem } from "node:os";
import { Worker } from "node:worker_threads";
import { UserError } from "../../base/errors.js";
import type { HostTensors } from "../../base/host-tensor.js";
import { packagePath } from "../../system/paths.js";
import type { BatchSource } from "./batches.js";
import type { Reply, Request, WorkerSetup } from "./loader-worker.js";

// This also loads sharp on the main thread, which keeps its native library in place when a worker ends.
export { truthCapacity } from "./batches.js";
export { samplesPerEpoch } from "./epochs.js";

const MOST_WORKERS = 8;
/** Batches asked for ahead, beyond one a worker. */
const SPARE_BATCHES = 2;
const MOST_CACHE_BYTES = 2 ** 31;

export interface LoaderOptions extends BatchSource {
  /** Steps count from 0. */
  readonly firstStep: number;
  readonly workers?: number;
}

export interface Loader {
  /** The batch of `firstStep`, then of each later step. */
  next(): Promise<HostTensors>;
  /** Ends the threads, which otherwise keep the process alive. */
  close(): Promise<void>;
}

class BatchThread {
  private readonly worker: Worker;
  private readonly waiting: ((result: HostTensors | Error) => void)[] = [];
  private readonly exited: Promise<void>;
  private failure: Error | undefined;

  constructor(workerData: WorkerSetup) {
    // The parent's flags are not passed on: some, such as --input-type, stop a worker from starting.
    this.worker = new Worker(packagePath("dist/src/training/loading/loader-worker.js"), { workerData, execArgv: [] });
    this.worker.on("message", (reply: Reply) => {
      this.waiting.shift()?.("batch" in reply ? reply.batch : new UserError(reply.fault.message, reply.fault.hint));
    });
    this.worker.on("error", (error) => this.fail(error));
    this.exited = new Promise((resolve) => this.worker.once("exit", resolve)).then(() =>
      this.fail(new Error("a loader thread ended early")),
    );
  }

  /** A failure is a value here, so that it is thrown at its own step, and never for a batch that nobody takes. */
  request(step: number): Promise<HostTensors | Error> {
    if (this.failure) return Promise.resolve(this.failure);
    this.worker.postMessage({ step } satisfies Request);
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** The thread ends by itself: terminating it in the middle of a native decode can abort the process. */
  stop(): Promise<void> {
    this.fail(new Error("the loader is closed"));
    this.worker.postMessage("stop" satisfies Request);
    return this.exited;
  }

  private fail(error: Error): void {
    this.failure ??= error;
    for (const settle of this.waiting.splice(0)) settle(this.failure);
  }
}

function defaultWorkers(): number {
  return Math.max(1, Math.min(MOST_WORKERS, Math.floor(availableParallelism() / 2)));
}

/** An eighth of the machine's memory, or of its container's. */
function cacheBudget(): number {
  return Math.min(MOST_CACHE_BYTES, totalmem() / 8, (process.constrainedMemory() || Infinity) / 8);
}

export function openLoader({ firstStep, workers = defaultWorkers(), ...source }: LoaderOptions): Loader {
  if (source.images.length === 0) throw new UserError("there are no images to train on");
  const cacheBytes = Math.floor(cacheBudget() / workers);
  const threads = Array.from({ length: workers }, () => new BatchThread({ source, cacheBytes }));

  let step = firstStep;
  const request = () => threads[step % workers]!.request(step++);
  const ahead = Array.from({ length: workers + SPARE_BATCHES }, request);
  return {
    async next() {
      ahead.push(request());
      const result = await ahead.shift()!;
      if (result instanceof Error) throw result;
      return result;
    },
    async close() {
      ahead.length = 0;
      await Promise.all(threads.map((thread) => thread.stop()));
    },
  };
}
