/** The photometric transforms. In any order they come to one gain, one shift and one noise, applied in one pass. */
import { logUniform, type Random } from "../../base/random.js";
import type { Transform } from "../../language/plan.js";
import { remapLevels } from "../../vision/levels.js";

function meanOf(levels: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < levels.length; at++) sum += levels[at]!;
  return sum / levels.length;
}

export function adjustLevels(levels: Float32Array, transforms: readonly Transform[], random: Random): void {
  let [gain, shift, deviation] = [1, 0, 0];
  const stretch = (factor: number, about: number) => {
    gain *= factor;
    shift = (shift - about) * factor + about;
    deviation *= factor;
  };
  for (const transform of transforms) {
    if (transform.kind === "gray_gain") stretch(logUniform(transform, random), 0);
    if (transform.kind === "contrast") stretch(logUniform(transform, random), meanOf(levels) * gain + shift);
    if (transform.kind === "invert" && random.chance(transform.share)) stretch(-1, 0.5);
    if (transform.kind === "brightness") shift += random.between(-transform.shift, transform.shift);
    if (transform.kind === "noise") deviation = Math.hypot(deviation, random.between(0, transform.std));
  }
  if (gain !== 1 || shift !== 0 || deviation !== 0) remapLevels(levels, gain, shift, deviation, random);
}
