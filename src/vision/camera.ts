/** How the picture moves when the camera does. Coordinates are continuous, with pixel i spanning i to i + 1. */
import type { Point } from "./box.js";
import { apply, compose, IDENTITY, invert, type Matrix } from "./view.js";

/** Takes a point of one frame to where the same spot of the scene is in another: first `matrix`, then `shift`. */
export interface CameraMotion {
  readonly matrix: Matrix;
  readonly shift: Point;
}

export const NO_MOTION: CameraMotion = { matrix: IDENTITY, shift: [0, 0] };

export function movePoint({ matrix, shift }: CameraMotion, point: Point): Point {
  const [x, y] = apply(matrix, point);
  return [x + shift[0], y + shift[1]];
}

export function chainMotions(first: CameraMotion, second: CameraMotion): CameraMotion {
  return { matrix: compose(first.matrix, second.matrix), shift: movePoint(second, first.shift) };
}

export function reverseMotion({ matrix, shift }: CameraMotion): CameraMotion {
  const inverse = invert(matrix);
  return { matrix: inverse, shift: apply(inverse, [-shift[0], -shift[1]]) };
}
