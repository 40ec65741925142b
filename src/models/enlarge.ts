/** Searches a large frame in one pass, by compiling a run's network for it. Tiles overlap, and take twice as long. */
import { topologicalOrder, type Tensor } from "../graph/ir/index.js";
import type { CompiledDetector, Deployment, DeploymentOptions } from "../language/elaborate/detector.js";
import { SpecError } from "../language/syntax/diagnostics.js";
import type { Size } from "../vision/size.js";

/** It gives as many more boxes as it has more pixels, up to this factor. A frame with more targets is tiled. */
const MOST_GROWTH = 4;
const MOST_KEPT = 10_000;

const poolsOverMap = (node: Tensor) =>
  (node.op === "reduce_sum" || node.op === "reduce_max") &&
  node.shape.length === 4 &&
  node.attrs.axes.some((axis) => axis >= 2);

/** Whether a box depends only on the pixels near it, and so not on the window's size. */
function isLocal({ dense, earlierStages }: Deployment): boolean {
  return earlierStages.length === 0 && !topologicalOrder(Object.values(dense)).some(poolsOverMap);
}

const stridesOf = ({ levels }: Deployment) => levels.map(({ stride }) => stride).join();

/** The deployment that `options` give, at `size`; or nothing, where the window's size bears on every box. */
export function enlarge(detector: CompiledDetector, options: DeploymentOptions, size: Size): Deployment | undefined {
  const usual = detector.deployment(options);
  if (!isLocal(usual)) return undefined;
  const growth = Math.min(MOST_GROWTH, (size.width * size.height) / (usual.size.width * usual.size.height));
  const keep = Math.min(MOST_KEPT, Math.ceil(growth * usual.rule.keep));
  try {
    const larger = detector.deployment({
      ...options,
      size,
      keep,
      candidates: Math.ceil(growth * usual.rule.candidates),
    });
    return stridesOf(larger) === stridesOf(usual) ? larger : undefined;
  } catch (error) {
    // A spec may require its own size, or one that its strides divide.
    if (error instanceof SpecError) return undefined;
    throw error;
  }
}
