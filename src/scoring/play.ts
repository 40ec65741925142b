/** Searches a split as `detect` would: its stills one by one, and its clips in order, each through a stream. */
import { UserError } from "../base/errors.js";
import { ahead, firstFew, groupBy, share, sumOf } from "../base/lists.js";
import type { Clip, LabelledImage, Split } from "../data/dataset.js";
import { readLabelledFrames } from "../data/labelled-frame.js";
import type { Frame } from "../vision/frame.js";
import type { Detection, Model } from "../vision/model.js";
import { passes, searchFrames } from "../vision/search.js";
import { lookBack } from "../vision/stack.js";
import { openStream } from "../vision/stream.js";
import { alarmRuleOf, floorOf } from "../vision/track/tracker.js";
import { worthScoring } from "./metrics.js";
import type { PlayedClip, PlayedFrame } from "./watch.js";

export type OnProgress = (done: number, total: number) => void;

/** In seconds. Times are rounded in a video file, and frames that fall short of a gap by this still count as apart. */
const CLOCK_SLACK = 0.002;

export interface Played {
  readonly split: Split;
  /** For each of the split's images. */
  readonly detections: readonly (readonly Detection[])[];
  readonly clips: readonly PlayedClip[];
  readonly framesPerSecond: number | null;
}

/** Each clip's images, in the order in which they show. */
export function imagesByClip({ images }: Pick<Split, "images">): Map<Clip, LabelledImage[]> {
  const inClips = images.filter(({ clip }) => clip).sort((a, b) => a.frame! - b.frame!);
  return groupBy(inClips, ({ clip }) => clip!);
}

export const isApart = ({ times }: Clip, before: number, after: number, gap: number) =>
  times[after]! - times[before]! >= gap - CLOCK_SLACK;

/** The frames from the first of `own` to the last: all of those, and the others that come `gap` seconds after one. */
export function framesToPlay(
  clip: Clip,
  own: readonly LabelledImage[],
  gap: number,
): Map<number, LabelledImage | undefined> {
  const labelled = new Map(own.map((image) => [image.frame!, image]));
  const frames = new Map<number, LabelledImage | undefined>();
  for (let frame = own[0]!.frame!, last = frame; frame <= own.at(-1)!.frame!; frame++) {
    if (labelled.has(frame) || isApart(clip, last, frame, gap)) frames.set((last = frame), labelled.get(frame));
  }
  return frames;
}

/** A clip whose times are made up would give false rates and waits, so only its boxes are scored. */
function timedOnly(played: Played): Played {
  const { split, clips } = played;
  const untimed = [...imagesByClip(split).keys()].flatMap(({ name, isUntimed }) => (isUntimed ? name : []));
  if (untimed.length === 0) return played;
  const caveat = `no alarms or rates are given for video that records no times: ${firstFew(untimed)}`;
  const timed = clips.filter(({ name }) => !untimed.includes(name));
  return { ...played, split: { ...split, caveats: [...split.caveats, caveat] }, clips: timed };
}

/** With the frames that the model looks back at from each, in order. */
function withPast(model: Model, { times }: Clip, searched: Iterable<number>): number[] {
  const frames: number[] = [];
  for (const frame of searched) {
    let first = frame;
    while (first > (frames.at(-1) ?? -1) + 1 && times[frame]! - times[first]! < lookBack(model)) first--;
    while (first <= frame) frames.push(first++);
  }
  return frames;
}

async function* inGroups<T>(items: AsyncIterable<T>, size: number): AsyncGenerator<T[]> {
  const group: T[] = [];
  for await (const item of items) if (group.push(item) === size) yield group.splice(0);
  if (group.length > 0) yield group;
}

/**
 * The split must have been opened with the model's classes, so that their labels mean the same.
 * Between a clip's labelled frames, the others are searched `gap` seconds apart, for the sake of its tracks.
 */
