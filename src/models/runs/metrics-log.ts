/** `metrics.jsonl`: one line for each step, from step 1. */
import { appendFileSync, existsSync, readFileSync, truncateSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { UserError } from "../../base/errors.js";
import type { Metrics } from "../../scoring/metrics.js";
import { writeAtomically } from "../../system/atomic-write.js";

export interface StepRecord {
  readonly step: number;
  /** The sum of `terms`, before this step's update. */
  readonly loss: number;
  readonly terms: Record<string, number>;
  readonly rate: number;
  readonly seconds: number;
  readonly val?: Metrics;
}

const share = z.number().nullable();
const loggedSchema = z.object({
  step: z.int(),
  loss: z.number(),
  terms: z.record(z.string(), z.number()),
  rate: z.number(),
  seconds: z.number(),
  val: z.object({ ap: share, ap50: share, ap75: share }).optional(),
});
/** What is read back of a `StepRecord`. */
export type LoggedStep = z.infer<typeof loggedSchema>;

const logPath = (folder: string) => join(folder, "metrics.jsonl");

/** A last line that is still being written, or that a crash cut short, is left out. */
export async function readMetricsLog(folder: string): Promise<LoggedStep[]> {
  const path = logPath(folder);
  if (!existsSync(path)) return [];
  const lines = new TextDecoder().decode(await readFile(path)).split("\n");
  return lines.flatMap((line, index) => {
    try {
      return line.trim() === "" ? [] : loggedSchema.parse(JSON.parse(line));
    } catch {
      if (index > 0 && index === lines.length - 1) return [];
      throw new UserError(
        `${path}, line ${index + 1}, is not a step's record in UTF-8 JSON`,
        "mend or delete the line",
      );
    }
  });
}

export class MetricsLog {
  private readonly path: string;

  /** Drops the lines after `step`, which a resumed run is about to repeat. */
  constructor(folder: string, step: number) {
    this.path = logPath(folder);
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
