/** The pictures that per-frame labels belong to: a video, or a folder of its numbered frames. */
import { dirname, join } from "node:path";
import { counted, groupBy } from "../../base/lists.js";
import { isImage } from "../../media/images.js";
import { isVideo } from "../../media/video.js";
import { countFrames, VideoError } from "../../media/video-frames.js";
import { folded, pairingKey, stemOf } from "../names.js";
import type { Place } from "../problems.js";
import type { DraftBox, Entry, Reading } from "./reading.js";

export interface Footage {
  /** From the data set's root. */
  readonly name: string;
  /** The file that holds each frame. */
  readonly files: readonly string[];
}

async function openVideo(file: string, { split }: Place, reading: Reading): Promise<Footage | undefined> {
  try {
    const count = await countFrames(file, reading.options.log);
    return { name: reading.nameOf(file), files: new Array<string>(count).fill(file) };
  } catch (error) {
    if (!(error instanceof VideoError)) throw error;
    return reading.problems.error("unreadable video", { file, split }, error.message, error.hint);
  }
}

/** Frames are matched to labels by position, so one that is missing would shift all after it. */
function openFrames(folder: string, at: Place, reading: Reading): Footage | undefined {
  const files = reading.folders.entriesOf(folder).filter(isImage);
  const numbers = files.map((file) => Number(/(\d+)\D*$/.exec(stemOf(file))?.[1]));
  const first = numbers[0] === 0 ? 0 : 1;
  const stray = numbers.findIndex((number, index) => number !== first + index);
  if (stray === -1) return { name: reading.nameOf(folder), files };
  const message = `frame ${first + stray} should come next, but ${reading.nameOf(files[stray]!)} does`;
  return reading.problems.error("missing image file", at, message);
}

/** The same for Clip_001.txt, Clip_1_gt.txt and Clip_1.mov. */
export const clipKey = (name: string) =>
  folded(name)
    .replace(/[-_](gt|labels?|annotations?)$/, "")
    .replace(/(?<!\d)0+(?=\d)/g, "");

function indexFootage(reading: Reading) {
  const index = (paths: Iterable<string>, toFile: (path: string) => string) => ({
    near: groupBy(paths, (path) => clipKey(pairingKey(reading.nameOf(toFile(path))))),
    anywhere: groupBy(paths, (path) => clipKey(stemOf(toFile(path)))),
  });
  return [
    index(reading.files.filter(isVideo), (video) => video),
    index(new Set(reading.files.filter(isImage).map(dirname)), (folder) => `${folder}.frames`),
  ];
}

const indexes = new WeakMap<Reading, ReturnType<typeof indexFootage>>();

/** A clip's video or folder, by its name: the nearest to the labels, if several. */
export function findFootage(labelFile: string, name: string, reading: Reading): string | undefined {
  const kinds = indexes.get(reading) ?? indexes.set(reading, indexFootage(reading)).get(reading)!;
  const base = name.split(/[\\/]/).at(-1)!;
  const stem = isVideo(base) ? stemOf(base) : base;
  const beside = clipKey(pairingKey(reading.nameOf(join(dirname(labelFile), `${stem}.clip`))));
  const choices =
    kinds.map(({ near }) => near.get(beside)).find(Boolean) ??
    kinds.map(({ anywhere }) => anywhere.get(clipKey(stem))).find(Boolean);
  const exact = choices?.filter((path) => path.endsWith(base) || stemOf(path) === stem);
  return [choices, exact].find((paths) => paths?.length === 1)?.[0];
}

/** For a folder that holds one clip, whatever its label file is called. */
export function onlyVideoBeside(labelFile: string, { folders }: Reading): string | undefined {
  const beside = folders.entriesOf(dirname(labelFile));
  const videos = beside.filter(isVideo);
  const rivals = beside.filter((file) => file !== labelFile && file.slice(-4) === labelFile.slice(-4));
  return videos.length === 1 && rivals.length === 0 ? videos[0] : undefined;
}

export async function openFootage(path: string | undefined, name: string, at: Place, reading: Reading) {
  if (path !== undefined) return isVideo(path) ? openVideo(path, at, reading) : openFrames(path, at, reading);
  const message = `found no single video or folder of frames called ${JSON.stringify(name)}`;
  return reading.problems.error("label with no image", at, message);
}

export function hasFrame({ name, files }: Footage, frame: number, at: Place, { problems }: Reading): boolean {
  if (files[frame] !== undefined) return true;
  const message = `there is no frame ${frame}, counting from 0: ${name} has ${counted(files.length, "frame")}`;
  return problems.error("label with no image", at, message) ?? false;
}

/** What a label file says of one frame; with no boxes, that it is empty. */
export interface FrameLabel {
  readonly at: Place;
  readonly frame: number;
  readonly boxes: readonly DraftBox[];
}

/** An entry for every frame of the footage. */
export function entriesOf(footage: Footage, labels: readonly FrameLabel[], at: Place, reading: Reading): Entry[] {
  const byFrame = groupBy(
    labels.filter((label) => hasFrame(footage, label.frame, label.at, reading)),
    ({ frame }) => frame,
  );
  const split = at.split ?? reading.placeOf(footage.files[0]!).split;
  return footage.files.map((file, frame) => {
    const own = byFrame.get(frame);
    const entry = { at: own?.[0]!.at ?? at, file, split, clip: footage.name, frame };
    return { ...entry, boxes: own?.flatMap(({ boxes }) => boxes) ?? [], unlabelled: own ? undefined : "unlisted" };
  });
}
