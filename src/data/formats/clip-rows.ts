/** What the formats share that keep a clip's labels as rows of numbers, in a text file that names no columns. */
import { dirname } from "node:path";
import { isPaperwork, splitCalled, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { entriesOf, findFootage, firstFrameOf, footageNamedBy, footageOfLabels, openFootage } from "./footage.js";
import type { LabelledClip } from "./footage.js";
import type { Format, Reading } from "./reading.js";
import { fieldsOf, readLines, rowsOf, type Row } from "./syntax.js";
import { MIXED_MARKS, thousandsFinder } from "./table.js";

type Labels = Omit<LabelledClip, "at" | "footage">;

interface RowFormat extends Pick<Format, "name" | "key"> {
  /** `rows` are the file's first, and not none. */
  fits(rows: readonly string[], file: string, reading: Reading): boolean;
  readRows(
    rows: readonly Row[],
    clip: Pick<LabelledClip, "at" | "footage">,
    reading: Reading,
  ): Promise<Labels> | Labels;
}

/** A file with a few broken rows is still known for what it is, so that they can be reported. */
export const mostly = <T>(rows: readonly T[], fits: (row: T) => boolean) => 2 * rows.filter(fits).length >= rows.length;

/** Among other texts, a label file may be empty or broken. It is then known only by its name. */
const isNamedForClip = (file: string, reading: Reading) =>
  !isPaperwork(file) && !splitCalled(stemOf(file)) && footageNamedBy(file, reading) !== undefined;

/** The label files, and the broken ones: those that lie among them, and are named as a clip that has no other. */
async function labelFilesAmong(files: readonly string[], format: Format, reading: Reading): Promise<Place[]> {
  const known = new Set(await reading.filesIn(format, files));
  const [folders, names] = [new Set([...known].map(dirname)), new Set([...known].map(stemOf))];
  const taken = new Set([...known].map((file) => footageOfLabels(file, reading)));
  const isBroken = (file: string) =>
    (known.size === 0 || folders.has(dirname(file)) || names.has(stemOf(file))) &&
    isNamedForClip(file, reading) &&
    !taken.has(footageNamedBy(file, reading));
  // Sets keep parts of their labels beside the whole, as gt_train_half.txt or video1_gt_first.txt.
  const isPart = (file: string) =>
    !footageNamedBy(file, reading) &&
    [...stemOf(file).matchAll(/[-_]/g)].some(({ index }) => names.has(stemOf(file).slice(0, index)));
  return files.flatMap((file) => {
    const at = reading.placeOf(file);
    if (!known.has(file)) return isBroken(file) ? at : [];
    return isPart(file) ? (reading.problems.warn("file not read", at, "no clip has its name") ?? []) : at;
  });
}

export function rowFormat({ name, key, ...rowFormat }: RowFormat): Format {
  const format: Format = {
    name,
    key,
    fileAClip: true,
    ending: /\.txt$/i,
    recognises(head, file, reading) {
      const rows = rowsOf(head, { file }).map(({ text }) => text);
      // What is named as a picture is that picture's labels, unless it is named as a clip too.
      const isOfClip = () => rows.length > 0 && findFootage(file, stemOf(file), reading);
      if (reading.hasPictureCalled(stemOf(file)) && !isOfClip()) return false;
      return rows.length > 0 ? rowFormat.fits(rows, file, reading) : isNamedForClip(file, reading);
    },
    async read(files, reading) {
      const clips: LabelledClip[] = [];
      for (const at of await labelFilesAmong(files, format, reading)) {
        const footage = await openFootage(footageOfLabels(at.file, reading), stemOf(at.file), at, reading);
        if (!footage) continue;
        const rows = await readLines(at, reading);
        if (rows.length === 0) reading.labelFiles.empty++;
        const isDoubtful = thousandsFinder(rows.map(({ text }) => fieldsOf(text)));
        const doubtful = rows.find(({ text }) => isDoubtful(fieldsOf(text)));
        if (doubtful) reading.problems.error("malformed label", doubtful.at, `it has ${MIXED_MARKS}`);
        const empty = { labels: [], isWhole: true };
        clips.push({ at, footage, ...(rows[0] ? await rowFormat.readRows(rows, { at, footage }, reading) : empty) });
      }
      const first = firstFrameOf(clips);
      return reading.draftOf(clips.flatMap((clip) => entriesOf({ first, ...clip }, reading)));
    },
  };
  return format;
}
