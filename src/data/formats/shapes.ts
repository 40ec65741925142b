/** The shapes that labelling tools draw, as upright boxes. Angles are in degrees, clockwise on the screen. */
import { centreOf, type Box, type Point } from "../../vision/box.js";

export const fromCorners = ([x1, y1, x2, y2]: readonly number[]): Box => [x1!, y1!, x2!, y2!];

export function fromCornerAndSize([x, y, width, height]: readonly number[]): Box {
  return [x!, y!, x! + width!, y! + height!];
}

export function fromCentreAndSize([x, y, width, height]: readonly number[]): Box {
  return [x! - width! / 2, y! - height! / 2, x! + width! / 2, y! + height! / 2];
}

/** The box around points that are given as x, y, x, y and so on. */
export function boxAround(points: readonly number[]): Box {
  const bound = (axis: number, pick: typeof Math.min) =>
    points.filter((_, index) => index % 2 === axis).reduce((a, b) => pick(a, b));
  return [bound(0, Math.min), bound(1, Math.min), bound(0, Math.max), bound(1, Math.max)];
}

const cosAndSin = (degrees: number): Point => [
  Math.cos((degrees * Math.PI) / 180),
  Math.sin((degrees * Math.PI) / 180),
];

/** The box around a rectangle that is turned about `pivot`. One with no area stays so, to be reported. */
export function turned(box: Box, degrees: number, [x, y]: Point = centreOf(box)): Box {
  if (degrees === 0 || box[2] <= box[0] || box[3] <= box[1]) return box;
  const [cos, sin] = cosAndSin(degrees);
  const turn = (across: number, down: number) => [x + across * cos - down * sin, y + across * sin + down * cos];
  return boxAround([box[0], box[2]].flatMap((side) => [turn(side - x, box[1] - y), turn(side - x, box[3] - y)]).flat());
}

export function aroundEllipse([x, y, across, down]: readonly number[], degrees: number): Box {
  const [cos, sin] = cosAndSin(degrees);
  const [wide, tall] = [Math.hypot(across! * cos, down! * sin), Math.hypot(across! * sin, down! * cos)];
  return fromCentreAndSize([x!, y!, 2 * wide, 2 * tall]);
}
