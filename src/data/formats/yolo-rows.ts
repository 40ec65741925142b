/** The numbers after a YOLO row's class: a box's centre and size, or a polygon or a turned box's corners, in fractions. */
import { counted } from "../../base/lists.js";
import type { Place } from "../problems.js";
import type { Reading } from "./reading.js";
import { boxAround, fromCentreAndSize } from "./shapes.js";

/** A box may be a little over the edge, but no fraction is this large. */
export const LARGEST_FRACTION = 1.5;
const OVERHANG = 0.05;

const fitsAsBox = (values: readonly number[]) =>
  fromCentreAndSize(values).every((side) => side >= -OVERHANG && side <= 1 + OVERHANG);

/**
 * Rows that lost their line breaks. The next class is a field of its own (`stride` 5) or the height's last digit (4).
 * As a polygon they zigzag, unlike any outline: the sizes lie nearer to each other than to their centres.
 */
function areJoinedRows(values: readonly number[], stride: number): boolean {
  const count = (values.length - 4) / stride + 1;
  if (!Number.isInteger(count) || count < 2) return false;
  const rows = Array.from({ length: count }, (_, row) => values.slice(row * stride, row * stride + 4));
  const fromSize = (row: number[], x: number, y: number) => Math.hypot(row[2]! - x, row[3]! - y);
  return rows.every((row, index) => {
    const next = rows[(index + 1) % count]!;
    return fitsAsBox(row) && fromSize(row, next[2]!, next[3]!) < fromSize(row, row[0]!, row[1]!);
  });
}

/** The diagonals of a turned box have one middle, whatever the image's shape. */
const isTurnedBox = (values: readonly number[]) =>
  values.length === 8 &&
  [0, 1].every((axis) => Math.abs(values[axis]! + values[axis + 4]! - values[axis + 2]! - values[axis + 6]!) < 1e-3);

/** What a row of more than a box holds, when that is no polygon. */
function faultOf(values: readonly number[]): string | undefined {
  if (values.length === 5) return "a sixth could be a detector's score or an angle; give a turned box's corners";
  if (values.length === 6 && values.slice(4).some(Number.isInteger) && fitsAsBox(values)) {
    return "the last two look like a score and a track's id, as in a tracker's output";
  }
  const isJoined = !isTurnedBox(values) && [4, 5].some((stride) => areJoinedRows(values, stride));
  return isJoined ? "they look like several rows with no line break between" : undefined;
}

export function boxOfRow(values: readonly number[], at: Place, keyPoints: boolean, { problems }: Reading) {
  const isBox = values.length === 4 || (keyPoints && values.length > 4);
  const fault = isBox ? undefined : faultOf(values);
  if (!isBox && (fault || values.length < 6 || values.length % 2 === 1)) {
    const message = `expected a class and 4 numbers, or a polygon, but the row has ${counted(values.length + 1, "field")}`;
    return problems.error("malformed label", at, fault ? `${message}; ${fault}` : message);
  }
  const large = (isBox ? values.slice(0, 4) : values).find((value) => value > LARGEST_FRACTION);
  if (large !== undefined) {
    const hint = "YOLO labels run from 0 to 1: divide by the image's width and height.";
    return problems.error("pixels where fractions belong", at, `${large} is not between 0 and 1`, hint);
  }
  return isBox ? fromCentreAndSize(values) : boxAround(values);
}
