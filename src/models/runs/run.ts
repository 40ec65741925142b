/** A run's folder: what is in it, and how it is opened. It needs no file from anywhere else. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { UserError } from "../../base/errors.js";
import type { ReadOptions } from "../../data/dataset.js";
import { meaningSchema } from "../../data/record.js";
import type { CompiledDetector } from "../../language/elaborate/detector.js";
import { compile } from "../../language/files.js";
import { flutterSchema } from "../../scoring/operating-point.js";
import { writeAtomically } from "../../system/atomic-write.js";
import { readJson } from "../../system/text.js";
import { loadPins, PINS_FILE, specDigest } from "./pins.js";
import { locateModel } from "./ready.js";

/** Of the folder and of its checkpoints. Every later release must open every earlier version. */
export const RUN_FORMAT = 2;

const SETTINGS_FILE = "run.json";

const lengthSchema = z.union([z.object({ steps: z.int().positive() }), z.object({ seconds: z.number().positive() })]);
export type RunLength = z.infer<typeof lengthSchema>;

const settingsSchema = meaningSchema.extend({
  seed: z.int(),
  length: lengthSchema,
  /** Absolute; a list when several sets are joined. */
  data: z.union([z.string(), z.array(z.string()).readonly()]),
  labelFormat: z.string().optional(),
  /** Bits of the training frames; absent if they are mixed or unknown. */
  depth: z.literal([8, 16]).optional(),
  /** The spec asks for earlier frames, but it trained on stills, where they only repeat the present. */
  ignoresPast: z.boolean().optional(),
  /** Whether every image that it trained on was synthetic. */
  synthetic: z.boolean(),
  /** An hour: the rate that sets the alarm rule. */
  falseAlarms: z.number().positive().optional(),
  /** For each class, the limit in the alarm rule of the run that it started from. */
  flutter: flutterSchema.optional(),
  /** Fine-tuning: a lower rate than the spec's, and batch norm's statistics as they came. */
  gentle: z.boolean().optional(),
  /** The numbers of the classes that a gentle run learns afresh. */
  newClasses: z.array(z.int()).optional(),
  /** In steps; without it, by the clock. */
  saveEvery: z.int().positive().optional(),
});
export type RunSettings = z.infer<typeof settingsSchema>;

export interface Run {
  readonly folder: string;
  readonly settings: RunSettings;
  readonly detector: CompiledDetector;
}

/** How a run read its own data, but for what `given` says. */
export function readOptionsOfRun(settings: RunSettings, given: ReadOptions = {}) {
  const { unlabelled = settings.unlabelled, camera = settings.camera, format = settings.labelFormat } = given;
  return { unlabelled, camera, format, map: (settings.map ?? given.map) && { ...settings.map, ...given.map } };
}

export function requireKnownFormat(format: unknown, file: string): void {
  if (Number.isInteger(Number(format)) && Number(format) >= 1 && Number(format) <= RUN_FORMAT) return;
  if (Number(format) > RUN_FORMAT)
    throw new UserError(`${file} was written by a newer suavc`, "upgrade suavc to open it");
  throw new UserError(`${file} was not written by suavc train`);
}

export const specPath = (folder: string) => join(folder, "spec.suav");

export function saveSpec(folder: string, detector: CompiledDetector): Promise<void> {
  return writeAtomically(specPath(folder), detector.resolvedSource());
}

/** A new run writes this last: a folder that has it is a whole run. */
export function saveSettings(folder: string, settings: RunSettings): Promise<void> {
  const text = JSON.stringify({ format: RUN_FORMAT, ...settings }, null, 2);
  return writeAtomically(join(folder, SETTINGS_FILE), `${text}\n`);
}

/** Refuses a run whose spec was edited, since its weights were learned for another, unless `mayBeEdited`. */
export async function openRun(folder: string, { mayBeEdited = false } = {}): Promise<Run> {
  const file = join(folder, SETTINGS_FILE);
  if (!existsSync(file)) {
    if (locateModel(folder) !== folder)
      throw new UserError(
        `${folder} keeps no training to resume or report`,
        "`eval` scores it, and `train --init` fine-tunes it",
      );
    const problem = existsSync(folder) ? `is not a run: it has no ${SETTINGS_FILE}` : "does not exist";
    throw new UserError(`${folder} ${problem}`, "give the folder that `suavc train` wrote, such as runs/scout");
  }
  const stored = await readJson(file, (content) => content as { format?: unknown } | null);
  requireKnownFormat(stored?.format, file);
  const settings = settingsSchema.safeParse(stored);
  if (!settings.success) throw new UserError(`${file} is damaged:\n${z.prettifyError(settings.error)}`);
  const isPinned = !mayBeEdited && existsSync(join(folder, PINS_FILE));
  if (isPinned && (await loadPins(folder)).spec !== (await specDigest(specPath(folder)))) {
    throw new UserError(
      `${specPath(folder)} has changed since the run began`,
      "undo the change, or start a new run from this one's weights with --init",
    );
  }
  return { folder, settings: settings.data, detector: compile(specPath(folder)) };
}
