/** A loader's thread: makes the batches that it is asked for. */
import { workerData } from "node:worker_threads";
import { serveThread } from "../../system/calls.js";
import { batchMaker, type BatchSource } from "./batches.js";

const { source, cacheBytes } = workerData as { source: BatchSource; cacheBytes: number };
const calls = { batch: batchMaker(source, cacheBytes) };
export type LoaderCalls = typeof calls;

serveThread(calls, (batch) => Object.values(batch).map(({ data }) => data));
