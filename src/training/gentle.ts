/** How a plan changes for weights that are already trained. */
import { classRows } from "../graph/class-rows.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import type { TrainingPlan } from "../language/plan.js";

/** By default a gentle run takes at most so many steps. */
export const GENTLE_STEPS = 500;
const RATE_SHARE = 0.02;
/** Of that lower rate, for the scores of a new class, which have everything to learn. */
const NEW_CLASS_RATE = 100;

function rowRatesOf(detector: CompiledDetector, newClasses: readonly number[]) {
  const rows = newClasses.length > 0 ? [...classRows(detector.deployment().dense.scores)] : [];
  const rateOf = (label: number) => (newClasses.includes(label) ? NEW_CLASS_RATE : 1);
  return Object.fromEntries(rows.map(([name, labels]) => [name, labels.map(rateOf)]));
}

/**
 * Half of the windows are left as they are. With a few frames and every window zoomed, a network learns to tell a
 * target's size from the zoom's blur, and then gives the sharp frames of real footage boxes that are far too small.
 */
export function gently(
  detector: CompiledDetector,
  plan: TrainingPlan,
  newClasses: readonly number[] = [],
): TrainingPlan {
  const { optimizer, augment } = plan;
  return {
    ...plan,
    optimizer: { ...optimizer, rate: RATE_SHARE * optimizer.rate, rowRates: rowRatesOf(detector, newClasses) },
    augment:
      augment.kind === "online" ? { kind: "weighted", transforms: augment.transforms, ratio: 1, balance: [] } : augment,
  };
}
