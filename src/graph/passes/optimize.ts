/** Which passes run, and in what order, for each purpose and engine. None changes a result by more than rounding. */
import * as ir from "../ir/index.js";
import type { Node, Program } from "../ir/index.js";
import { foldGains } from "./fold-gains.js";
import { foldInput } from "./fold-input.js";
import { foldNorms } from "./fold-norms.js";
import { gpuGradients } from "./gpu-gradients.js";
import { mergeConvolutions } from "./merge-convolutions.js";
import { precomputeWeights } from "./precompute-weights.js";
import { sinkGathers } from "./sink-gathers.js";
import { sparseHeads } from "./sparse-heads.js";
import { splitGroups } from "./split-groups.js";
import { winograd } from "./winograd.js";

type Pass = (program: Program) => Program;

const alignByMixing: Pass = (program) =>
  ir.rewrite(program, (node) => (node.op === "roi_align" ? ir.roiAlignByMixing(node) : node));
/** Both forms make a few passes over what they scale, so the smaller of the map and the filter is scaled. */
const hasLargerMap = ({ shape, inputs }: Node<"conv">) => ir.elementCount(shape) > ir.elementCount(inputs[1].shape);

const PASSES = {
  /** For the loss terms, before they are differentiated. They keep reading the same variables. */
  losses: [(program) => foldNorms(program, hasLargerMap), foldInput, sinkGathers, sparseHeads],
  /** Afterwards each convolution's filter and bias is a variable. Some have new names, and all are in the new weights. */
  deployment: [sinkGathers, foldNorms, foldInput, precomputeWeights, mergeConvolutions, precomputeWeights],
  /** For one of the files that are cut from a deployed program, after any change of its precision. */
  file: [sinkGathers, foldGains, precomputeWeights],
  // A GPU's library chooses its own form of convolution, and an export is checked against the plain one.
  "tfjs training on a CPU": [(program) => winograd(program, "HWIO")],
  "onnx training on a CPU": [(program) => winograd(program, "OIHW")],
  "onnx deployment on a CPU": [(program) => winograd(program, "OIHW")],
  "onnx on a GPU": [gpuGradients],
  // TensorFlow has no gradient for grouped convolution on the CPU, unless it is depthwise.
  "without groups": [splitGroups],
  "without RoIAlign": [alignByMixing],
} satisfies Record<string, Pass[]>;

export function optimize(program: Program, purpose: keyof typeof PASSES): Program {
  const passes: Pass[] = PASSES[purpose];
  return passes.reduce((result, pass) => pass(result), program);
}
