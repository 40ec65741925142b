/** What a caller must know to use a model, and how an exported file records it. */
import { z } from "zod";
import { UserError } from "../base/errors.js";
import { mapValues } from "../graph/ir/index.js";
import type { CompiledDetector, Deployment } from "../language/elaborate/detector.js";
import type { ModelFacts } from "../vision/model.js";

export type { ModelFacts };

/** Which weights a model holds. Each entry is stored in an export under its own name. */
const provenanceSchema = z.object({
  checkpoint: z.enum(["last", "best"]),
  step: z.int(),
  /** Whether it trained on synthetic data alone. */
  synthetic: z.boolean(),
});
export type Provenance = Readonly<z.infer<typeof provenanceSchema>>;

/** Of a model's layers. Its input and outputs are the same in all three. */
export type Precision = "fp32" | "fp16" | "int8";

const METADATA_FORMAT = 1;

/** Of 16-bit frames. */
const scalingSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("min_max"), leastSpan: z.number().positive() }),
  z.object({ kind: z.literal("levels"), low: z.number(), high: z.number() }).refine(({ low, high }) => low < high),
]);

const metadataSchema = provenanceSchema.extend({
  suavc_format: z.literal(METADATA_FORMAT),
  classes: z.array(z.string()),
  threshold: z.number(),
  nms_iou: z.number(),
  scaling: z.object({ uint16: scalingSchema }),
});

/** For a model that takes one window at a time. */
export function modelFacts({ classes, channels, scaling }: CompiledDetector, { size, rule }: Deployment): ModelFacts {
  return { classes, channels, scaling, size, batch: 1, threshold: rule.threshold, nmsIou: rule.nmsIou };
}

/** Each value is JSON. */
export function encodeMetadata(
  { classes, scaling, threshold, nmsIou }: ModelFacts,
  provenance: Provenance,
  precision: Precision = "fp32",
): Record<string, string> {
  const metadata = {
    suavc_format: METADATA_FORMAT,
    classes,
    threshold,
    nms_iou: nmsIou,
    scaling: { uint8: { divide_by: 255 }, uint16: scaling },
    fitting: { resize: false, smaller: "pad right and below with the frame's mean", larger: "overlapping tiles" },
    precision,
    ...provenance,
  };
  return mapValues(metadata, (value) => JSON.stringify(value));
}

export function decodeMetadata(stored: Record<string, string>, file: string) {
  if (Number(stored.suavc_format) > METADATA_FORMAT)
    throw new UserError(`${file} was exported by a newer suavc`, "upgrade suavc to open it");
  try {
    const values = mapValues(metadataSchema.shape, (_, key): unknown => JSON.parse(stored[key] ?? "null"));
    const { classes, threshold, nms_iou: nmsIou, scaling } = metadataSchema.parse(values);
    return { classes, threshold, nmsIou, scaling: scaling.uint16, provenance: provenanceSchema.parse(values) };
  } catch {
    throw new UserError(
      `${file} lacks the metadata that \`suavc export\` writes`,
      "to score another detector, pass its COCO results with --predictions",
    );
  }
}
