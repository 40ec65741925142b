/** Boxes on the host. */
import { clamp } from "../base/lists.js";
import type { Size } from "./size.js";

/** x1, y1, x2, y2 in the image's pixels, with pixel i spanning i to i + 1. */
export type Box = readonly [number, number, number, number];
export type Point = readonly [number, number];

export const sizeOf = (box: Box): Size => ({ width: box[2] - box[0], height: box[3] - box[1] });
export const areaOf = (box: Box) => (box[2] - box[0]) * (box[3] - box[1]);
export const centreOf = (box: Box): Point => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];

export function isCentredIn(box: Box, [x1, y1, x2, y2]: Box): boolean {
  const [x, y] = centreOf(box);
  return x >= x1 && x <= x2 && y >= y1 && y <= y2;
}

export function clipTo([x1, y1, x2, y2]: Box, [left, top, right, bottom]: Box): Box {
  return [clamp(x1, left, right), clamp(y1, top, bottom), clamp(x2, left, right), clamp(y2, top, bottom)];
}

export const clipBox = (box: Box, { width, height }: Size) => clipTo(box, [0, 0, width, height]);

export function sharedArea(a: Box, b: Box): number {
  const width = Math.min(a[2], b[2]) - Math.max(a[0], b[0]);
  const height = Math.min(a[3], b[3]) - Math.max(a[1], b[1]);
  return width > 0 && height > 0 ? width * height : 0;
}

/** Intersection over union. `area` is for those who must round as another tool does. */
export function iouOf(a: Box, b: Box, area = areaOf): number {
  const shared = sharedArea(a, b);
  return shared && shared / (area(a) + area(b) - shared);
}

/** The side of a square of the same area. */
export const sideOf = (box: Box) => Math.sqrt(areaOf(box));
