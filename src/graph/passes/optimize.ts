/** The order of the passes that make a graph faster. None changes a result by more than rounding. */
import type { HostTensors } from "../../base/host-tensor.js";
import { elementCount, type Node, type Tensor } from "../ir/index.js";
import { foldInput } from "./fold-input.js";
import { foldNorms } from "./fold-norms.js";
import { mergeConvolutions } from "./merge-convolutions.js";
import { precomputeWeights } from "./precompute-weights.js";
import { sinkGathers } from "./sink-gathers.js";
import { sparseHeads } from "./sparse-heads.js";

/** Afterwards each convolution's filter and bias is a variable. Some have new names, and all are in the new weights. */
export function optimizeDeployment(
  outputs: Readonly<Record<string, Tensor>>,
  weights: HostTensors,
): { outputs: Record<string, Tensor>; weights: HostTensors } {
  const folded = precomputeWeights(foldInput(foldNorms(sinkGathers({ outputs }))), weights);
  const merged = precomputeWeights(mergeConvolutions(folded.program), folded.weights);
  return { outputs: merged.program.outputs, weights: merged.weights };
}

/** For the loss terms, before they are differentiated. They keep reading the same variables. */
export function optimizeLosses(losses: Readonly<Record<string, Tensor>>): Record<string, Tensor> {
  // Both forms make a few passes over what they scale, so the smaller of the map and the filter is scaled.
  const hasLargerMap = ({ shape, inputs }: Node<"conv">) => elementCount(shape) > elementCount(inputs[1].shape);
  return sparseHeads(sinkGathers(foldInput(foldNorms({ outputs: losses }, hasLargerMap)))).outputs;
}
