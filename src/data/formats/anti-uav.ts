/** Anti-UAV: a folder a sequence, whose JSON has a flag in `exist` and an x, y, width and height in `gt_rect` a frame. */
import { basename, dirname, join } from "node:path";
import { z } from "zod";
import { counted } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { isVideo } from "../../media/video.js";
import { folded, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import { onlyVideoBeside, openFootage } from "./footage.js";
import { eachFile, type Entry, type Format, type Reading } from "./reading.js";
import { checked, fromCornerAndSize, jsonFlag, jsonNumber, readJson } from "./syntax.js";

const sequence = z.object({ exist: z.array(jsonFlag).optional(), gt_rect: z.array(z.unknown()) });
const rectangle = z.array(jsonNumber, "expected [x, y, width, height]").nullable();

/** IR_label.json goes with IR.mp4, a folder IR, or the frames beside it; infrared.json with infrared.mp4. */
function footageOf(file: string, name: string, reading: Reading): string | undefined {
  const [{ folders }, folder] = [reading, dirname(file)];
  const video = folders.entriesOf(folder).find((path) => isVideo(path) && folded(stemOf(path)) === folded(name));
  const frames = [join(folder, name), folder].find((path) => folders.entriesOf(path).some(isImage));
  return video ?? frames ?? onlyVideoBeside(file, reading);
}

async function readSequence(at: Place, reading: Reading): Promise<Entry[]> {
  const [{ problems }, category] = [reading, reading.category()];
  const json = await readJson(at, reading);
  if (json === undefined) return [];
  if (!z.object({ gt_rect: z.unknown().nonoptional() }).safeParse(json).success) {
    return problems.warn("file not read", at, "it has no gt_rect, as Anti-UAV's labels do") ?? [];
  }
  const labels = checked(sequence, json, at, reading);
  const name = stemOf(at.file).replace(/_label$/i, "");
  const footage = labels && (await openFootage(footageOf(at.file, name, reading), name, at, reading));
  if (!footage) return [];
  const { gt_rect: rectangles, exist } = labels;
  if (rectangles.length !== footage.files.length || (exist && exist.length !== rectangles.length)) {
    const lengths = `gt_rect has ${rectangles.length} entries${exist ? ` and exist ${exist.length}` : ""}`;
    const message = `${lengths}, but ${footage.name} has ${counted(footage.files.length, "frame")}`;
    return problems.error("wrong number of frames", at, message) ?? [];
  }

  // A sequence's thermal and visible videos show one flight, so the clip is the folder.
  const isCamera = /^(ir|rgb|infrared|visible)$/i.test(name);
  const clip = isCamera ? reading.nameOf(dirname(at.file)) : footage.name;
  return footage.files.flatMap((file, frame): Entry[] => {
    const entry = { at: { ...at, entry: `gt_rect[${frame}]` }, file, split: at.split, clip, frame };
    if (exist?.[frame] === false) return [{ ...entry, boxes: [] }];
    const values = checked(rectangle, rectangles[frame], entry.at, reading);
    if (values === undefined) return [];
    const isBlank = !values?.some(Boolean);
    if (isBlank && !exist) return [{ ...entry, boxes: [] }];
    // The published sets have such frames, so they must not stop a run.
    if (isBlank) return problems.warn("target with no box", entry.at, "exist is 1, so the frame is left out") ?? [];
    if (values!.length !== 4)
      return problems.error("malformed label", entry.at, "expected [x, y, width, height]") ?? [];
    return [{ ...entry, boxes: [{ at: entry.at, box: fromCornerAndSize(values!), category }] }];
  });
}

function noteCameras(entries: readonly Entry[], reading: Reading): void {
  const of = (camera: RegExp) => entries.map(({ at }) => at.file).filter((file) => camera.test(stemOf(file)));
  const [infrared, visible] = [of(/^(ir|infrared)(_label)?$/i), of(/^(rgb|visible)(_label)?$/i)];
  if (infrared.length === 0 || visible.length === 0) return;
  reading.notes.push(
    `Two cameras are mixed: ${infrared.length} infrared frames and ${visible.length} visible. ` +
      `To use one, move every ${basename(visible[0]!)} or every ${basename(infrared[0]!)} out of the data set.`,
  );
}

export const antiUav: Format = {
  name: "Anti-UAV",
  ending: /\.json$/i,
  signature: /"(exist|gt_rect)"\s*:\s*\[/,
  async read(files, reading) {
    const drafts = await eachFile(readSequence)(files, reading);
    noteCameras(drafts[0]!.entries, reading);
    return drafts;
  },
};
