/** The order of the passes that make a graph faster. None changes a result by more than rounding. */
import type { HostTensors, Tensor } from "../ir/index.js";
import { foldInput } from "./fold-input.js";
import { foldNorms } from "./fold-norms.js";
import { mergeConvolutions } from "./merge-convolutions.js";
import { precomputeWeights } from "./precompute-weights.js";

/** Afterwards each convolution's filter and bias is a variable. Some have new names, and all are in the new weights. */
export function optimizeDeployment(
  outputs: Readonly<Record<string, Tensor>>,
  weights: HostTensors,
): { outputs: Record<string, Tensor>; weights: HostTensors } {
  const folded = precomputeWeights(foldInput(foldNorms({ outputs })), weights);
  const merged = precomputeWeights(mergeConvolutions(folded.program), folded.weights);
  return { outputs: merged.program.outputs, weights: merged.weights };
}
