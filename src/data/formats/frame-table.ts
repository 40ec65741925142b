/** A CSV file of a video's boxes, in pixels, with a row a box and frames from 0. Its header names the columns. */
import { groupBy } from "../../base/lists.js";
import { folded, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { entriesOf, footageFinder, onlyVideoBeside, openFootage, type FrameLabel } from "./footage.js";
import { Catalogue, DRONE, type Entry, type Format, type Reading } from "./reading.js";
import { fromCornerAndSize, fromCorners, numbersOf, readCsv } from "./syntax.js";

const BOX_COLUMNS = [
  { names: ["x1", "y1", "x2", "y2"], toBox: fromCorners },
  { names: ["xmin", "ymin", "xmax", "ymax"], toBox: fromCorners },
  { names: ["x", "y", "w", "h"], toBox: fromCornerAndSize },
  { names: ["x", "y", "width", "height"], toBox: fromCornerAndSize },
];

const headings = (fields: readonly string[]) => fields.map((field) => folded(field).replace(/[\s_-]/g, ""));

/** The labels, each with the name of its video. */
async function readTable(at: Place, catalogue: Catalogue, reading: Reading) {
  const { problems } = reading;
  const rows = await readCsv(at, reading);
  if (!rows) return [];
  const top = rows.findIndex(({ fields }) => headings(fields).includes("frame"));
  if (top === -1) return problems.warn("file not read", at, "it has no column called frame") ?? [];
  const header = headings(rows[top]!.fields);
  const columns = BOX_COLUMNS.find(({ names }) => names.every((name) => header.includes(name)));
  const used = ["frame", "class", "label", "video", ...(columns?.names ?? [])];
  if (!columns || used.some((name) => header.indexOf(name) !== header.lastIndexOf(name))) {
    const expected = BOX_COLUMNS.map(({ names }) => names.join(", ")).join("; or ");
    return problems.error("malformed label", rows[top]!.at, `expected one column each for frame and ${expected}`) ?? [];
  }

  const width = header.findLastIndex(Boolean) + 1;
  return rows.slice(top + 1).flatMap(({ at, fields }): (FrameLabel & { video?: string })[] => {
    if (fields.slice(width).some(Boolean)) {
      return problems.error("malformed label", at, "it has more fields than the header; decimals take a point") ?? [];
    }
    const cell = (name: string) => fields[header.indexOf(name)] || undefined;
    const sides = columns.names.map(cell);
    const numbers = numbersOf([cell("frame"), ...(sides.some(Boolean) ? sides : [])], at, reading);
    if (!numbers) return [];
    const label = { at, frame: numbers[0]!, video: cell("video") };
    if (numbers.length === 1) return [{ ...label, boxes: [] }];
    const name = cell("class") ?? cell("label");
    if (!name && (header.includes("class") || header.includes("label"))) {
      return problems.error("label with no category", at, "its class is blank") ?? [];
    }
    return [
      {
        ...label,
        boxes: [{ at, box: columns.toBox(numbers.slice(1)), category: catalogue.named(name ?? DRONE.name) }],
      },
    ];
  });
}

export const frameTable: Format = {
  name: "video with CSV",
  ending: /\.[ct]sv$/i,
  signature: /(^|[,;\t])[ "]*frame[ "]*([,;\t]|$)/im,
  async read(files, reading) {
    const [catalogue, findFootage] = [new Catalogue(), footageFinder(reading)];
    const entries: Entry[][] = [];
    for (const file of files) {
      const at = reading.placeOf(file);
      for (const [video, labels] of groupBy(await readTable(at, catalogue, reading), ({ video }) => video)) {
        const name = video ?? stemOf(file);
        const path = findFootage(file, name) ?? (video ? undefined : onlyVideoBeside(file, reading));
        const footage = await openFootage(path, name, labels[0]!.at, reading);
        if (footage) entries.push(entriesOf(footage, labels, at, reading));
      }
    }
    return [{ source: reading.root, categories: catalogue.categories, entries: entries.flat() }];
  },
};
