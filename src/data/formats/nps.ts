/**
 * Text files with a row a frame, which holds all its boxes.
 * NPS-Drones, as its authors write it: `time_layer: 1 detections: (y1, x1, y2, x2), ...`, with frames from 1.
 * As the Dogfight paper does: `frame, count, x1, y1, x2, y2, ...`, with frames from 0.
 * Drone-vs-Bird: `frame count x y width height class ...`, with frames from 0.
 */
import { counted } from "../../base/lists.js";
import type { Box } from "../../vision/box.js";
import { mostly, rowFormat } from "./clip-rows.js";
import type { FrameLabel } from "./footage.js";
import { liesAsMot } from "./mot.js";
import type { Reading } from "./reading.js";
import { fromCornerAndSize, fromCorners } from "./shapes.js";
import { fieldsOf, numbersOf, toNumber, type Row } from "./syntax.js";

const AUTHORS_ROW = /^time_layer:\s*(\S+)\s+detections:(.*)$/is;
const isAuthors = (text: string) => /^time_layer/i.test(text);

/** Each box's fields, if the row has as many as its count says. */
function boxesIn([, count, ...rest]: readonly string[], fieldsABox: number): string[][] | undefined {
  const length = toNumber(count);
  if (!Number.isInteger(length) || rest.length !== fieldsABox * length) return undefined;
  return Array.from({ length }, (_, index) => rest.slice(fieldsABox * index, fieldsABox * (index + 1)));
}

function readRow({ at }: Row, fields: string[], fieldsABox: number, toBox: (sides: number[]) => Box, reading: Reading) {
  const found = boxesIn(fields, fieldsABox);
  if (!found) {
    const message = `expected a frame, a count and ${fieldsABox} fields a box, but the row has ${counted(fields.length, "field")}`;
    return reading.problems.error("malformed label", at, message) ?? [];
  }
  const boxes = found.flatMap((own) => {
    const sides = numbersOf(own.slice(0, 4), at, reading);
    return sides ? { at, box: toBox(sides), category: reading.category(own[4]) } : [];
  });
  return (numbersOf([fields[0]], at, reading) ?? []).map((frame): FrameLabel => ({ at, frame, boxes }));
}

function readAuthorsRow(row: Row, reading: Reading): FrameLabel[] {
  const [, frame, detections] = AUTHORS_ROW.exec(row.text) ?? [];
  const sides = detections?.split(/[\s(),]+/).filter(Boolean);
  if (sides && sides.length % 4 === 0) {
    const yFirst = ([y1, x1, y2, x2]: number[]): Box => [x1!, y1!, x2!, y2!];
    return readRow(row, [frame!, `${sides.length / 4}`, ...sides], 4, yFirst, reading);
  }
  const message = "expected time_layer: N detections: (y1, x1, y2, x2), ...";
  return reading.problems.error("malformed label", row.at, message) ?? [];
}

export const nps = rowFormat({
  name: "NPS-Drones",
  key: "nps",
  fits(rows, file, reading) {
    const areCorners = (box: string[]) => [0, 1].every((side) => toNumber(box[side]) < toNumber(box[side + 2]));
    const isRow = (text: string) => boxesIn(fieldsOf(text), 4)?.every(areCorners) ?? false;
    const hasBoxes = rows.some((text) => isRow(text) && fieldsOf(text).length > 2);
    const isEmpty = rows.every((text) => isRow(text) && fieldsOf(text).length === 2);
    return rows.some(isAuthors) || (!liesAsMot(file, reading) && (hasBoxes || isEmpty) && mostly(rows, isRow));
  },
  readRows(rows, _clip, reading) {
    reading.category();
    if (rows.some(({ text }) => isAuthors(text))) {
      return { labels: rows.flatMap((row) => readAuthorsRow(row, reading)), first: 1 };
    }
    return { labels: rows.flatMap((row) => readRow(row, fieldsOf(row.text), 4, fromCorners, reading)) };
  },
});

export const droneVsBird = rowFormat({
  name: "Drone-vs-Bird",
  key: "drone-vs-bird",
  fits: (rows) => mostly(rows, (text) => boxesIn(fieldsOf(text), 5)?.every((box) => /^\p{L}/u.test(box[4]!)) ?? false),
  readRows: (rows, _clip, reading) => ({
    labels: rows.flatMap((row) => readRow(row, fieldsOf(row.text), 5, fromCornerAndSize, reading)),
    first: 0,
  }),
});
