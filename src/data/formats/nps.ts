/**
 * NPS-Drones: a text file a video, with a row a frame, in either published form.
 * The authors': `time_layer: 1 detections: (y1, x1, y2, x2), ...`, with frames from 1.
 * The Dogfight paper's: `frame, count, x1, y1, x2, y2, ...`, with frames from 0.
 */
import { counted } from "../../base/lists.js";
import { stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { entriesOf, footageFinder, onlyVideoBeside, openFootage, type FrameLabel } from "./footage.js";
import { DRONE, type Entry, type Format, type Reading } from "./reading.js";
import { fromCorners, linesOf, numbersOf, readCsv } from "./syntax.js";

const AUTHORS_ROW = /^time_layer:\s*(\S+)\s+detections:(.*)$/is;
const SIGNATURE =
  /^[ \t"]*(time_layer:|\d+(\.\d*e\+?\d+|\.0*)?[ "]*[,;\t][ "]*[1-9]\d*(\.\d*e\+?\d+|\.0*)?([ "]*[,;\t][ "]*-?[\d.e+]+){4})/im;

function labelOf(at: Place, frame: number, corners: readonly number[], order: readonly number[]): FrameLabel {
  const boxes = Array.from({ length: corners.length / 4 }, (_, index) => ({
    at,
    box: fromCorners(order.map((side) => corners[4 * index + side]!)),
    category: DRONE,
  }));
  return { at, frame, boxes };
}

function readAuthorsRow(text: string, at: Place, reading: Reading): FrameLabel | undefined {
  const [, frame, detections] = AUTHORS_ROW.exec(text) ?? [];
  const fields = detections?.split(/[\s(),]+/).filter(Boolean);
  if (!fields || fields.length % 4 !== 0) {
    return reading.problems.error("malformed label", at, "expected time_layer: N detections: (y1, x1, y2, x2), ...");
  }
  const numbers = numbersOf([frame, ...fields], at, reading);
  return numbers && labelOf(at, numbers[0]! - 1, numbers.slice(1), [1, 0, 3, 2]);
}

function readDogfightRow(fields: readonly string[], at: Place, reading: Reading): FrameLabel | undefined {
  const numbers = numbersOf(fields.slice(0, fields.findLastIndex(Boolean) + 1), at, reading);
  if (!numbers) return undefined;
  const [frame, count, ...corners] = numbers;
  if (Number.isInteger(count) && corners.length === 4 * count!) return labelOf(at, frame!, corners, [0, 1, 2, 3]);
  const message = `expected a frame, a count and 4 numbers a box, but the row has ${counted(numbers.length, "field")}`;
  return reading.problems.error("malformed label", at, message);
}

export const nps: Format = {
  name: "NPS-Drones",
  ending: /\.txt$/i,
  signature: SIGNATURE,
  async read(files, reading) {
    const findFootage = footageFinder(reading);
    const entries: Entry[][] = [];
    for (const file of files) {
      const at = reading.placeOf(file);
      const text = await reading.text(at);
      if (text === undefined) continue;
      const path = findFootage(file, stemOf(file)) ?? onlyVideoBeside(file, reading);
      if (!path && !SIGNATURE.test(text)) continue;
      if (text.trim() === "") reading.labelFiles.empty++;
      const labels = /time_layer/i.test(text)
        ? linesOf(text).map((row) => readAuthorsRow(row.text, { ...at, line: row.line }, reading))
        : ((await readCsv(at, reading)) ?? []).map((row) => readDogfightRow(row.fields, row.at, reading));
      const footage = await openFootage(path, stemOf(file), at, reading);
      if (footage)
        entries.push(
          entriesOf(
            footage,
            labels.flatMap((label) => label ?? []),
            at,
            reading,
          ),
        );
    }
    return [{ source: reading.root, categories: [DRONE], entries: entries.flat() }];
  },
};
