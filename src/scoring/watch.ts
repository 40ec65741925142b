/** How well a detector keeps watch on labelled video. docs/evaluation.md defines the figures. */
import { share, sum } from "../base/lists.js";
import type { LabelledBox } from "../data/dataset.js";
import { isCentredIn } from "../vision/box.js";
import type { Detection } from "../vision/model.js";
import { Tracker } from "../vision/track/tracker.js";

/** A rate is null where there is nothing to divide by. */
export interface WatchFigures extends Counts {
  readonly detectionRate: number | null;
  readonly falseAlarmsPerMinute: number | null;
  readonly falseTracksPerMinute: number | null;
  /** In seconds. Null when there is no target, or no alarm for it. */
  readonly timeToFirstAlarm: number | null;
}

export interface VideoMetrics extends WatchFigures {
  readonly framesPerSecond: number | null;
  readonly videos: readonly (WatchFigures & { readonly name: string })[];
}

/**
 * In seconds. Tracks outlast frames, so labels on every tenth frame show nearly all of a video's tracks, and not a tenth.
 * This much of each gap between labelled frames therefore counts towards the rate of false tracks.
 */
const LABEL_REACH = 1;

const COUNTS = [
  "seconds",
  "secondsBetweenLabels",
  "framesWithTarget",
  "framesDetected",
  "detectionsOffTarget",
  "trackedOffTarget",
  "tracksOnTarget",
  "tracksOffTarget",
] as const;
type Counts = Readonly<Record<(typeof COUNTS)[number], number>>;

const countsFrom = (countOf: (name: keyof Counts) => number) =>
  Object.fromEntries(COUNTS.map((name) => [name, countOf(name)])) as Record<keyof Counts, number>;

function figuresOf(counts: Counts, timeToFirstAlarm: number | null): WatchFigures {
  return {
    detectionRate: share(counts.framesDetected, counts.framesWithTarget),
    falseAlarmsPerMinute: share(60 * counts.detectionsOffTarget, counts.seconds),
    falseTracksPerMinute: share(60 * counts.tracksOffTarget, counts.seconds + counts.secondsBetweenLabels),
    timeToFirstAlarm,
    ...counts,
  };
}

/** Scores one video, frame by frame. */
export class Watch {
  private readonly tracker: Tracker;
  private readonly counts = countsFrom(() => 0);
  /** For each track, its detections on a target less those off. */
  private readonly balance = new Map<number, number>();
  private last?: { time: number; step: number; isScored: boolean };
  /** In seconds, since the last labelled frame was shown. */
  private gap?: number;
  private firstTarget?: number;
  private firstAlarm?: number;

  constructor(classes = 1, threshold = 0.3) {
    this.tracker = new Tracker({ classes: Array.from({ length: classes }, (_, label) => `${label}`), threshold });
  }

  /**
   * `reported` pass the threshold; without them, the frame was not searched and only marks time.
   * A frame with no `truth` has no labels: it is tracked through, and not scored.
   */
  add(time: number, reported?: readonly Detection[], truth?: readonly LabelledBox[]): void {
    const { counts, last } = this;
    const step = Math.max(0, time - (last?.time ?? time));
    if (last?.isScored) counts.seconds += step;
    else if (this.gap !== undefined) this.gap += step;
    this.last = { time, step, isScored: truth !== undefined };
    if (!reported) return;
    const named = reported.map((found) => ({ ...found, class: `${found.label}` }));
    const { detections } = this.tracker.update(named, time);
    if (!truth) return;

    counts.secondsBetweenLabels += Math.min(this.gap ?? 0, LABEL_REACH);
    this.gap = 0;
    if (truth.some(({ crowd }) => !crowd)) {
      counts.framesWithTarget++;
      this.firstTarget ??= time;
    }
    let isDetected = false;
    for (const { box, label, track } of detections) {
      const around = truth.filter((target) => target.label === label && isCentredIn(box, target.box));
      const isOnTarget = around.some(({ crowd }) => !crowd);
      if (!isOnTarget && around.length > 0) continue;
      if (isOnTarget) isDetected = true;
      else counts.detectionsOffTarget++;
      if (track === undefined) continue;
      if (isOnTarget) this.firstAlarm ??= time;
      else counts.trackedOffTarget++;
      this.balance.set(track, (this.balance.get(track) ?? 0) + (isOnTarget ? 1 : -1));
    }
    if (isDetected) counts.framesDetected++;
  }

  figures(): WatchFigures {
    const { counts, last, balance, firstAlarm, firstTarget } = this;
    const tracksOnTarget = [...balance.values()].filter((lead) => lead > 0).length;
    // The last frame is shown for as long as the one before it.
    const seconds = counts.seconds + (last?.isScored ? last.step : 0);
    return figuresOf(
      { ...counts, seconds, tracksOnTarget, tracksOffTarget: balance.size - tracksOnTarget },
      firstAlarm === undefined ? null : firstAlarm - firstTarget!,
    );
  }
}

/** The time to the first alarm is the worst video's, so that a drone that raised none cannot hide in a mean. */
export function combine(videos: VideoMetrics["videos"], framesPerSecond: number | null): VideoMetrics {
  const waits = videos.filter((video) => video.framesWithTarget > 0).map((video) => video.timeToFirstAlarm ?? Infinity);
  const worst = Math.max(...waits);
  const totals = countsFrom((name) => sum(videos.map((video) => video[name])));
  return { ...figuresOf(totals, Number.isFinite(worst) ? worst : null), framesPerSecond, videos };
}
