/** Scoring while training: how much of val is searched, and the thresholds and alarm rule that follow from it. */
import { clamp, spread, sumOf } from "../base/lists.js";
import type { LabelledImage, Split } from "../data/dataset.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import { chooseOperatingPoint, type Wishes } from "../scoring/choose.js";
import { scorePlayed } from "../scoring/evaluate.js";
import { requireMeasurable } from "../scoring/false-alarms.js";
import type { Scoring } from "../scoring/metrics.js";
import { withOperatingPoint, type OperatingPoint } from "../scoring/operating-point.js";
import { framesToPlay, imagesByClip, isApart, playSplit, type OnProgress } from "../scoring/play.js";
import type { Model } from "../vision/model.js";
import type { Size } from "../vision/size.js";

/** A forward pass costs about a third of a training step, pixel for pixel. */
const FORWARD_SHARE = 1 / 3;
/** Along the way, a larger val is scored on the frames that cost so many steps, within bounds. */
const [SAMPLE_STEPS, FEWEST_SAMPLED, MOST_SAMPLED] = [50, 64, 500];
/** Each clip takes a while to open. */
const SAMPLE_CLIPS = 25;
/** At the end, clips are searched at a lower rate when they would cost more than this share of the training... */
const FINAL_SHARE = 0.1;
/** ...but at no less than this many frames a second, below which tracks break. */
const LEAST_RATE = 7.5;
/** Clips are then left out, so that scoring costs no more than the training, down to this many frames. */
const LEAST_FINAL_FRAMES = 1500;

export interface Validated {
  readonly scoring: Scoring;
  readonly operating: OperatingPoint;
  /** What a user should know of how the point was chosen. */
  readonly notes: readonly string[];
}

export interface Validation {
  /** The same frames at every call, so that checkpoints can be compared. */
  score(onImage: OnProgress): Promise<Validated>;
  /** A guess at how long that takes. */
  readonly costInSteps: number;
  /** For the end of a run of `steps`. Absent where `score` already takes all of val. */
  readonly scoreFully?: (steps: number, onImage: OnProgress) => Promise<Validated>;
}

/** Refuses a rate that val cannot measure, and says what `auto` becomes with no val. */
export function checkWishes(detector: CompiledDetector, val: Split | undefined, falseAlarms?: number): string[] {
  if (falseAlarms !== undefined) requireMeasurable(falseAlarms, val);
  const rule = val ? undefined : detector.deployment().rule;
  return rule?.isAuto ? [`note: with no val split to choose on, min_score: auto is ${rule.threshold}`] : [];
}

function part(val: Split, images: readonly LabelledImage[]): Split {
  const left = val.images.length - images.length;
  return {
    ...val,
    images,
    leftOut: [...val.leftOut, ...(left > 0 ? [{ reason: "sample" as const, images: left }] : [])],
  };
}

/** Each is `gap` seconds or more after the one before. `own` are one clip's, in order. */
function thinned(own: readonly LabelledImage[], gap: number): LabelledImage[] {
  let last: number | undefined;
  return own.filter(({ clip, frame }) => {
    if (last !== undefined && !isApart(clip!, last, frame!, gap)) return false;
    last = frame;
    return true;
  });
}

/** `stepPixels` are those of one training step's windows. */
export function validation(model: Model, val: Split, stepPixels: number, wishes: Wishes): Validation {
  const stills = val.images.filter(({ clip }) => !clip);
  const clips = [...imagesByClip(val).values()];
  const framesAt = (gap: number) => sumOf(clips, (own) => framesToPlay(own[0]!.clip!, thinned(own, gap), gap).size);
  const area = ({ width, height }: Size) => width * height;
  const pixels = sumOf(val.images, (image) => Math.max(area(image), area(model.size))) / val.images.length;
  const frameInSteps = (FORWARD_SHARE * pixels) / stepPixels;

  async function validate(images: readonly LabelledImage[], gap: number, onImage: OnProgress): Promise<Validated> {
    const played = await playSplit(model, part(val, images), gap, onImage);
    // Frames that are far apart show no tracks.
    const usable = gap === Infinity ? { ...played, clips: [] } : played;
    const notes: string[] = [];
    const operating = chooseOperatingPoint(usable, model, wishes, (line) => notes.push(line));
    return { scoring: scorePlayed(usable, withOperatingPoint(model, operating)), operating, notes };
  }

  const all = stills.length + framesAt(0);
  const sampled = clamp(Math.round(SAMPLE_STEPS / frameInSteps), FEWEST_SAMPLED, MOST_SAMPLED);
  // A sample shows no tracks, so short clips are always played whole.
  if (all <= (clips.length > 0 ? MOST_SAMPLED : sampled))
    return { score: (onImage) => validate(val.images, 0, onImage), costInSteps: all * frameInSteps };

  const sample = spread([...stills, ...spread(clips, SAMPLE_CLIPS).flat()], sampled);
  return {
    score: (onImage) => validate(sample, Infinity, onImage),
    costInSteps: sample.length * frameInSteps,
    async scoreFully(steps, onImage) {
      const training = steps / frameInSteps;
      const gap = framesAt(0) <= Math.max(FINAL_SHARE * training, LEAST_FINAL_FRAMES) ? 0 : 1 / LEAST_RATE;
      const affordable = Math.ceil((clips.length * Math.max(training, LEAST_FINAL_FRAMES)) / (framesAt(gap) || 1));
      const played = spread(clips, affordable).flatMap((own) => thinned(own, gap));
      return validate([...stills, ...played], gap, onImage);
    },
  };
}
