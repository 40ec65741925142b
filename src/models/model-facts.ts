/** What a caller must know to use a model, and how an exported file records it. */
import { z } from "zod";
import { UserError } from "../base/errors.js";
import { recordSchema } from "../data/record.js";
import { mapValues } from "../graph/ir/index.js";
import type { CompiledDetector, Deployment } from "../language/elaborate/detector.js";
import { alarmCurvesSchema, alarmRuleSchema } from "../scoring/operating-point.js";
import type { ModelFacts } from "../vision/model.js";
import type { RunSettings } from "./runs/run.js";

export type { ModelFacts };

/** Which weights a model holds. Each entry is stored in an export under its own name. */
const provenanceSchema = z.object({
  checkpoint: z.enum(["last", "best"]),
  step: z.int(),
  /** How its run stood. Format 1 does not say. */
  status: z.enum(["finished", "unfinished", "diverged"]).optional(),
  /** In an export, a digest that tells its run from any other. */
  origin: z.string().optional(),
  /** Whether it trained on synthetic data alone. */
  synthetic: z.boolean(),
  /** What other alarm rules gave on val, where that was video. */
  alarmCurves: alarmCurvesSchema.optional(),
  /** What it trained on. A run keeps it in a file of its own, and format 1 has none. */
  record: recordSchema.optional(),
});
export type Provenance = Readonly<z.infer<typeof provenanceSchema>>;

/** Of a model's layers. Its input and outputs are the same in all three. */
export type Precision = "fp32" | "fp16" | "int8";

const METADATA_FORMAT = 2;

/** Of 16-bit frames. */
const scalingSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("min_max"), leastSpan: z.number().positive() }),
  z.object({ kind: z.literal("levels"), low: z.number(), high: z.number() }).refine(({ low, high }) => low < high),
]);

/** The facts that an export stores under their own names. One that format 1 lacks is optional, or has a default. */
const factsSchema = z.object({
  classes: z.array(z.string()),
  threshold: z.number(),
  thresholds: z.array(z.number()).optional(),
  alarm: alarmRuleSchema.optional(),
  past: z.array(z.number().nonnegative()).default([]),
  depth: z.literal([8, 16]).optional(),
});

/** The entries whose names or forms are the file's own. */
const entriesSchema = z.object({
  suavc_format: z.literal([1, METADATA_FORMAT]),
  nms_iou: z.number(),
  scaling: z.object({ uint16: scalingSchema }),
});

/** For a model that takes one window at a time. */
export function modelFacts(detector: CompiledDetector, { size, rule }: Deployment): ModelFacts {
  const { classes, channels, scaling, past } = detector;
  return { classes, channels, scaling, past, size, batch: 1, threshold: rule.threshold, nmsIou: rule.nmsIou };
}

/** What makes frames reach a run's model as they did in training. An age of 0 repeats the present. */
export function footageOf(
  { past }: CompiledDetector,
  { depth, ignoresPast }: RunSettings,
): Pick<ModelFacts, "depth" | "past"> {
  return { depth, past: ignoresPast ? past.map(() => 0) : past };
}

/** Each value is JSON. */
export function encodeMetadata(
  facts: ModelFacts,
  provenance: Provenance,
  precision: Precision = "fp32",
): Record<string, string> {
  const metadata = {
    suavc_format: METADATA_FORMAT,
    ...factsSchema.parse(facts),
    nms_iou: facts.nmsIou,
    scaling: { uint8: { divide_by: 255 }, uint16: facts.scaling },
    fitting: { resize: false, smaller: "pad right and below with the frame's mean", larger: "overlapping tiles" },
    precision,
    ...provenance,
  };
  const known = Object.entries(metadata).filter(([, value]) => value !== undefined);
  return mapValues(Object.fromEntries(known), (value) => JSON.stringify(value));
}

export function decodeMetadata(stored: Record<string, string>, file: string) {
  if (Number(stored.suavc_format) > METADATA_FORMAT)
    throw new UserError(`${file} was exported by a newer suavc`, "upgrade suavc to open it");
  // Other tools add entries of their own, which need not be JSON.
  const read = <Schema extends z.ZodObject>(schema: Schema) => {
    const keys = Object.keys(schema.shape).filter((key) => key in stored);
    return schema.parse(Object.fromEntries(keys.map((key): [string, unknown] => [key, JSON.parse(stored[key]!)])));
  };
  try {
    const { nms_iou: nmsIou, scaling } = read(entriesSchema);
    return { ...read(factsSchema), nmsIou, scaling: scaling.uint16, provenance: read(provenanceSchema) };
  } catch {
    throw new UserError(
      `${file} lacks the metadata that \`suavc export\` writes`,
      "to score another detector, pass its COCO results with --predictions",
    );
  }
}
