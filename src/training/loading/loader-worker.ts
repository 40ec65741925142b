/** A loader's thread: makes the batches that it is asked for, one at a time and in order. */
import { parentPort, workerData } from "node:worker_threads";
import { UserError } from "../../base/errors.js";
import type { HostTensors } from "../../base/host-tensor.js";
import { batchMaker, type BatchSource } from "./batches.js";

export interface WorkerSetup {
  readonly source: BatchSource;
  readonly cacheBytes: number;
}

export type Request = { readonly step: number } | "stop";

/** An error loses its class between threads, so a `UserError` travels as its fields. */
export type Reply = { readonly batch: HostTensors } | { readonly fault: Pick<UserError, "message" | "hint"> };

const port = parentPort!;
const { source, cacheBytes } = workerData as WorkerSetup;
const makeBatch = batchMaker(source, cacheBytes);
let stopped = false;
let queue = Promise.resolve();

async function answer(step: number): Promise<void> {
  if (stopped) return;
  try {
    const batch = await makeBatch(step);
    const buffers = Object.values(batch).map(({ data }) => data.buffer as ArrayBuffer);
    port.postMessage({ batch } satisfies Reply, buffers);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    port.postMessage({ fault: { message: error.message, hint: error.hint } } satisfies Reply);
  }
}

port.on("message", (request: Request) => {
  if (request === "stop") {
    stopped = true;
    port.close();
  } else {
    queue = queue.then(() => answer(request.step));
  }
});