export async function playSplit(model: Model, split: Split, gap: number, onProgress?: OnProgress): Promise<Played> {
  const [known, labelled] = [JSON.stringify(model.classes), JSON.stringify(split.classes)];
  if (known !== labelled) throw new UserError(`the model's classes are ${known}, but ${split.source} has ${labelled}`);

  const least = Math.min(floorOf(alarmRuleOf(model)), model.threshold);
  const found = new Map<LabelledImage, Detection[]>();
  const record = (image: LabelledImage, detections: readonly Detection[]) => {
    found.set(image, worthScoring(detections, least));
  };
  const tell = () => onProgress?.(found.size, split.images.length);

  const stills = split.images.filter(({ clip }) => !clip);
  const { channels, overlap = 0 } = model;
  const batches = inGroups(readLabelledFrames(stills, channels), model.batch);
  for await (const searched of ahead(batches, overlap, (frames) => searchFrames(model, frames))) {
    for (const detections of searched) record(stills[found.size]!, detections);
    tell();
  }

  const clips = [...imagesByClip(split)].map(([clip, own]) => {
    const searched = framesToPlay(clip, own, gap);
    const read = withPast(model, clip, searched.keys()).map((frame) => ({ ...own[0]!, frame, boxes: [] }));
    return { name: clip.name, times: clip.times, searched, read, frames: [] as PlayedFrame[] };
  });
  const stream = openStream(model, { forTracking: gap < Infinity });
  const turns = clips.flatMap((clip) => clip.read.map(({ frame }, position) => ({ clip, frame, position })));
  const began = performance.now();
  let turn = 0;
  async function play(pixels: Frame) {
    const { clip, frame, position } = turns[turn++]!;
    const time = clip.times[frame]!;
    if (position === 0) stream.reset();
    if (!clip.searched.has(frame)) return stream.skip(pixels, time);
    return { clip, time, image: clip.searched.get(frame), ...(await stream.push(pixels, time)) };
  }
  const everyFrame = clips.flatMap(({ read }) => read);
  for await (const played of ahead(readLabelledFrames(everyFrame, channels), overlap, play)) {
    if (!played) continue;
    const { clip, time, image, detections, motion } = played;
    clip.frames.push({
      time,
      motion,
      detections: detections.filter((each) => passes(each, least)),
      truth: image?.boxes,
    });
    if (image) record(image, detections);
    tell();
  }
  const framesPerSecond = share(1000 * sumOf(clips, ({ frames }) => frames.length), performance.now() - began);
  return timedOnly({ split, detections: split.images.map((image) => found.get(image)!), clips, framesPerSecond });
}

/** The other frames of a split's clips, named as the labelled ones are. */
export function unlabelledFrames(split: Split): LabelledImage[] {
  return [...imagesByClip(split)].flatMap(([clip, own]) => {
    const [first, labelled] = [own[0]!, new Set(own.map(({ frame }) => frame))];
    const renumbered = (text: string, frame: number) => text.replace(/(#\d+)?$/, `#${frame}`);
    return [...clip.times.keys()].flatMap((frame) => {
      const [name, id] = [renumbered(first.name, frame), renumbered(String(first.id), frame)];
      return labelled.has(frame) ? [] : { ...first, name, id, frame, boxes: [] };
    });
  });
}

/**
 * For another detector's results: a list for each of `images`, which are the split's and then its `unlabelledFrames`.
 * A clip with a result on one of those was searched throughout, and any other only where it is labelled.
 */
export function playPredictions(
  split: Split,
  images: readonly LabelledImage[],
  detections: readonly (readonly Detection[])[],
): Played {
  const found = new Map(images.map((image, index) => [image, detections[index]!]));
  const others = imagesByClip({ images: images.slice(split.images.length) });
  const clips = [...imagesByClip(split)].map(([clip, own]) => {
    const between = new Map(others.get(clip)?.map((image) => [image.frame!, found.get(image)!]));
    if ([...between.values()].every(({ length }) => length === 0)) between.clear();
    const frames = [...framesToPlay(clip, own, 0)].map(([frame, image]) => {
      return {
        time: clip.times[frame]!,
        detections: image ? found.get(image) : between.get(frame),
        truth: image?.boxes,
      };
    });
    return { name: clip.name, frames };
  });
  return timedOnly({ split, detections: detections.slice(0, split.images.length), clips, framesPerSecond: null });
}
