/**
 * Anti-UAV: a folder a sequence, whose JSON has a flag in `exist` and an x, y, width and height in `gt_rect` a frame.
 * Its text form, which other tracking sets share, has those four numbers in a row a frame.
 */
import { dirname, join } from "node:path";
import { z } from "zod";
import { counted } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { isVideo } from "../../media/video.js";
import { folded, isCameraName, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { mostly, rowFormat } from "./clip-rows.js";
import { footageOfLabels, openFootage, type Footage } from "./footage.js";
import { eachFile, type Entry, type Format, type Reading } from "./reading.js";
import { fromCornerAndSize } from "./shapes.js";
import { anyCase, checked, fieldsOf, jsonFlag, jsonNumber, numbersOf, readJson, toNumber } from "./syntax.js";

const EXPECTED = "expected [x, y, width, height]";
const sequence = anyCase({ exist: z.array(jsonFlag).optional(), gt_rect: z.array(z.unknown()).optional() });
const rectangle = z.array(jsonNumber, EXPECTED).nullable();

/** Zeros, or the -1 or -100 of other sets. */
const isBlank = (values: readonly number[]) => values.every((value) => value <= 0);

/** IR_label.json goes with IR.mp4, a folder IR, or the frames beside it; infrared.json with infrared.mp4. */
function footageOf(file: string, name: string, reading: Reading): string | undefined {
  const [{ folders }, folder] = [reading, dirname(file)];
  const video = folders.entriesOf(folder).find((path) => isVideo(path) && folded(stemOf(path)) === folded(name));
  const frames = [join(folder, name), folder].find((path) => folders.entriesOf(path).some(isImage));
  return video ?? frames ?? footageOfLabels(file, reading);
}

/** Labels are matched to frames by position, so one that is missing would shift all after it. */
function hasLength({ name, frames }: Footage, length: number, what: string, at: Place, reading: Reading): boolean {
  if (length === frames.size) return true;
  const message = `${what} has ${counted(length, "entry", "entries")}, but ${name} has ${counted(frames.size, "frame")}`;
  return reading.problems.error("wrong number of frames", at, message) ?? false;
}

async function readSequence(at: Place, reading: Reading): Promise<Entry[] | undefined> {
  const [{ problems }, category] = [reading, reading.category()];
  const json = await readJson(at, reading);
  const labels = json === undefined ? undefined : checked(sequence, Array.isArray(json) ? {} : json, at, reading);
  if (!labels) return undefined;
  const { gt_rect: rectangles, exist } = labels;
  if (!rectangles) return problems.warn("file not read", at, "it has no gt_rect, as Anti-UAV's labels do");
  const name = stemOf(at.file).replace(/_label$/i, "");
  const footage = await openFootage(footageOf(at.file, name, reading), name, at, reading);
  if (!footage || !hasLength(footage, rectangles.length, "gt_rect", at, reading)) return undefined;
  if (exist && !hasLength(footage, exist.length, "exist", at, reading)) return undefined;

  // A sequence's thermal and visible videos show one flight, so the clip is the folder.
  const clip = isCameraName(name) ? reading.nameOf(dirname(at.file)) : footage.name;
  return [...footage.frames.values()].flatMap((file, frame): Entry[] => {
    const entry = { at: { ...at, entry: `gt_rect[${frame}]` }, file, split: at.split, clip, frame };
    if (exist?.[frame] === false) return [{ ...entry, boxes: [] }];
    const values = checked(rectangle, rectangles[frame] ?? null, entry.at, reading);
    if (values === undefined) return [];
    if (!values || isBlank(values)) {
      if (!exist) return [{ ...entry, boxes: [] }];
      // The published sets have such frames, so they must not stop a run.
      return problems.warn("target with no box", entry.at, "exist is 1, so the frame is left out") ?? [];
    }
    if (values.length !== 4) return problems.error("malformed label", entry.at, EXPECTED) ?? [];
    return [{ ...entry, boxes: [{ at: entry.at, box: fromCornerAndSize(values), category }] }];
  });
}

export const antiUav: Format = {
  name: "Anti-UAV",
  key: "anti-uav",
  fileAClip: true,
  ending: /\.json$/i,
  recognises: (head) => /"(exist|gt_?rect)"\s*:\s*\[/i.test(head),
  read: eachFile(readSequence),
};

const valuesIn = (text: string) => fieldsOf(/\d/.test(text) ? text : text.replace(/\bnan\b/gi, "0"));

export const antiUavText = rowFormat({
  name: antiUav.name,
  key: antiUav.key,
  fits: (rows) => mostly(rows, (text) => valuesIn(text).length === 4 && !valuesIn(text).map(toNumber).includes(NaN)),
  readRows(rows, { at, footage }, reading) {
    const [frames, category] = [[...footage.frames.keys()], reading.category()];
    const labels = (hasLength(footage, rows.length, "it", at, reading) ? rows : []).flatMap(({ at, text }, index) => {
      const values = numbersOf(valuesIn(text), at, reading);
      if (!values) return [];
      if (isBlank(values)) return { at, frame: frames[index]!, boxes: [] };
      if (values.length !== 4) return reading.problems.error("malformed label", at, EXPECTED) ?? [];
      return { at, frame: frames[index]!, boxes: [{ at, box: fromCornerAndSize(values), category }] };
    });
    return { labels, first: 0 };
  },
});
