/** Box sizes in pixels, from a data set or from a table. */
import { readFile } from "node:fs/promises";
import { parse, type Info } from "csv-parse/sync";
import { messageOf, UserError } from "../../base/errors.js";
import { isFile } from "../../system/files.js";
import { clipBox, sizeOf } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import { targetsOf } from "../dataset.js";
import { announce, openSplit } from "../open.js";

const FAULTS_SHOWN = 5;
const DELIMITERS = [",", ";", "\t"];
/** No image is wider, so a larger number is some other quantity. */
const LONGEST_SIDE = 1e6;

/**
 * Sets of column names: two corners, or else width and height. Corners come first, because the
 * tables that have both mean the image by `width` and `height`.
 */
const CORNER_COLUMNS = [
  ["xmin", "ymin", "xmax", "ymax"],
  ["x1", "y1", "x2", "y2"],
];
const SIDE_COLUMNS = [
  ["w", "h"],
  ["width", "height"],
];

interface Row {
  readonly record: string[];
  readonly info: Info;
}

const plainName = (heading: string) => heading.toLowerCase().replace(/[\s_]/g, "");

function layoutsIn({ record }: Row): string[][] {
  const names = record.map(plainName);
  const present = (layouts: string[][]) => layouts.filter((layout) => layout.every((name) => names.includes(name)));
  return present(CORNER_COLUMNS).length > 0 ? present(CORNER_COLUMNS) : present(SIDE_COLUMNS);
}

/** The header is the first row that names a box's columns, under any delimiter. */
function findTable(bytes: Buffer, path: string): { header: Row; rows: Row[]; delimiter: string } {
  const faults: string[] = [];
  for (const delimiter of DELIMITERS) {
    let rows: Row[] = [];
    try {
      rows = parse(bytes, {
        delimiter,
        record_delimiter: ["\r\n", "\n", "\r"],
        bom: true,
        info: true,
        trim: true,
        relax_column_count: true,
        skip_records_with_empty_values: true,
      }) as unknown as Row[];
    } catch (error) {
      faults.push(messageOf(error));
    }
    const start = rows.findIndex((row) => layoutsIn(row).length > 0);
    if (start >= 0) return { header: rows[start]!, rows: rows.slice(start + 1), delimiter };
  }
  if (faults.length > 0) throw new UserError(`cannot read ${path} as CSV: ${faults[0]}`);
  throw new UserError(
    `${path} has no header that names the boxes' columns`,
    `start it with one of these lines: ${[...SIDE_COLUMNS, ...CORNER_COLUMNS].map(String).join("   ")}`,
  );
}

/** A decimal comma is read as one, unless it could mark thousands. */
function numberIn(cell: string): number {
  const isNumber = /^[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(cell) && !/^[+-]?[1-9]\d{0,2},\d{3}$/.test(cell);
  return isNumber ? Number(cell.replace(",", ".")) : NaN;
}

function tableSizes(bytes: Buffer, path: string): Size[] {
  const { header, rows, delimiter } = findTable(bytes, path);
  const [names, layouts] = [header.record.map(plainName), layoutsIn(header)];
  const candidates = names.filter((name) => layouts.flat().includes(name));
  if (candidates.length > layouts[0]!.length) {
    throw new UserError(
      `${path} has more than one set of columns that could be the boxes': ${candidates.join(", ")}`,
      "rename or remove the others",
    );
  }

  const faults: string[] = [];
  const sizes = rows.flatMap(({ record, info }) => {
    const values = layouts[0]!.map((name) => numberIn(record[names.indexOf(name)]?.trim() ?? ""));
    const [a = NaN, b = NaN, right, bottom = NaN] = values;
    const [width, height] = right === undefined ? [a, b] : [right - a, bottom - b];
    const refuse = (fault: string) =>
      faults.push(`  line ${info.lines}, ${record.join(delimiter).slice(0, 80)}: ${fault}`);
    if (record.slice(names.length).some(Boolean)) refuse("more cells than the header has");
    else if (values.some(Number.isNaN)) refuse("a cell that is empty, or is not a plain number such as 12 or 12.5");
    else if (!(width > 0 && height > 0)) refuse("a box with no area");
    else if (Math.max(width, height) > LONGEST_SIDE) refuse(`a side of more than ${LONGEST_SIDE} pixels`);
    else return { width, height };
    return [];
  });
  if (faults.length > 0) {
    const heading = `${path} has rows that are not boxes (${faults.length}):`;
    throw new UserError([heading, ...faults.slice(0, FAULTS_SHOWN)].join("\n"));
  }
  if (sizes.length > 0 && sizes.every(({ width, height }) => width <= 1 && height <= 1)) {
    throw new UserError(
      `no box in ${path} is larger than a pixel, so its sizes seem to be shares of the image`,
      "multiply them by the images' width and height",
    );
  }
  return sizes;
}

/** As training sees them: without crowds, and clipped to the image. */
async function dataSetSizes(path: string, splitName: string, log: (line: string) => void): Promise<Size[]> {
  const split = await openSplit(path, splitName, undefined, { log });
  announce(split, log);
  return split.images.flatMap((image) => targetsOf(image).map(({ box }) => sizeOf(clipBox(box, image))));
}

/** Never empty. A table has no splits. */
export async function readSizes(path: string, split = "train", log: (line: string) => void = () => {}) {
  const isTable = /\.[ct]sv$/i.test(path);
  if (isTable && !(await isFile(path))) throw new UserError(`there is no file at ${path}`);
  const sizes = isTable ? tableSizes(await readFile(path), path) : await dataSetSizes(path, split, log);
  if (sizes.length === 0) throw new UserError(`${path} has no boxes`);
  return sizes;
}
