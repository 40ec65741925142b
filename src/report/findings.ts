/** `findings.json`: what a report says of a run's data, kept so that the report can be rebuilt without the data. */
import { join } from "node:path";
import { z } from "zod";
import { scopeSchema } from "../data/scope.js";
import { alarmCurvesSchema, alarmFiguresSchema, alarmRuleSchema } from "../scoring/operating-point.js";
import { writeAtomically } from "../system/atomic-write.js";
import { readJson } from "../system/text.js";

const FINDINGS_FILE = "findings.json";

const [count, text] = [z.int().nonnegative(), z.string()];
const share = z.number().nullable();
const box = z.tuple([z.number(), z.number(), z.number(), z.number()]).readonly();

/** Misses and false alarms are at the model's threshold and IoU 0.5. */
const rowSchema = z.object({ name: text, targets: count, ap50: share, ap: share, misses: count, falseAlarms: count });
export type Row = z.infer<typeof rowSchema>;

const pointSchema = z.object({ threshold: z.number(), precision: z.number(), recall: z.number() });

/** Boxes are in the image's pixels. */
const cropSchema = z.object({
  image: text,
  className: text,
  reason: text,
  box,
  window: box,
  png: z.base64(),
  targets: z.array(box),
  detections: z.array(box),
});
export type Crop = z.infer<typeof cropSchema>;

const byClassSchema = z.object({
  /** `shipped` is at the model's threshold, and absent if the class has no target or was never reported. */
  classes: z.array(z.object({ name: text, curve: z.array(pointSchema), shipped: pointSchema.optional() })),
  /** How many more classes there are. */
  others: count,
  /** Labelled by reported: `classes`, then any others as one, then the background. */
  confusion: z.array(z.array(count)),
});
export type ByClass = z.infer<typeof byClassSchema>;

const analysisSchema = z.object({
  step: count,
  source: text,
  labelsDigest: text,
  synthetic: z.boolean(),
  images: count,
  /** Absent in format 1. */
  scope: scopeSchema.optional(),
  threshold: z.number(),
  /** For each class, where they differ. */
  thresholds: z.array(z.number()).optional(),
  overall: rowSchema,
  /** Of labelled video. `classes` names the curves. */
  alarms: alarmFiguresSchema
    .extend({ rule: alarmRuleSchema, curves: alarmCurvesSchema, classes: z.array(text).readonly() })
    .optional(),
  /** The false alarms that overlap a target of their class. */
  nearTargets: count,
  curve: z.array(pointSchema),
  suggested: pointSchema.optional(),
  /** Of a detector with several classes. */
  byClass: byClassSchema.optional(),
  /** By size, class and place. `by` is a word such as `scene`. */
  tables: z.array(z.object({ by: text, rows: z.array(rowSchema), omitted: count })),
  misses: z.array(cropSchema),
  falseAlarms: z.array(cropSchema),
});
/** One scoring, in detail. */
export type Analysis = z.infer<typeof analysisSchema>;

/** `box` bounds widths along x and heights along y. */
const cellSchema = z.object({ box, count });
export type SizeCell = z.infer<typeof cellSchema>;

const findingsSchema = z.object({
  /** Of the training targets. */
  sizes: z.array(cellSchema).optional(),
  analysis: analysisSchema.optional(),
  /** What ended the training before its time. */
  failure: text.optional(),
});
export type Findings = z.infer<typeof findingsSchema>;

export function saveFindings(folder: string, findings: Findings): Promise<void> {
  return writeAtomically(join(folder, FINDINGS_FILE), `${JSON.stringify(findings)}\n`);
}

/** An absent or damaged file gives none: they can be worked out again. */
export function loadFindings(folder: string): Promise<Findings> {
  return readJson(join(folder, FINDINGS_FILE), (content) => findingsSchema.parse(content)).catch(() => ({}));
}
