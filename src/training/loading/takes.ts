/**
 * Which frame each training sample shows, when the frames are in videos and do not all fit in memory.
 *
 * Clips are cut into stretches. A take is every n-th frame of a stretch, decoded in one go: neighbours are near
 * copies, so little is lost. Takes go round the shuffled stretches, with other frames each time round. Samples are
 * drawn from the latest few hundred takes, and after each turn of samples the oldest gives way to the next.
 * All of it follows from the data and the seed, and none from the machine.
 */
import { clamp, groupBy, sum, sumOf } from "../../base/lists.js";
import { Random } from "../../base/random.js";
import type { LabelledImage } from "../../data/dataset.js";
import { withPast } from "../../data/labelled-frame.js";
import { keyBefore, START_PIXELS } from "../../media/video-frames.js";
import type { BatchSource } from "./batches.js";
import { copiesPerImage, drawEvenly, sampleOrder, shuffle, type Sample } from "./epochs.js";

const POOL_BYTES = 2 ** 30;
/** About how many frames a stretch has, where key frames allow. */
const STRETCH_FRAMES = 400;
/** More would mix hardly better, and each must be decoded before training is up to speed. */
const MOST_TAKES_HELD = 256;
const FEWEST_FRAMES_A_TAKE = 4;
/** A take keeps this many frames, or a tenth of a longer stretch. More would add little but time to convert them. */
const MOST_FRAMES_A_TAKE = 40;
const LEAST_STRIDE = 10;
/** Converting and passing on a frame costs as much as decoding this many. */
const KEEPING_COST = 10;
/** Pixels decoded for each pixel of a window. The smallest detector's step costs about 15 times as much. */
const DECODING_BUDGET = 10;
/** How often a take's frame is shown, on average, when even that is over the budget. */
const MOST_SHOWINGS = 24;
/** Steps of this size spread the takes of a stretch most evenly over its frames. */
const GOLDEN = (Math.sqrt(5) - 1) / 2;

export interface TakenSample extends Sample {
  /** The number of the take that holds its frame; a still has none. */
  readonly take?: number;
}

export interface Schedule {
  /** Samples are numbered from the start of the run. */
  readonly sampleAt: (sample: number) => TakenSample;
  /** A take's frames, in order. Takes are numbered from 0; there is none past the last. */
  readonly takeAt: (take: number) => readonly LabelledImage[] | undefined;
  /** A take is never needed after the one this many later. */
  readonly held: number;
}

type Stretch = readonly LabelledImage[];

/** Each starts at a key frame, since decoding must. */
function stretchesOf(frames: readonly LabelledImage[]): Stretch[] {
  return [...groupBy(frames, ({ clip }) => clip!)].flatMap(([clip, own]) => {
    const length = clip.times.length / Math.ceil(clip.times.length / STRETCH_FRAMES);
    const inOrder = own.sort((a, b) => a.frame! - b.frame!);
    return [...groupBy(inOrder, ({ frame }) => Math.floor(clip.keyFrames[keyBefore(clip, frame!)]! / length)).values()];
  });
}

/** What decoding `kept` frames of a stretch costs, in pixels decoded. */
function costOf(stretch: Stretch, kept: number): number {
  const { clip, frame, width, height } = stretch[0]!;
  const decoded = stretch.at(-1)!.frame! + 1 - clip!.keyFrames[keyBefore(clip!, frame!)]!;
  return START_PIXELS + width * height * (decoded + KEEPING_COST * kept);
}

/** Returns the same as `make`, and remembers its last few results. */
function remembering<T>(make: (key: number) => T, most: number): (key: number) => T {
  const known = new Map<number, T>();
  return (key) => {
    if (!known.has(key)) known.set(key, make(key));
    if (known.size > most) known.delete(known.keys().next().value!);
    return known.get(key)!;
  };
}

