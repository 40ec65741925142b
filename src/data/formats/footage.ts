/** The pictures that per-frame labels belong to: a video, or a folder of its numbered frames. */
import { basename, dirname, extname, join } from "node:path";
import { counted, firstFew, groupBy } from "../../base/lists.js";
import { isVideo } from "../../media/video.js";
import { folded, isPaperwork, pairingKey, placeKey, seriesOf, stemOf, withoutUploadPrefix } from "../names.js";
import type { Place } from "../problems.js";
import type { DraftBox, Entry, Reading } from "./reading.js";
import { videoOf } from "./videos.js";

export interface Footage {
  /** From the data set's root. */
  readonly name: string;
  /** The file that holds each frame, by its number from 0. A folder may lack some. */
  readonly frames: ReadonlyMap<number, string>;
  /** The number in the name of a folder's first file; 0 for a video. */
  readonly firstFile: number;
}

export async function openVideo(file: string, { split }: Place, reading: Reading, isNeeded = true) {
  const video = await videoOf(file, reading, split, isNeeded);
  return video && { name: video.name, frames: new Map(video.times.map((_, frame) => [frame, file])), firstFile: 0 };
}

/** The frames are the folder's longest numbered series, so that a preview or a stray picture shifts nothing. */
function openFrames(folder: string, at: Place, reading: Reading): Footage | undefined {
  const pictures = reading.picturesAmong(reading.folders.entriesOf(folder));
  const numbered = pictures
    .map((file) => ({ file, ...seriesOf(basename(file)) }))
    .filter(({ number }) => number !== undefined);
  const groups = groupBy(numbered, ({ file, series }) => series + folded(extname(file)));
  const [own = [], next = []] = [...groups.values()].sort((a, b) => b.length - a.length);
  const firstFile = own[0]?.number ?? 0;
  const frames = new Map(own.map(({ file, number }) => [number! - (firstFile === 1 ? 1 : 0), file]));
  const [name, used] = [reading.nameOf(folder), new Set(frames.values())];
  const strays = firstFew(pictures.filter((file) => !used.has(file)).map((file) => basename(file)));
  if (frames.size < own.length || own.length === next.length) {
    const message = `the pictures in ${name} are not one numbered series: it has ${strays}`;
    return reading.problems.error("ambiguous image name", at, message);
  }
  if (strays) reading.notes.push(`Not taken as frames of ${name}: ${strays}.`);
  return { name, frames, firstFile };
}

/** The same for Clip_001.txt, Video_1_gt.txt and Clip_1.mov. */
export const clipKey = (name: string) =>
  folded(name)
    .replace(/[-_](gt|ground_?truth|labels?|annotations?)$/, "")
    .replace(/(?<=^|\/)(video|clip)[-_ ]?(?=\d+$)/, "clip")
    .replace(/(?<!\d)0+(?=\d)/g, "");

function indexFootage(reading: Reading) {
  const index = (paths: string[], keyOf: (name: string) => string, homeOf: (path: string) => string) => ({
    near: groupBy(paths, (path) => clipKey(keyOf(reading.nameOf(path)))),
    anywhere: groupBy(paths, (path) => clipKey(basename(keyOf(reading.nameOf(path))))),
    at: groupBy(paths, (path) => placeKey(reading.nameOf(homeOf(path)))),
  });
  return [
    index(reading.files.filter(isVideo), pairingKey, dirname),
    index([...new Set(reading.pictures.map(dirname))], placeKey, (folder) => folder),
  ];
}

const indexes = new WeakMap<Reading, ReturnType<typeof indexFootage>>();
const indexOf = (reading: Reading) => indexes.get(reading) ?? indexes.set(reading, indexFootage(reading)).get(reading)!;

/** A clip's video or folder, by its name: the nearest to the labels, if several. */
export function findFootage(labelFile: string, name: string, reading: Reading): string | undefined {
  const base = name.split(/[\\/]/).at(-1)!;
  const stem = isVideo(base) ? stemOf(base) : base;
  const beside = clipKey(pairingKey(reading.nameOf(join(dirname(labelFile), `${stem}.clip`))));
  const among = (kind: "near" | "anywhere", key: string) =>
    indexOf(reading)
      .find((index) => index[kind].has(key))
      ?.[kind].get(key);
  const choices = among("near", beside) ?? among("anywhere", clipKey(stem));
  if (!choices && withoutUploadPrefix(base) !== base) return findFootage(labelFile, withoutUploadPrefix(base), reading);
  const exact = choices?.filter((path) => path.endsWith(base) || stemOf(path) === stem);
  return [choices, exact].find((paths) => paths?.length === 1)?.[0];
}

