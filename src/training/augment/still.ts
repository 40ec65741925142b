/** The transform `still`: windows in which nothing moves, so that a detector of motion learns targets by their looks too. */
import type { Random } from "../../base/random.js";
import type { Transform } from "../../language/plan.js";
import type { ScaledFrame } from "../../vision/scaling.js";
import { IDENTITY } from "../../vision/view.js";

/**
 * In pixels. Alignment leaves a trace along edges. Without one, the network could tell these windows from those of
 * a moving camera, and there would still overlook what hovers.
 */
const MOST_MISALIGNED = 0.2;
/** These look just as a still image does. */
const EXACT_SHARE = 0.3;

export function stilled(frame: ScaledFrame, transforms: readonly Transform[], random: Random): ScaledFrame {
  const isStill = transforms.some((transform) => transform.kind === "still" && random.chance(transform.share));
  if (!isStill || !frame.past) return frame;
  const reach = random.chance(EXACT_SHARE) ? 0 : MOST_MISALIGNED;
  const miss = () => random.between(-reach, reach);
  return { ...frame, past: frame.past.map(() => ({ frame, back: { matrix: IDENTITY, shift: [miss(), miss()] } })) };
}
