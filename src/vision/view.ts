/**
 * How a training window looks at its frame: one affine map, which pixels and boxes both follow.
 * Coordinates are continuous, with pixel i spanning i to i + 1.
 */
import { centreOf, type Box, type Point } from "./box.js";
import type { Size } from "./size.js";

/** [a, b, c, d] takes (x, y) to (ax + by, cx + dy). */
export type Matrix = readonly [number, number, number, number];

export interface View {
  /** From frame to window: zoom, rotation and mirroring. */
  readonly matrix: Matrix;
  /** The point of the frame that is in the middle of the window. */
  readonly centre: Point;
  readonly size: Size;
}

export const IDENTITY: Matrix = [1, 0, 0, 1];

export function isIdentity(matrix: Matrix): boolean {
  return matrix.every((value, index) => value === IDENTITY[index]);
}

export function apply([a, b, c, d]: Matrix, [x, y]: Point): Point {
  return [a * x + b * y, c * x + d * y];
}

export function invert([a, b, c, d]: Matrix): Matrix {
  const determinant = a * d - b * c;
  return [d / determinant, -b / determinant, -c / determinant, a / determinant];
}

export function compose([a, b, c, d]: Matrix, [e, f, g, h]: Matrix): Matrix {
  return [e * a + f * c, e * b + f * d, g * a + h * c, g * b + h * d];
}

/** Half the width and height of a mapped box. It bounds the inscribed ellipse, since the corners would make it grow. */
export function mappedRadii([a, b, c, d]: Matrix, [x1, y1, x2, y2]: Box): Point {
  const [across, down] = [(x2 - x1) / 2, (y2 - y1) / 2];
  return [Math.hypot(a * across, b * down), Math.hypot(c * across, d * down)];
}

/** A box of the frame, in the window's pixels. */
export function mapBox({ matrix, centre, size }: View, box: Box): Box {
  const middle = centreOf(box);
  const [across, down] = apply(matrix, [middle[0] - centre[0], middle[1] - centre[1]]);
  const [x, y] = [across + size.width / 2, down + size.height / 2];
  const [halfWidth, halfHeight] = mappedRadii(matrix, box);
  return [x - halfWidth, y - halfHeight, x + halfWidth, y + halfHeight];
}
