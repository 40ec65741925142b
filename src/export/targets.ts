/** The form of file that each runtime takes. docs/deployment.md says which rules were tried on the real one. */
import { dirname } from "node:path";
import { UserError } from "../base/errors.js";
import { dim } from "../graph/ir/index.js";
import type { CompiledDetector, DeploymentOptions } from "../language/elaborate/detector.js";
import { formatPlace, Report, SpecError } from "../language/syntax/diagnostics.js";
import { parseFile } from "../language/syntax/parse.js";
import { expressionsOf, nodesIn, type Expression, type Member } from "../language/syntax/tree.js";

export type TargetName = "tensorrt" | "opencv" | "openvino" | "web" | "onnxruntime";

export interface Target {
  readonly runtime: string;
  /** It has no NMS. */
  readonly raw?: true;
  /** It has no RoiAlign; this says what to do about that. */
  readonly singleStage?: string;
  /** Its RoiAlign is slower than the gathers and products that can stand for it. */
  readonly slowRoiAlign?: true;
  readonly largestTopK?: number;
  /** Its 8-bit maps are signed, with a zero point of 0. */
  readonly symmetric?: true;
  /** What a user must do on that side to get the checked answers. */
  readonly advice?: string;
}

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
  openvino: {
    runtime: "OpenVINO",
    advice: 'compile it with {"INFERENCE_PRECISION_HINT": "f32"}: by default OpenVINO may decode boxes in 16 bits',
  },
  web: { runtime: "onnxruntime-web" },
  onnxruntime: { runtime: "ONNX Runtime", slowRoiAlign: true },
};

function expressionsIn(members: readonly Member[]): Expression[] {
  return members.flatMap((member) =>
    member.kind === "section" ? expressionsIn(member.members) : member.kind === "require" ? [] : member.value,
  );
}

/** The calls of `detect` that set `candidates`, as `file:line`. */
function placesOfCandidates(text: string, path: string): string[] {
  const source = { name: path, path, directory: dirname(path), text, shipped: false };
  const expressions = (parseFile(source, new Report())?.declarations ?? []).flatMap((declaration) =>
    declaration.kind === "detector" ? expressionsIn(declaration.members) : expressionsOf(declaration),
  );
  return nodesIn(expressions).flatMap((node) => {
    if (node.kind !== "call" || node.callee.kind !== "name" || node.callee.name !== "detect") return [];
    // It is the last of six parameters.
    const given = node.args.find(({ name }, index) => (name ? name.text === "candidates" : index === 5));
    return given ? formatPlace(given.value.span) : [];
  });
}

/** Throws, naming the spec's line, unless the target takes this detector. */
export function requireFit(
  { runtime, singleStage, largestTopK = Infinity }: Target,
  detector: CompiledDetector,
  spec: { readonly path: string; readonly text: string },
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
    const places = placesOfCandidates(spec.text, spec.path).join(", ") || spec.path;
    throw new UserError(
      `${places}: \`candidates\` ranks ${ranked} boxes, and ${runtime} at most ${largestTopK}`,
      "lower it on that line, which needs no new training, or export with --raw",
    );
  }
}
