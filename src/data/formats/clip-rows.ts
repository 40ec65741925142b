/** What the formats share that keep a clip's labels as rows of numbers, in a text file that names no columns. */
import { dirname } from "node:path";
import { isPaperwork, splitCalled, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { entriesOf, findFootage, firstFrameOf, footageOfLabels, openFootage, type LabelledClip } from "./footage.js";
import type { Format, Reading } from "./reading.js";
import { readLines, rowsOf, type Row } from "./syntax.js";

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

/** The label files, and the broken ones: those that lie among them, and are named as a clip that has no other. */
async function labelFilesAmong(files: readonly string[], format: Format, reading: Reading): Promise<Place[]> {
  const known = new Set(await reading.filesIn(format, files));
  const [folders, names] = [new Set([...known].map(dirname)), new Set([...known].map(stemOf))];
  const taken = new Set([...known].map((file) => footageOfLabels(file, reading)));
  const isBroken = (file: string) =>
    (known.size === 0 || folders.has(dirname(file)) || names.has(stemOf(file))) &&
    !isPaperwork(file) &&
    !splitCalled(stemOf(file)) &&
    !taken.add(undefined).has(footageOfLabels(file, reading));
  return files.filter((file) => known.has(file) || isBroken(file)).map((file) => reading.placeOf(file));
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
      if (rows.length > 0) return rowFormat.fits(rows, file, reading);
      return !isPaperwork(file) && !splitCalled(stemOf(file)) && footageOfLabels(file, reading) !== undefined;
    },
    async read(files, reading) {
      const clips: LabelledClip[] = [];
      for (const at of await labelFilesAmong(files, format, reading)) {
        const footage = await openFootage(footageOfLabels(at.file, reading), stemOf(at.file), at, reading);
        if (!footage) continue;
        const rows = await readLines(at, reading);
        if (rows.length === 0) reading.labelFiles.empty++;
        const empty = { labels: [], isWhole: true };
        clips.push({ at, footage, ...(rows[0] ? await rowFormat.readRows(rows, { at, footage }, reading) : empty) });
      }
      const first = firstFrameOf(clips);
      return reading.draftOf(clips.flatMap((clip) => entriesOf({ first, ...clip }, reading)));
    },
  };
  return format;
}
