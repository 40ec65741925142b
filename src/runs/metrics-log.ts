/** `metrics.jsonl`: one line for each step, from step 1. */
import { appendFileSync, existsSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import type { Metrics } from "../evaluate/metrics.js";

export interface StepRecord {
  readonly step: number;
  /** The sum of `terms`, before this step's update. */
  readonly loss: number;
  readonly terms: Record<string, number>;
  readonly rate: number;
  readonly seconds: number;
  readonly val?: Metrics;
}

/** Drops the lines after `step`, which a resumed run is about to repeat, and returns the appender. */
export function openMetricsLog(folder: string, step: number): (record: StepRecord) => void {
  const path = join(folder, "metrics.jsonl");
  if (existsSync(path)) {
    const bytes = readFileSync(path);
    let end = 0;
    for (let line = 0; line < step && bytes.includes("\n", end); line++) end = bytes.indexOf("\n", end) + 1;
    truncateSync(path, end);
  }
  return (record) => appendFileSync(path, `${JSON.stringify(record)}\n`);
}
