/** A CSV file of a video's boxes, in pixels, with a row a box. Its header names the columns. */
import { groupBy } from "../../base/lists.js";
import { stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { entriesOf, findFootage, firstFrameOf, footageOfLabels, openFootage } from "./footage.js";
import type { FrameLabel, LabelledClip } from "./footage.js";
import type { Format, Reading } from "./reading.js";
import { fromCentreAndSize, fromCornerAndSize, fromCorners } from "./shapes.js";
import { numbersOf, readTable } from "./syntax.js";
import { CORNER_COLUMNS, findTable, SIDE_COLUMNS } from "./table.js";

const withSides = (...place: string[]) => SIDE_COLUMNS.map((sides) => [...place, ...sides]);
const BOX_COLUMNS = [
  ...CORNER_COLUMNS.map((columns) => ({ columns, toBox: fromCorners })),
  ...[...withSides("x", "y"), ...withSides("left", "top")].map((columns) => ({ columns, toBox: fromCornerAndSize })),
  ...withSides("cx", "cy").map((columns) => ({ columns, toBox: fromCentreAndSize })),
];
const FRAME = /^frame(id|idx|index|no|num|number|from[01])?$/;
const CLASS = /^(class|label|category)(name)?$/;
const VIDEO = /^video(name|file)?$/;

/** The exact word comes first. */
const columnOf = (names: readonly string[], kind: RegExp) =>
  names.filter((name) => kind.test(name)).sort((a, b) => a.length - b.length)[0];
/** A table of times or positions may have a frame column too. */
const isHeader = (names: readonly string[]) =>
  names.some((name) => FRAME.test(name)) && names.some((name) => /^(w|h|width|height|[xy](max|2))$|box/.test(name));

async function readClips(file: Place, reading: Reading): Promise<LabelledClip[] | undefined> {
  const { problems } = reading;
  const table = await readTable(file, isHeader, reading);
  if (table === null) problems.warn("file not read", file, "it has no columns for a frame and a box");
  if (!table) return undefined;
  const { names, line, rows } = table;
  const [frame = "", video = ""] = [columnOf(names, FRAME), columnOf(names, VIDEO)];
  const category = columnOf(names, CLASS) ?? columnOf(names, /^(class|label|category)id$/);
  const { columns = [], toBox } = BOX_COLUMNS.find(({ columns }) => columns.every((own) => names.includes(own))) ?? {};
  const isRepeated = (name = "") => name !== "" && names.indexOf(name) !== names.lastIndexOf(name);
  if (!toBox || [frame, video, category, ...columns].some(isRepeated)) {
    const message = `expected one column each for frame and x, y, w, h or x1, y1, x2, y2, but found ${names.join(", ")}`;
    return problems.error("malformed label", { ...file, line }, message);
  }

  const labels = rows.flatMap(({ line, fault, cell }): (FrameLabel & { video?: string })[] => {
    const [at, sides] = [{ ...file, line }, columns.map(cell)];
    if (fault) return problems.error("malformed label", at, `it has ${fault}`) ?? [];
    const numbers = numbersOf([cell(frame), ...(sides.some(Boolean) ? sides : [])], at, reading);
    if (!numbers) return [];
    const label = { at, frame: numbers[0]!, video: video ? cell(video) : undefined };
    if (numbers.length === 1) return [{ ...label, boxes: [] }];
    if (category && !cell(category)) return problems.error("label with no category", at, "its class is blank") ?? [];
    const box = { at, box: toBox(numbers.slice(1)), category: reading.category(category && cell(category)) };
    return [{ ...label, boxes: [box] }];
  });

  // A header with no rows says that its clip has no target.
  const [isWhole, first] = [rows.length === 0, /\d$/.test(frame) ? Number(frame.at(-1)) : undefined];
  if (isWhole) reading.labelFiles.empty++;
  const clips: LabelledClip[] = [];
  for (const [name, own] of isWhole ? [[undefined, labels] as const] : groupBy(labels, (label) => label.video)) {
    const path = name ? findFootage(file.file, name, reading) : footageOfLabels(file.file, reading);
    const footage = await openFootage(path, name ?? stemOf(file.file), own[0]?.at ?? file, reading);
    const split = file.split ?? (name && reading.splitNamedBy(file.file));
    if (footage) clips.push({ at: { ...file, split }, footage, labels: own, first, isWhole });
  }
  return clips;
}

export const frameTable: Format = {
  name: "video with CSV",
  key: "csv",
  fileAClip: true,
  ending: /\.[ct]sv$/i,
  // Quotes are dropped, since the head may end inside a pair.
  recognises: (head) => findTable(head.replaceAll('"', ""), isHeader) !== undefined,
  async read(files, reading) {
    const clips: LabelledClip[] = [];
    for (const file of files) clips.push(...((await readClips(reading.placeOf(file), reading)) ?? []));
    const shown = firstFrameOf(clips);
    const entries = clips.flatMap((clip) => {
      const first = clip.first ?? shown;
      if (first !== undefined || clip.footage.firstFile !== 1 || clip.isWhole) {
        return entriesOf({ ...clip, first }, reading);
      }
      const message = `the files of ${clip.footage.name} count from 1, and nothing shows whether its frames do`;
      const hint = "Call the column frame_from_1 if frame 1 is the first file, or else frame_from_0.";
      return reading.problems.error("ambiguous frame numbers", clip.at, message, hint) ?? [];
    });
    return reading.draftOf(entries);
  },
};
