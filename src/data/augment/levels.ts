/** The photometric transforms. In any order they come to one gain, one shift and one noise, applied in one pass. */
import type { Transform } from "../../plan.js";
import { Random } from "../../random.js";
import { logUniform } from "./view.js";

/** Drawing a normal number for each pixel would cost more than all the rest, so noise is read in runs from a table. */
const NOISE_RUN = 1024;
const NOISE_STARTS = 1 << 16;
let noiseTable: Float32Array | undefined;

function makeNoiseTable(): Float32Array {
  const random = new Random(0, "noise table");
  return new Float32Array(NOISE_STARTS + NOISE_RUN).map(() => random.normal());
}

function meanOf(levels: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < levels.length; at++) sum += levels[at]!;
  return sum / levels.length;
}

/** level ← level · gain + shift + deviation · (a normal number), clamped to 0..1. */
export function remapLevels(
  levels: Float32Array,
  gain: number,
  shift: number,
  deviation: number,
  random: Random,
): void {
  const noise = (noiseTable ??= makeNoiseTable());
  for (let start = 0; start < levels.length; start += NOISE_RUN) {
    const end = Math.min(levels.length, start + NOISE_RUN);
    for (let at = start, from = random.below(NOISE_STARTS); at < end; at++, from++) {
      const level = levels[at]! * gain + shift + deviation * noise[from]!;
      levels[at] = level < 0 ? 0 : level > 1 ? 1 : level;
    }
  }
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
    if (transform.kind === "brightness") shift += random.between(-transform.shift, transform.shift);
    if (transform.kind === "noise") deviation = Math.hypot(deviation, random.between(0, transform.std));
  }
  if (gain !== 1 || shift !== 0 || deviation !== 0) remapLevels(levels, gain, shift, deviation, random);
}
