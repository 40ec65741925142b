/**
 * NPS-Drones: a text file a video, with a row a frame, in either published form.
 * The authors': `time_layer: 1 detections: (y1, x1, y2, x2), ...`, with frames from 1.
 * The Dogfight paper's: `frame, count, x1, y1, x2, y2, ...`, with frames from 0.
 */
import { counted } from "../../base/lists.js";
import { stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { entriesOf, findFootage, onlyVideoBeside, openFootage, type FrameLabel } from "./footage.js";
import { eachFile, type Format, type Reading } from "./reading.js";
import { fieldsOf, fromCorners, numbersOf, readLines } from "./syntax.js";

const AUTHORS_ROW = /^time_layer:\s*(\S+)\s+detections:(.*)$/is;
const SIGNATURE =
  /^[ \t"]*(time_layer:|\d+(\.\d*e\+?\d+|\.0*)?[ "]*[,;\t][ "]*[1-9]\d*(\.\d*e\+?\d+|\.0*)?([ "]*[,;\t][ "]*-?[\d.e+]+){4})/im;

/** Each reader gives a row's frame, from 0, and then its boxes' corners, x first. */
function readAuthorsRow(text: string, at: Place, reading: Reading): number[] | undefined {
  const [, frame, detections] = AUTHORS_ROW.exec(text) ?? [];
  const fields = detections?.split(/[\s(),]+/).filter(Boolean);
  if (!fields || fields.length % 4 !== 0) {
    return reading.problems.error("malformed label", at, "expected time_layer: N detections: (y1, x1, y2, x2), ...");
  }
  const numbers = numbersOf([frame, ...fields.map((_, index) => fields[index ^ 1])], at, reading);
  return numbers?.with(0, numbers[0]! - 1);
}

function readDogfightRow(text: string, at: Place, reading: Reading): number[] | undefined {
  const numbers = numbersOf(fieldsOf(text), at, reading);
  if (!numbers) return undefined;
  if (Number.isInteger(numbers[1]) && numbers.length === 2 + 4 * numbers[1]!) return numbers.toSpliced(1, 1);
  const message = `expected a frame, a count and 4 numbers a box, but the row has ${counted(numbers.length, "field")}`;
  return reading.problems.error("malformed label", at, message);
}

export const nps: Format = {
  name: "NPS-Drones",
  ending: /\.txt$/i,
  signature: SIGNATURE,
  read: eachFile(async (at, reading) => {
    const [rows, name, category] = [await readLines(at, reading), stemOf(at.file), reading.category()];
    const path = findFootage(at.file, name, reading) ?? onlyVideoBeside(at.file, reading);
    if (!path && !rows.some(({ text }) => SIGNATURE.test(text))) return undefined;
    if (rows.length === 0) reading.labelFiles.empty++;
    const readRow = rows.some(({ text }) => /time_layer/i.test(text)) ? readAuthorsRow : readDogfightRow;
    const labels = rows.flatMap(({ at, text }): FrameLabel[] => {
      const [frame, ...corners] = readRow(text, at, reading) ?? [];
      const boxes = Array.from({ length: corners.length / 4 }, (_, index) => fromCorners(corners.slice(4 * index)));
      return frame === undefined ? [] : [{ at, frame, boxes: boxes.map((box) => ({ at, box, category })) }];
    });
    const footage = await openFootage(path, name, at, reading);
    return footage && entriesOf(footage, labels, at, reading);
  }),
};
