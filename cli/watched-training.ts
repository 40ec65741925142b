import { constants } from "node:os";
import type { TrainOptions, TrainResult } from "../src/training/train.js";
import { ProgressBar } from "./progress.js";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** npx passes Ctrl-C on to a child that the terminal has already sent it to. */
const ECHO_MS = 1000;

/** Trains with a progress bar. Ctrl-C saves and stops; a second one stops at once. */
export async function watched(
  options: TrainOptions,
  start: (options: TrainOptions) => Promise<TrainResult>,
): Promise<TrainResult> {
  const bar = new ProgressBar(options.seconds !== undefined);
  const interruption = new AbortController();
  let [hasStepped, interruptedAt] = [false, Infinity];
  const interrupt = (signal: (typeof SIGNALS)[number]) => {
    process.exitCode = 128 + constants.signals[signal];
    if (!hasStepped || performance.now() - interruptedAt > ECHO_MS) process.exit();
    if (interruption.signal.aborted) return;
    interruptedAt = performance.now();
    bar.note("saving after this step; interrupt again to stop at once");
    interruption.abort();
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);
  try {
    return await start({
      ...options,
      log: bar.note,
      onScoring: bar.scoring,
      signal: interruption.signal,
      onProgress(progress) {
        hasStepped = true;
        bar.update(progress);
      },
    });
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
    bar.clear();
  }
}
