/** Turns what a format's reader found into a split: finds each picture and its size, and checks its boxes. */
import { createHash } from "node:crypto";
import { messageOf } from "../base/errors.js";
import { groupBy } from "../base/lists.js";
import { readImageSize } from "../media/image-size.js";
import { isVideo } from "../media/video.js";
import { mapFiles } from "../system/files.js";
import { areaOf, clipBox, type Box } from "../vision/box.js";
import { formatSize, type Size } from "../vision/size.js";
import { quoted, type Numbering } from "./classes.js";
import type { Clip, LabelledBox, LabelledImage, Split } from "./dataset.js";
import { inPixels, type Draft, type DraftBox, type Entry, type Format, type Reading } from "./formats/reading.js";
import { videoOf } from "./formats/videos.js";
import { folded, stemOf } from "./names.js";

/** Every image's truth is padded to the fullest one's, so one absurd image would slow every step. */
export const MAX_BOXES_AN_IMAGE = 5000;
/** A box with less of its area in the image was probably drawn on another size of it. */
const LEAST_SHARE_INSIDE = 0.5;
const UNREADABLE_HINT = "Save it as a whole JPEG, PNG, TIFF or WebP file, or move it and its labels away.";

interface Picture extends Size {
  readonly entry: Entry;
  readonly name: string;
  readonly clip?: Clip;
}

/** Fractions of six digits give pixels to about this many decimals. */
const rounded = (box: Box) => box.map((value) => Math.round(100 * value) / 100);

/** Those that can be read, and are as long as their labels. */
async function openVideos(entries: readonly Entry[], reading: Reading) {
  const videos = new Map<string, Clip>();
  for (const [file, own] of groupBy(entries, ({ file }) => file)) {
    const video = isVideo(file) && (await videoOf(file, reading));
    if (!video) continue;
    const beyond = own.findLast(({ frame }) => frame! >= video.times.length);
    if (beyond) reading.problems.error("unreadable video", { file }, `it ends before frame ${beyond.frame}`);
    else videos.set(file, video);
  }
  return videos;
}

async function findPictures(entries: readonly Entry[], format: Format, reading: Reading): Promise<Picture[]> {
  const { problems } = reading;
  const videos = await openVideos(entries, reading);
  const unsized = entries.filter(({ file, size }) => !isVideo(file) && (!size || format.checksSizes));
  const measure = (file: string) =>
    readImageSize(file).catch((error: unknown) =>
      problems.error("unreadable image", { file }, messageOf(error).split("\n")[0]!, UNREADABLE_HINT),
    );
  const measured = new Map(await mapFiles(unsized, async (entry) => [entry, await measure(entry.file)] as const));

  return entries.flatMap((entry) => {
    const { file, frame, size: stated } = entry;
    const video = videos.get(file);
    const size = isVideo(file) ? video : measured.has(entry) ? measured.get(entry) : stated;
    if (!size) return [];
    const name = reading.nameOf(file) + (video ? `#${frame}` : "");
    if (stated && formatSize(stated) !== formatSize(size)) {
      const message = `${name} is ${formatSize(size)} when upright, but its labels say ${formatSize(stated)}`;
      return problems.error("wrong image size", entry.at, message) ?? [];
    }
    return { entry, name, clip: video, width: size.width, height: size.height };
  });
}

function checkBox(draft: DraftBox, picture: Picture, format: Format, { problems }: Reading) {
  const [{ at }, box] = [draft, inPixels(draft, picture, format)];
  const [x1, y1, x2, y2] = box;
  const described = () => `corners [${rounded(box).join(", ")}] in ${picture.name}, which is ${formatSize(picture)}`;
  // Sets that were cut from tracking sequences write a frame with no target so.
  if (box.every((side) => side === 0)) return problems.warn("object with no box", at, "it is passed over");
  if (!(x2 > x1 && y2 > y1)) return problems.error("box with no area", at, described());
  if (!format.fractions && x1 >= 0 && y1 >= 0 && Math.max(x1, y1, x2 - x1, y2 - y1) < 1) {
    return problems.error("fractions where pixels belong", at, described());
  }
  const inside = clipBox(box, picture);
  if (!(areaOf(inside) > 0)) return problems.error("box outside its image", at, described());
  if (areaOf(inside) < LEAST_SHARE_INSIDE * areaOf(box)) problems.warn("box mostly outside its image", at, described());
  return format.keepsOverhang ? box : inside;
}

