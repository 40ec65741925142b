import { logUniform, type Random } from "../../base/random.js";
import type { Box } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import { photograph } from "./canvas.js";
import { bird, boundsOf, paint, pose, quadcopter } from "./flyers.js";
import { drawLandscape, type Texture } from "./landscape.js";

/** Lengths are of the longer side, in pixels. A frame draws its count from `counts`. */
const DRONES = { shape: quadcopter, low: 6, high: 40, counts: [0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3] };
const BIRDS = { shape: bird, low: 4, high: 24, counts: [0, 0, 0, 1, 1, 2, 4] };
/** Pixels kept clear between flyers, so that none hides another. */
const GAP = 3;

const areApart = (a: Box, b: Box) => Math.max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]) > GAP;

/** One synthetic grey frame, and the tight box of each drone and bird in it. */
export function drawScene(size: Size, texture: Texture, random: Random) {
  const canvas = drawLandscape(size, texture, random);
  const taken: Box[] = [];
  const release = (kind: typeof DRONES) => {
    const first = taken.length;
    for (let left = kind.counts[random.below(kind.counts.length)]!; left > 0; left--) {
      const figure = pose(kind.shape(random), logUniform(kind, random), canvas, random);
      const box = boundsOf(figure);
      if (!taken.every((other) => areApart(box, other))) continue;
      paint(canvas, figure, random.between(0.2, 0.55));
      taken.push(box);
    }
    return taken.slice(first);
  };
  const drones = release(DRONES);
  const birds = release(BIRDS);
  return { pixels: photograph(canvas, random), drones, birds };
}
