import type { TrainOptions, TrainResult } from "../src/training/train.js";
import { catchInterruption } from "./interruption.js";
import { ProgressBar } from "./progress.js";

/** Trains with a progress bar. Ctrl-C saves and stops; a second one stops at once. */
export async function watched(
  options: TrainOptions,
  start: (options: TrainOptions) => Promise<TrainResult>,
): Promise<TrainResult> {
  const bar = new ProgressBar(options.seconds !== undefined);
  const { signal, release } = catchInterruption();
  let hasStepped = false;
  signal.addEventListener("abort", () => {
    process.exitCode = signal.reason as number;
    if (!hasStepped) process.exit();
    bar.note("saving after this step; interrupt again to stop at once");
  });
  try {
    return await start({
      ...options,
      log: bar.note,
      onScoring: bar.scoring,
      signal,
      onProgress(progress) {
        hasStepped = true;
        bar.update(progress);
      },
    });
  } finally {
    release();
    bar.clear();
  }
}