function checkBoxes(picture: Picture, format: Format, reading: Reading): DraftBox[] {
  const { boxes, at } = picture.entry;
  if (boxes.length > MAX_BOXES_AN_IMAGE) {
    const message = `${picture.name} has ${boxes.length} boxes, over the limit of ${MAX_BOXES_AN_IMAGE}`;
    return reading.problems.error("too many boxes", at, message) ?? [];
  }
  return boxes.flatMap((draft) => {
    const box = checkBox(draft, picture, format, reading);
    return box ? { ...draft, box } : [];
  });
}

/** A region to ignore is a crowd of every class. */
function labelBoxes(drafts: readonly DraftBox[], { roles, classes, hint }: Numbering, reading: Reading) {
  const seen = new Set<string>();
  const boxes = drafts.flatMap(({ at, box, category, crowd = false }): LabelledBox[] => {
    const role = roles.get(category);
    // A detector reports a place once, so a second box there would be a certain miss.
    const key = drafts.length > 1 && !reading.options.keepsDuplicates ? `${role} ${crowd} ${rounded(box).join()}` : "";
    if (key && seen.has(key) && role !== undefined)
      return reading.problems.warn("duplicate box", at, "it counts once") ?? [];
    seen.add(key);
    if (role === "background") return [];
    if (role === "ignore") return classes.map((_, label) => ({ box, label, crowd: true }));
    if (role !== undefined) return [{ box, label: role, crowd }];
    const message = `it is a ${quoted([category.name])}, but the detector's classes are ${quoted(classes)}`;
    return reading.problems.error("class that the spec lacks", at, message, hint) ?? [];
  });
  const distractors = drafts
    .filter(({ category }) => roles.get(category) === "background")
    .map(({ box, category }) => ({ box, class: category.name }));
  return distractors.length > 0 ? { boxes, distractors } : { boxes };
}

/** The label file's ids; or else file names as other detectors write them in results; or else whole names. */
function idsOf(pictures: readonly Picture[]): (number | string)[] {
  const byStem = ({ entry: { file, frame } }: Picture) => {
    const stem = isVideo(file) ? `${stemOf(file)}#${frame}` : stemOf(file);
    return /^\d{1,15}$/.test(stem) ? Number(stem) : stem;
  };
  for (const idOf of [(picture: Picture) => picture.entry.id ?? byStem(picture), byStem]) {
    const ids = pictures.map(idOf);
    if (new Set(ids.map(String)).size === ids.length) return ids;
  }
  return pictures.map(({ name }) => name);
}

function digestLine(picture: Picture, boxes: readonly DraftBox[]): string {
  const labels = boxes.map(
    ({ box, category, crowd }) => `${rounded(clipBox(box, picture)).join()} ${crowd ? 1 : 0} ${folded(category.name)}`,
  );
  return JSON.stringify([folded(picture.name), ...labels.sort()]);
}

/** An image that two label files describe would be trained on twice, each time without the other's boxes. */
function checkLabelledOnce(pictures: readonly Picture[], reading: Reading): void {
  for (const [name, [first, ...others]] of groupBy(pictures, ({ name }) => name)) {
    const rival = others.find(({ entry }) => entry.at.file !== first!.entry.at.file || isVideo(entry.file));
    if (!rival) continue;
    const message = `${name} also has labels in ${reading.nameOf(first!.entry.at.file)}`;
    const hint = "Move one label file away, or give the other's path.";
    reading.problems.error("image labelled twice", rival.entry.at, message, hint);
  }
}

/** `drafts` hold the split's own entries only. */
export async function assemble(
  drafts: readonly Draft[],
  format: Format,
  reading: Reading,
  numbering: Numbering,
): Promise<Omit<Split, "name" | "source" | "leftOut" | "caveats">> {
  const entries = drafts.flatMap((draft) => draft.entries);
  const pictures = await findPictures(entries, format, reading);
  checkLabelledOnce(pictures, reading);
  const ids = idsOf(pictures);
  const lines: string[] = [];
  const images = pictures.map((picture, index): LabelledImage => {
    const { name, clip, width, height, entry } = picture;
    const boxes = checkBoxes(picture, format, reading);
    lines.push(digestLine(picture, boxes));
    const source = { path: entry.file, ...(clip && { clip, frame: entry.frame }) };
    const image = { id: ids[index]!, name, ...source, width, height, ...labelBoxes(boxes, numbering, reading) };
    return entry.scene ? { ...image, scene: entry.scene } : image;
  });
  return {
    classes: numbering.classes,
    categoryIds: numbering.categoryIds,
    nameless: numbering.nameless,
    images,
    synthetic: drafts.some(({ synthetic }) => synthetic),
    notes: numbering.notes,
    labelsDigest: createHash("sha256").update(lines.sort().join("\n")).digest("hex"),
  };
}
