/** A thermal picture while it is drawn: levels from 0 (cold) to 1 (hot), row by row. */
import type { Random } from "../../base/random.js";
import { remapLevels } from "../../vision/levels.js";
import type { Size } from "../../vision/size.js";

export interface Canvas extends Size {
  readonly levels: Float32Array;
}

/** One pass of a three-tap filter along each row, written out transposed, so that two passes blur both ways. */
function blurAndTranspose({ width, height, levels }: Canvas, spread: number): Canvas {
  const blurred = new Float32Array(levels.length);
  for (let y = 0; y < height; y++) {
    for (let x = 0, at = y * width; x < width; x++, at++) {
      const neighbours = levels[x > 0 ? at - 1 : at]! + levels[x < width - 1 ? at + 1 : at]!;
      blurred[x * height + y] = levels[at]! * (1 - 2 * spread) + neighbours * spread;
    }
  }
  return { width: height, height: width, levels: blurred };
}

/** What a small uncooled camera makes of a scene: blur, its own gain, noise, and a fixed offset in each column. */
export function photograph(scene: Canvas, random: Random): Uint8ClampedArray {
  const spread = random.between(0.1, 0.33);
  const { width, levels } = blurAndTranspose(blurAndTranspose(scene, spread), spread);
  remapLevels(levels, random.between(0.8, 1.2), random.between(-0.05, 0.08), random.between(0.003, 0.02), random);

  const striping = random.between(0, 0.006);
  const columns = Float32Array.from({ length: width }, () => striping * random.normal());
  const bytes = new Uint8ClampedArray(levels.length);
  for (let start = 0; start < levels.length; start += width) {
    for (let x = 0; x < width; x++) bytes[start + x] = 255 * (levels[start + x]! + columns[x]!);
  }
  return bytes;
}
