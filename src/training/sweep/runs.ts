/**
 * One run of a sweep, taken from wherever it stands to its end. In a variant's folder, `seed-N/` is an
 * ordinary run, and `seed-N.json` says how it ended; that file alone is enough for the table.
 */
import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { DivergedError, UserError } from "../../base/errors.js";
import { lockRun } from "../../models/runs/claim.js";
import { openRun } from "../../models/runs/run.js";
import { writeAtomically } from "../../system/atomic-write.js";
import { resume, train, type ResumeOptions, type TrainResult } from "../train.js";
import type { PreparedVariant } from "./prepare.js";

const figuresSchema = z.object({
  ap: z.number(),
  ap50: z.number(),
  ap70: z.number(),
  ap75: z.number(),
  misses: z.number(),
  falseAlarms: z.number(),
});
export type Figures = z.infer<typeof figuresSchema>;

const endingSchema = z.discriminatedUnion("status", [
  z.object({ status: z.literal("finished"), seconds: z.number(), val: figuresSchema }),
  z.object({ status: z.literal("diverged"), error: z.string() }),
]);
/** What a second try would only repeat. */
export type Ending = z.infer<typeof endingSchema>;

export type RunOptions = ResumeOptions & { readonly steps: number };

/** Wraps a run's training, to give it a log, a progress bar and a signal. */
export type Watch = (
  start: (hooks: Pick<ResumeOptions, "log" | "onProgress" | "onScoring" | "signal">) => Promise<TrainResult>,
) => Promise<TrainResult>;

type Place = Pick<PreparedVariant, "folder">;

export const runFolder = ({ folder }: Place, seed: number) => join(folder, `seed-${seed}`);
export const endingPath = (run: string) => `${run}.json`;
export const specOf = ({ folder }: Place) => join(folder, "spec.suav");
/** In the variant's folder, since a run's own is cleared when it starts afresh. */
export const lockName = (seed: number) => `seed-${seed}.lock`;

/** Ahead of its runs, which start from this file. */
export const saveVariant = (variant: PreparedVariant) =>
  writeAtomically(specOf(variant), variant.detector.resolvedSource());

export async function storedEnding(run: string): Promise<Ending | undefined> {
  const file = endingPath(run);
  if (!existsSync(file)) return undefined;
  try {
    return endingSchema.parse(JSON.parse(await readFile(file, "utf8")));
  } catch {
    throw new UserError(`${file} is damaged`, "delete it, and the sweep writes it again from the run");
  }
}

async function trainOrResume(variant: Place, seed: number, options: RunOptions): Promise<TrainResult> {
  const out = runFolder(variant, seed);
  if (["run.json", "metrics.jsonl"].some((file) => existsSync(join(out, file)))) {
    const { length } = (await openRun(out)).settings;
    if (!("steps" in length && length.steps === options.steps))
      throw new UserError(`${out} was given another length outside the sweep`, "move it away to train it afresh");
    return resume(out, options);
  }
  // Whatever is there was killed before its first step.
  await rm(out, { recursive: true, force: true });
  return train(specOf(variant), { ...options, out, seed });
}

/** Gives nothing when it is interrupted. */
export async function finishRun(
  variant: Place,
  seed: number,
  options: RunOptions,
  watch: Watch,
): Promise<Ending | undefined> {
  const unlock = await lockRun(variant.folder, lockName(seed));
  try {
    const ending = await watch((hooks) => trainOrResume(variant, seed, { ...hooks, ...options })).then(
      // Only an interruption leaves a run with a val split unscored.
      ({ val, seconds }): Ending | undefined => val && { status: "finished", seconds, val: figuresSchema.parse(val) },
      (error: unknown): Ending => {
        if (!(error instanceof DivergedError)) throw error;
        return { status: "diverged", error: error.message };
      },
    );
    if (ending) await writeAtomically(endingPath(runFolder(variant, seed)), `${JSON.stringify(ending, null, 2)}\n`);
    return ending;
  } finally {
    unlock();
  }
}
