/** Changes to grey levels, which run from 0 to 1. */
import { Random } from "../base/random.js";

/** Drawing a normal number for each pixel would cost more than all the rest, so noise is read in runs from a table. */
const NOISE_RUN = 1024;

const NOISE_STARTS = 1 << 16;
let noiseTable: Float32Array | undefined;

function makeNoiseTable(): Float32Array {
  const random = new Random(0, "noise table");
  return new Float32Array(NOISE_STARTS + NOISE_RUN).map(() => random.normal());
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
