/** Box sizes in pixels, from a data set or from a table. */
import { dirname } from "node:path";
import { messageOf, UserError } from "../../base/errors.js";
import { sumOf } from "../../base/lists.js";
import { isFile } from "../../system/files.js";
import { readText } from "../../system/text.js";
import { clipBox, sizeOf } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import { targetsOf } from "../dataset.js";
import { toNumber } from "../formats/syntax.js";
import { CORNER_COLUMNS, findTable, SIDE_COLUMNS } from "../formats/table.js";
import { announce, openSplit } from "../open.js";
import { Findings, refuseErrors } from "../problems.js";

const ROW_HINT = "Mend or remove those rows.";
/** No image is wider, so a larger number is some other quantity. */
const LONGEST_SIDE = 1e6;

/** Corners come first, because the tables that have both mean the image by `width` and `height`. */
function layoutsIn(names: readonly string[]): string[][] {
  const present = (layouts: string[][]) => layouts.filter((layout) => layout.every((name) => names.includes(name)));
  return present(CORNER_COLUMNS).length > 0 ? present(CORNER_COLUMNS) : present(SIDE_COLUMNS);
}

async function readTable(path: string) {
  const table = await readText(path)
    .then((text) => findTable(text, (names) => layoutsIn(names).length > 0))
    .catch((error: unknown) => {
      throw new UserError(`cannot read ${path} as CSV: ${messageOf(error)}`);
    });
  if (table) return table;
  throw new UserError(
    `${path} has no header that names the boxes' columns`,
    `start it with one of these lines: ${[...SIDE_COLUMNS, ...CORNER_COLUMNS].map(String).join("   ")}`,
  );
}

/** A last row that adds up the others, though nothing says so. Two boxes may do that by chance. */
function withoutTotals(sizes: Size[]): Size[] {
  const [others, last] = [sizes.slice(0, -1), sizes.at(-1)];
  const isSum = (side: keyof Size) => Math.abs(sumOf(others, (size) => size[side]) - last![side]) < 0.01;
  return others.length > 2 && isSum("width") && isSum("height") ? others : sizes;
}

async function tableSizes(path: string): Promise<Size[]> {
  const { names, rows } = await readTable(path);
  const layouts = layoutsIn(names);
  const candidates = names.filter((name) => layouts.flat().includes(name));
  if (candidates.length > layouts[0]!.length) {
    throw new UserError(
      `${path} has more than one set of columns that could be the boxes': ${candidates.join(", ")}`,
      "rename or remove the others",
    );
  }

  const problems = new Findings(dirname(path));
  const sizes = rows.flatMap(({ line, text, fault, cell }) => {
    const values = layouts[0]!.map((name) => toNumber(cell(name)));
    const [a = NaN, b = NaN, right, bottom = NaN] = values;
    const [width, height] = right === undefined ? [a, b] : [right - a, bottom - b];
    const refuse = (kind: string) => problems.error(kind, { file: path, line }, text.slice(0, 80), ROW_HINT);
    if (fault) refuse(fault);
    else if (values.some(Number.isNaN)) refuse("a cell that is empty, or is not a plain number such as 12 or 12.5");
    else if (!(width > 0 && height > 0)) refuse("a box with no area");
    else if (Math.max(width, height) > LONGEST_SIDE) refuse(`a side of more than ${LONGEST_SIDE} pixels`);
    else return { width, height };
    return [];
  });
  refuseErrors({ path, problems: problems.list() });
  if (sizes.length > 0 && sizes.every(({ width, height }) => width <= 1 && height <= 1)) {
    throw new UserError(
      `no box in ${path} is larger than a pixel, so its sizes seem to be shares of the image`,
      "multiply them by the images' width and height",
    );
  }
  return withoutTotals(sizes);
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
  const sizes = await (isTable ? tableSizes(path) : dataSetSizes(path, split, log));
  if (sizes.length === 0) throw new UserError(`${path} has no boxes`);
  return sizes;
}
