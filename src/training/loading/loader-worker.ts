/** A loader's thread: makes the batches that it is asked for. */
import { workerData } from "node:worker_threads";
import { serveThread } from "../../system/calls.js";
import { openDrawer, type DrawerSetup } from "./batches.js";

const { close, ...calls } = openDrawer(workerData as DrawerSetup);

// Lent frames are copied, since this thread keeps them.
const { signal } = serveThread(calls, (result) =>
  Array.isArray(result) ? [] : Object.values(result).map(({ data }) => data),
);
signal.addEventListener("abort", close);