const isPlain = (labelFile: string) => /^(gt|ground_?truth(_rect)?)$/i.test(stemOf(labelFile));

/** For a folder that holds one clip: its labels are called `gt` or the like, or else are the only ones there. */
export function onlyFootageBeside(labelFile: string, reading: Reading): string | undefined {
  const isRival = (file: string) => file !== labelFile && extname(file) === extname(labelFile) && !isPaperwork(file);
  if (!isPlain(labelFile) && reading.folders.entriesOf(dirname(labelFile)).some(isRival)) return undefined;
  const home = placeKey(reading.nameOf(dirname(labelFile)));
  const [only, another] =
    indexOf(reading)
      .find(({ at }) => at.has(home))
      ?.at.get(home) ?? [];
  return another ? undefined : only;
}

export const footageNamedBy = (file: string, reading: Reading) =>
  isPlain(file) ? onlyFootageBeside(file, reading) : findFootage(file, stemOf(file), reading);

export const footageOfLabels = (file: string, reading: Reading) =>
  footageNamedBy(file, reading) ?? onlyFootageBeside(file, reading);

export async function openFootage(path: string | undefined, name: string, at: Place, reading: Reading) {
  if (path !== undefined) return isVideo(path) ? openVideo(path, at, reading) : openFrames(path, at, reading);
  const message = `found no single video or folder of frames called ${JSON.stringify(name)}`;
  return reading.problems.error("label with no image", at, message);
}

/** `first` is what the labels call frame 0. */
export function hasFrame({ name, frames }: Footage, frame: number, at: Place, reading: Reading, first = 0): boolean {
  if (frames.has(frame - first)) return true;
  const message = `there is no frame ${frame}, counting from ${first}: ${name} has ${counted(frames.size, "frame")}`;
  return reading.problems.error("label with no image", at, message) ?? false;
}

/** What a label file says of one frame; with no boxes, that it is empty. */
export interface FrameLabel {
  readonly at: Place;
  readonly frame: number;
  readonly boxes: readonly DraftBox[];
}

export interface LabelledClip {
  readonly at: Place;
  readonly footage: Footage;
  readonly labels: readonly FrameLabel[];
  /** What the labels call the first frame, where their format fixes it. */
  readonly first?: number;
  /** The labels speak for every frame, so one that they pass over is empty. */
  readonly isWhole?: boolean;
}

/** An entry for every frame of the footage. */
export function entriesOf({ at, footage, labels, first = 0, isWhole }: LabelledClip, reading: Reading): Entry[] {
  // A folder that holds a later stretch can only be matched by its files' numbers.
  const offset = footage.firstFile > 1 ? 0 : first;
  const placed = labels.filter((label) => hasFrame(footage, label.frame, label.at, reading, offset));
  const byFrame = groupBy(placed, ({ frame }) => frame - offset);
  return [...footage.frames].map(([frame, file]) => {
    const [own, split] = [byFrame.get(frame), at.split ?? reading.placeOf(file).split];
    const boxes = own?.flatMap((label) => label.boxes) ?? [];
    const unlabelled = own || isWhole ? undefined : true;
    return { at: own?.[0]!.at ?? at, file, split, clip: footage.name, frame, boxes, unlabelled };
  });
}

/** Whether labels that could count either way do so from 0 or from 1, where any clip of the data set shows it. */
export function firstFrameOf(clips: readonly LabelledClip[]): 0 | 1 | undefined {
  const open = clips.filter(({ first }) => first === undefined);
  const has = ({ labels }: LabelledClip, number: number) => labels.some(({ frame }) => frame === number);
  if (open.some((clip) => has(clip, 0))) return 0;
  const countsFromOne = (clip: LabelledClip) => {
    const { frames, firstFile } = clip.footage;
    const [starts, ends] = [has(clip, 1), has(clip, [...frames.keys()].at(-1)! + 1)];
    return firstFile === 1 ? starts || ends : starts && ends;
  };
  return open.some(countsFromOne) ? 1 : undefined;
}