export function scheduleOf({ images, plan, channels, past = [], seed, poolBytes = POOL_BYTES }: BatchSource): Schedule {
  const { augment, window } = plan;
  const [frames, stills] = [images.filter(({ clip }) => clip), images.filter(({ clip }) => !clip)];
  const stretches = shuffle(stretchesOf(frames), new Random(seed, "stretches"));
  // Levels of more than 8 bits are kept as floats.
  const frameBytes = ({ width, height, clip }: LabelledImage) => width * height * channels * (clip!.deep ? 4 : 1);
  const bytesOf = (image: LabelledImage) => frameBytes(image) * (1 + past.length);
  // Neighbours share their earlier frames, unless each scales them by its own range.
  const bytesOfWhole = (stretch: Stretch) =>
    stretch[0]!.clip!.deep ? sumOf(stretch, bytesOf) : sumOf(withPast(stretch, past, true), frameBytes);

  if (sumOf(stretches, bytesOfWhole) <= poolBytes) {
    const takeOf = new Map(stretches.flatMap((stretch, take) => stretch.map((image) => [image, take] as const)));
    const order = sampleOrder(images, augment, seed);
    const sampleAt = (sample: number) => ({ ...order(sample), take: takeOf.get(order(sample).image) });
    return { sampleAt, takeAt: (take) => stretches[take], held: stretches.length };
  }

  const largest = stretches.reduce((most, [image]) => Math.max(most, bytesOf(image!)), 0);
  const room = Math.floor(poolBytes / largest / FEWEST_FRAMES_A_TAKE);
  const held = clamp(room, 1, Math.min(stretches.length, MOST_TAKES_HELD));
  // One take more is on its way in, and one on its way out.
  const keptOf = ({ 0: first, length }: Stretch) => {
    const most = Math.min(length, Math.max(MOST_FRAMES_A_TAKE, length / LEAST_STRIDE));
    return Math.floor(clamp(poolBytes / (held + 2) / bytesOf(first!), 1, most));
  };
  const takeAt = (take: number) => {
    const [index, round] = [take % stretches.length, Math.floor(take / stretches.length)];
    const [stretch, phase] = [stretches[index]!, (new Random(seed, "take", index).next() + round * GOLDEN) % 1];
    const length = keptOf(stretch);
    return Array.from({ length }, (_, at) => stretch[Math.floor(((at + phase) * stretch.length) / length)]!);
  };

  const copies = augment.kind === "weighted" ? copiesPerImage(frames, augment) : [];
  const copiesOf = new Map(copies.map((count, index) => [frames[index]!, count]));
  // A kept frame stands for the others of its stretch, so that every frame is shown equally often in the long run.
  const choicesIn = remembering((take) => {
    const kept = takeAt(take);
    const weight = stretches[take % stretches.length]!.length / kept.length;
    return kept.flatMap((image) => [
      { image, take, transformed: augment.kind === "online", weight },
      ...(copiesOf.has(image) ? [{ image, take, transformed: true, weight: weight * copiesOf.get(image)! }] : []),
    ]);
  }, 2 * held);

  const keptInAll = sum(stretches.map(keptOf));
  const cost = sumOf(stretches, (stretch) => costOf(stretch, keptOf(stretch) * (1 + past.length)));
  const showings = clamp(cost / (DECODING_BUDGET * window.width * window.height) / keptInAll, 1, MOST_SHOWINGS);
  const fromVideo = Math.ceil((showings * keptInAll) / stretches.length);
  // Stills come between, in their own order, and as often as their share of the images.
  const startOf = (turn: number) => Math.ceil((turn * fromVideo * images.length) / frames.length);
  const stillsBefore = (turn: number) => startOf(turn) - turn * fromVideo;
  const stillAt = sampleOrder(stills, augment, seed);

  const listTurn = remembering((turn): TakenSample[] => {
    const random = new Random(seed, "turn", turn);
    const choices = Array.from({ length: held }, (_, age) => choicesIn(turn + age)).flat();
    const weights = choices.map(({ weight }) => weight);
    const drawn = drawEvenly(weights, fromVideo, random).map((index) => choices[index]!);
    const [first, end] = [stillsBefore(turn), stillsBefore(turn + 1)];
    const others = Array.from({ length: end - first }, (_, index) => stillAt(first + index));
    return shuffle([...drawn, ...others], random);
  }, 4);
  const sampleAt = (sample: number) => {
    const turn = Math.floor((sample * frames.length) / (fromVideo * images.length));
    return listTurn(turn)[sample - startOf(turn)]!;
  };
  return { sampleAt, takeAt, held };
}
