/** A CSV file of a video's boxes, in pixels, with a row a box and frames from 0. Its header names the columns. */
import { groupBy } from "../../base/lists.js";
import { stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { entriesOf, findFootage, onlyVideoBeside, openFootage, type FrameLabel } from "./footage.js";
import { eachFile, type Entry, type Format, type Reading } from "./reading.js";
import { fromCornerAndSize, fromCorners, numbersOf, readTable } from "./syntax.js";
import { CORNER_COLUMNS, SIDE_COLUMNS } from "./table.js";

const BOX_COLUMNS = [...CORNER_COLUMNS, ...SIDE_COLUMNS.map((sides) => ["x", "y", ...sides])];

/** The labels, each with the name of its video. */
async function readRows(file: Place, reading: Reading) {
  const { problems } = reading;
  const table = await readTable(file, (names) => names.includes("frame"), reading);
  if (table === null) problems.warn("file not read", file, "it has no column called frame");
  if (!table) return undefined;
  const { names, line, rows } = table;
  const columns = BOX_COLUMNS.find((layout) => layout.every((name) => names.includes(name)));
  const used = ["frame", "class", "label", "video", ...(columns ?? [])];
  if (!columns || used.some((name) => names.indexOf(name) !== names.lastIndexOf(name))) {
    const expected = BOX_COLUMNS.map((layout) => layout.join(", ")).join("; or ");
    return problems.error("malformed label", { ...file, line }, `expected one column each for frame and ${expected}`);
  }

  const toBox = CORNER_COLUMNS.includes(columns) ? fromCorners : fromCornerAndSize;
  return rows.flatMap(({ line, isTooLong, cell }): (FrameLabel & { video?: string })[] => {
    const at = { ...file, line };
    if (isTooLong) {
      return problems.error("malformed label", at, "it has more fields than the header; decimals take a point") ?? [];
    }
    const sides = columns.map(cell);
    const numbers = numbersOf([cell("frame"), ...(sides.some(Boolean) ? sides : [])], at, reading);
    if (!numbers) return [];
    const label = { at, frame: numbers[0]!, video: cell("video") };
    if (numbers.length === 1) return [{ ...label, boxes: [] }];
    const name = cell("class") ?? cell("label");
    if (!name && (names.includes("class") || names.includes("label"))) {
      return problems.error("label with no category", at, "its class is blank") ?? [];
    }
    return [{ ...label, boxes: [{ at, box: toBox(numbers.slice(1)), category: reading.category(name) }] }];
  });
}

export const frameTable: Format = {
  name: "video with CSV",
  ending: /\.[ct]sv$/i,
  signature: /(^|[,;\t])[ "]*frame[ "]*([,;\t]|$)/im,
  read: eachFile(async (at, reading) => {
    const entries: Entry[][] = [];
    for (const [video, labels] of groupBy((await readRows(at, reading)) ?? [], ({ video }) => video)) {
      const name = video ?? stemOf(at.file);
      const path = findFootage(at.file, name, reading) ?? (video ? undefined : onlyVideoBeside(at.file, reading));
      const footage = await openFootage(path, name, labels[0]!.at, reading);
      if (footage) entries.push(entriesOf(footage, labels, at, reading));
    }
    return entries.flat();
  }),
};
