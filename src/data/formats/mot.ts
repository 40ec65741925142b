/** MOTChallenge: a row a box, of `frame, track, x, y, width, height[, counts, class, ...]`, with frames from 1. */
import { basename, dirname, join } from "node:path";
import { mostly, rowFormat } from "./clip-rows.js";
import type { Reading } from "./reading.js";
import { fromCornerAndSize } from "./shapes.js";
import { fieldsOf, numbersOf, readLines, toNumber } from "./syntax.js";

const [FEWEST_FIELDS, MOST_FIELDS] = [6, 10];

/** `gt/gt.txt`, or any labels of a sequence that has a `seqinfo.ini`. */
export function liesAsMot(file: string, { folders }: Reading): boolean {
  const isDescribed = [".", ".."].some((folder) => folders.find(join(dirname(file), folder, "seqinfo.ini")));
  return isDescribed || /[\\/]gt[\\/]gt\.txt$/i.test(file);
}

export const mot = rowFormat({
  name: "MOT",
  key: "mot",
  fits(texts, file, reading) {
    const rows = texts.map((text) => fieldsOf(text).map(toNumber));
    const isBox = ([frame, track, ...rest]: number[]) =>
      [frame, track].every(Number.isInteger) && rest[2]! > 0 && rest[3]! > 0 && rest.slice(0, 4).some((n) => n > 1);
    // det.txt is a detector's output, in the same form.
    if (/^det\b/i.test(basename(file)) || !mostly(rows, (row) => row.length <= MOST_FIELDS && isBox(row))) return false;
    if (liesAsMot(file, reading)) return true;
    const isNamedAsNps =
      /^(clip|video)_\d/i.test(basename(file)) && rows.every((row) => row.length === 2 + 4 * row[1]!);
    return !isNamedAsNps && rows.every((row) => row[0] !== 0 && row.length === rows[0]!.length);
  },
  async readRows(lines, { at: { file } }, reading) {
    const { problems, folders } = reading;
    const lengths = lines.map(({ text }) => fieldsOf(text).length).sort((a, b) => a - b);
    const length = Math.max(FEWEST_FIELDS, lengths[(lengths.length - 1) >> 1]!);
    const rows = lines.flatMap(({ at, text }) => {
      const numbers = numbersOf(fieldsOf(text), at, reading);
      if (!numbers || numbers.length === length) return numbers ? { at, numbers } : [];
      const message = `expected ${length} fields, from frame, track, x and y on, but the row has ${numbers.length}`;
      return problems.error("malformed label", at, message) ?? [];
    });
    // CVAT names the classes beside the rows. The oldest files have a position in the world, or -1, in their place.
    const list = folders.find(join(dirname(file), "labels.txt"));
    const names = list && list !== file ? await readLines({ file: list }, reading) : undefined;
    const hasClasses = rows.every(({ numbers }) => Number.isInteger(numbers[7]) && numbers[7]! >= 0);
    const labels = rows.flatMap(({ at, numbers }) => {
      const [frame, , x, y, width, height, counts, number] = numbers;
      const name = names ? names[hasClasses ? number! - 1 : 0]?.text : hasClasses ? `${number}` : undefined;
      if (names && (!name || (!hasClasses && names.length > 1))) {
        return problems.error("label with no category", at, `labels.txt has no class ${number ?? "for it"}`) ?? [];
      }
      const box = fromCornerAndSize([x!, y!, width!, height!]);
      return { at, frame: frame!, boxes: [{ at, box, category: reading.category(name), crowd: counts === 0 }] };
    });
    // The format has no row for an empty frame: a sequence is labelled throughout.
    return { labels, first: 1, isWhole: true };
  },
});
