/** What training found out about where to set a model's thresholds. It is stored with the weights that it was measured on. */
import { z } from "zod";
import type { Judging } from "./watch.js";

const figure = z.number().nullable();

export const flutterSchema = z.array(z.number().positive().nullable()).readonly();

const evidenceRuleSchema = z.object({
  seconds: z.number().positive(),
  bySize: z
    .array(z.array(z.tuple([z.number(), z.number()]).readonly()).readonly())
    .readonly()
    .optional(),
  flutter: flutterSchema.optional(),
});

export const alarmRuleSchema = evidenceRuleSchema.extend({ scores: z.array(z.number()).readonly() });

export const alarmFiguresSchema = z.object({
  clipsWithTarget: z.int(),
  clipsAlarmed: z.int(),
  medianTimeToAlarm: figure,
  falseAlarms: z.int(),
  falseAlarmsPerHour: figure,
});

export const alarmCurvesSchema = evidenceRuleSchema.extend({
  hours: z.number(),
  points: z.array(z.array(alarmFiguresSchema.extend({ score: z.number() })).readonly()).readonly(),
});

export const operatingPointSchema = z.object({
  /** For each class, where the spec says `min_score: auto`. */
  thresholds: z.array(z.number()).readonly().optional(),
  alarm: alarmRuleSchema.optional(),
  /** Where val was video. */
  alarmCurves: alarmCurvesSchema.optional(),
});
export type OperatingPoint = z.infer<typeof operatingPointSchema>;

/** `threshold` becomes the lowest of the classes', which is all that a caller needs of a detector with one class. */
export function withOperatingPoint<Facts extends Judging>(
  facts: Facts,
  { thresholds, alarm }: OperatingPoint = {},
): Facts {
  if (!thresholds) return { ...facts, alarm };
  const differ = new Set(thresholds).size > 1;
  return { ...facts, alarm, threshold: Math.min(...thresholds), thresholds: differ ? thresholds : undefined };
}
