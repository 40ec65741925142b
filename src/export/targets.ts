/** The form of file that each runtime takes. docs/deployment.md says which rules were tried on the real one. */
import { UserError } from "../base/errors.js";
import { dim } from "../graph/ir/index.js";
import type { CompiledDetector, DeploymentOptions } from "../language/elaborate/detector.js";
import { SpecError } from "../language/syntax/diagnostics.js";

export type TargetName = "tensorrt" | "opencv" | "openvino" | "web" | "onnxruntime";

export interface Target {
  readonly runtime: string;
  /** It has no NMS. */
  readonly raw?: true;
  /** It has no RoiAlign; this says what to do about that. */
  readonly singleStage?: string;
  /** Its RoiAlign and its wide convolutions are slower than the gathers and products that can stand for them. */
  readonly tunedFor?: "cpu";
  readonly largestTopK?: number;
  /** Its 8-bit maps are signed, with a zero point of 0. */
  readonly symmetric?: true;
  /** What a user must do on that side to get the checked answers. */
  readonly advice?: string;
}

/** An ONNX file cannot forbid it. */
export const SIXTEEN_BIT_ADVICE =
  'OpenVINO may decode boxes in 16 bits, unless it is given {"INFERENCE_PRECISION_HINT": "f32"}';

export const TARGETS: Record<TargetName, Target> = {
  tensorrt: {
    runtime: "TensorRT",
    singleStage: "TensorRT has RoiAlign only from 8.5; for those versions, export without --target",
    largestTopK: 3840,
    symmetric: true,
    advice: "this form follows TensorRT's documented limits, but suavc has never been tested in TensorRT",
  },
  opencv: {
    runtime: "OpenCV",
    raw: true,
    singleStage: "use a single-stage detector, or ONNX Runtime or OpenVINO",
    advice: "the file gives every anchor's box and scores; select among them with cv2.dnn.NMSBoxes",
  },
  openvino: { runtime: "OpenVINO", advice: SIXTEEN_BIT_ADVICE },
  web: { runtime: "onnxruntime-web" },
  onnxruntime: { runtime: "ONNX Runtime", tunedFor: "cpu" },
};

/** Throws unless the target takes this detector. */
export function requireFit(
  { runtime, singleStage, largestTopK = Infinity }: Target,
  detector: CompiledDetector,
  options: DeploymentOptions,
): void {
  const { dense, rule } = detector.deployment({ ...options, raw: false });
  try {
    if (singleStage) detector.deployment({ ...options, raw: true });
  } catch (error) {
    // Only `raw` has changed, so this is the elaborator pointing at the second stage.
    if (!(error instanceof SpecError)) throw error;
    const message = `${runtime} cannot take the second stage that starts here`;
    throw new SpecError(error.diagnostics.map((diagnostic) => ({ ...diagnostic, message, hint: singleStage })));
  }

  const ranked = Math.min(rule.candidates, dim(dense.scores, 1) * dim(dense.scores, 2));
  if (!options.raw && ranked > largestTopK) {
    throw new UserError(
      `\`candidates\` ranks ${ranked} boxes, and ${runtime} at most ${largestTopK}`,
      `export with --candidates ${largestTopK}, or with --raw`,
    );
  }
}
