/** `metrics.jsonl`: one line for each step, from step 1. */
import { appendFileSync, existsSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../atomic-write.js";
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

export class MetricsLog {
  private readonly path: string;

  /** Drops the lines after `step`, which a resumed run is about to repeat. */
  constructor(folder: string, step: number) {
    this.path = join(folder, "metrics.jsonl");
    if (!existsSync(this.path)) return;
    const bytes = readFileSync(this.path);
    let end = 0;
    for (let line = 0; line < step && bytes.includes("\n", end); line++) end = bytes.indexOf("\n", end) + 1;
    truncateSync(this.path, end);
  }

  append(record: StepRecord): void {
    appendFileSync(this.path, `${JSON.stringify(record)}\n`);
  }

  async addToLast(fields: Partial<StepRecord>): Promise<void> {
    const text = readFileSync(this.path, "utf8");
    const start = text.lastIndexOf("\n", text.length - 2) + 1;
    const record = { ...(JSON.parse(text.slice(start)) as StepRecord), ...fields };
    await writeAtomically(this.path, `${text.slice(0, start)}${JSON.stringify(record)}\n`);
  }
}
