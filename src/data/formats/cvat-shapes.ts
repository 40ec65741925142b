/** CVAT's shapes as upright boxes. */
import type { Box } from "../../vision/box.js";
import type { Reading } from "./reading.js";
import { boxAround, fromCornerAndSize, fromCorners, numbersOf, toNumber, type Tag } from "./syntax.js";

const ATTRIBUTES = new Map([
  ["box", ["xtl", "ytl", "xbr", "ybr"]],
  ["ellipse", ["cx", "cy", "rx", "ry"]],
  ["mask", ["left", "top", "width", "height"]],
]);

/** The box around a rectangle or an ellipse that is turned about its middle. */
function turned([x1, y1, x2, y2]: Box, degrees: number, reach: (a: number, b: number) => number): Box {
  const [cos, sin] = [Math.abs(Math.cos((degrees * Math.PI) / 180)), Math.abs(Math.sin((degrees * Math.PI) / 180))];
  const [x, y, across, down] = [(x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2];
  const [wide, tall] = [reach(across * cos, down * sin), reach(across * sin, down * cos)];
  return [x - wide, y - tall, x + wide, y + tall];
}

export function boxOfShape(shape: Tag, reading: Reading): Box | undefined {
  const { name, at } = shape;
  const fields =
    name === "polygon"
      ? (shape.attribute("points") ?? "").split(/[,;]/)
      : ATTRIBUTES.get(name)?.map((key) => shape.attribute(key));
  if (!fields) return reading.problems.error("shape with no box", at, `<${name}> has no area that a box could cover`);
  const numbers = numbersOf(fields, at, reading);
  if (!numbers) return undefined;
  if (name === "mask") return fromCornerAndSize(numbers);
  if (name === "polygon") {
    if (numbers.length >= 6 && numbers.length % 2 === 0) return boxAround(numbers);
    return reading.problems.error("malformed label", at, "a polygon needs at least three points");
  }
  const degrees = toNumber(shape.attribute("rotation")) || 0;
  if (name === "box") return degrees ? turned(fromCorners(numbers), degrees, (a, b) => a + b) : fromCorners(numbers);
  const [x, y, across, down] = fromCorners(numbers);
  return turned([x - across, y - down, x + across, y + down], degrees, Math.hypot);
}

export function between(from: Box, to: Box, share: number): Box {
  return fromCorners(from.map((value, side) => value + (to[side]! - value) * share));
}
