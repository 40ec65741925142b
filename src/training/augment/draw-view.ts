/** The random part of a window's view. */
import { logUniform, type Random } from "../../base/random.js";
import type { Transform } from "../../language/plan.js";
import { compose, IDENTITY, type Matrix } from "../../vision/view.js";

function drawStep(transform: Transform, random: Random): Matrix {
  switch (transform.kind) {
    case "rescale": {
      if (transform.share !== undefined && !random.chance(transform.share)) return IDENTITY;
      const zoom = logUniform(transform, random);
      return [zoom, 0, 0, zoom];
    }
    case "rotate": {
      const angle = (random.between(-1, 1) * transform.degrees * Math.PI) / 180;
      return [Math.cos(angle), -Math.sin(angle), Math.sin(angle), Math.cos(angle)];
    }
    case "flip":
      if (random.chance(0.5)) return IDENTITY;
      return transform.axis === "horizontal" ? [-1, 0, 0, 1] : [1, 0, 0, -1];
    default:
      return IDENTITY;
  }
}

export function drawMatrix(transforms: readonly Transform[], random: Random): Matrix {
  return transforms.map((transform) => drawStep(transform, random)).reduce(compose, IDENTITY);
}
