import { setTimeout as sleep } from "node:timers/promises";

/** Tries `work` again after each of `pausesMs`, for as long as `mayRetry` accepts its failure. */
export async function retried<T>(
  pausesMs: readonly number[],
  mayRetry: (error: unknown) => boolean,
  work: () => Promise<T>,
): Promise<T> {
  for (const pause of pausesMs) {
    try {
      return await work();
    } catch (error) {
      if (!mayRetry(error)) throw error;
      await sleep(pause);
    }
  }
  return work();
}
