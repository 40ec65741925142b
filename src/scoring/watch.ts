/** How well a detector keeps watch on labelled video. docs/evaluation.md defines the figures. */
import { clamp, share, sumOf } from "../base/lists.js";
import type { LabelledBox } from "../data/dataset.js";
import { isCentredIn } from "../vision/box.js";
import type { CameraMotion } from "../vision/camera.js";
import type { AlarmRule, Detection, ModelFacts } from "../vision/model.js";
import { isReported } from "../vision/search.js";
import { Linker, type Track } from "../vision/track/linker.js";
import { alarmRuleOf, floorOf } from "../vision/track/tracker.js";
import {
  alarmCurves,
  alarmsAt,
  alarmTime,
  STEPS,
  type AlarmCurves,
  type AlarmFigures,
  type ClipTracks,
} from "./alarms.js";

/** What turns scores into reports and alarms. */
export type Judging = Pick<ModelFacts, "classes" | "threshold" | "thresholds" | "alarm">;

export interface PlayedFrame {
  readonly time: number;
  /** The weak ones too. Without them, the frame was not searched and only marks time. */
  readonly detections?: readonly Detection[];
  readonly motion?: CameraMotion;
  /** A frame with no labels is tracked through, and not scored. */
  readonly truth?: readonly LabelledBox[];
}

export interface PlayedClip {
  readonly name: string;
  readonly frames: readonly PlayedFrame[];
}

/** A rate is null where there is nothing to divide by. */
export interface WatchFigures extends Counts {
  readonly detectionRate: number | null;
  readonly falseAlarmsPerMinute: number | null;
  readonly falseTracksPerMinute: number | null;
  /** In seconds. Null when there is no target, or no alarm for it. */
  readonly timeToFirstAlarm: number | null;
}

export interface ClipMetrics extends WatchFigures, ClipTracks {
  readonly name: string;
}

export interface VideoMetrics extends WatchFigures {
  readonly framesPerSecond: number | null;
  readonly alarms: AlarmFigures & { readonly rule: AlarmRule; readonly curves: AlarmCurves };
  readonly videos: readonly ClipMetrics[];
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

/** 1 on a target and -1 off. In a crowd, or in a frame with no labels, 0. */
function voteOf({ box, label }: Detection, truth: PlayedFrame["truth"]): number {
  const around = truth?.filter((target) => target.label === label && isCentredIn(box, target.box));
  return around?.length === 0 ? -1 : Number(around?.some(({ crowd }) => !crowd) ?? 0);
}

function durationsOf(frames: readonly PlayedFrame[]) {
  let [seconds, secondsBetweenLabels, gap] = [0, 0, -Infinity];
  frames.forEach(({ time, truth }, index) => {
    // The last frame is shown for as long as the one before it.
    const next = frames[index + 1]?.time ?? 2 * time - (frames[index - 1]?.time ?? time);
    const shown = Math.max(0, next - time);
    if (truth) secondsBetweenLabels += clamp(gap, 0, LABEL_REACH);
    if (truth) seconds += shown;
    gap = truth ? 0 : gap + shown;
  });
  return { seconds, secondsBetweenLabels };
}

/** One track, as one class. */
interface Followed {
  readonly label: number;
  readonly peaks: [number, number][];
  /** Of its detections that were scored. */
  readonly votes: { time: number; vote: number; isReported: boolean }[];
}

/** Tracks as `detect --track` does. What reaches no level is kept too, so that the result serves every level. */
function follow(frames: readonly PlayedFrame[], judging: Judging): Followed[] {
  const rule = alarmRuleOf(judging);
  const floor = floorOf(rule);
  const linker = new Linker<Detection & { class: string }>(
    rule,
    judging.classes.map((_, label) => `${label}`),
  );
  const followed = new Map<Track<Detection & { class: string }>, Followed[]>();
  for (const { time, detections, motion, truth } of frames) {
    if (!detections) continue;
    const named = detections.flatMap((found) => (found.score >= floor ? { ...found, class: `${found.label}` } : []));
    for (const track of linker.update(named, time, motion).seen) {
      if (!followed.has(track))
        followed.set(
          track,
          judging.classes.map((_, label) => ({ label, peaks: [], votes: [] })),
        );
      for (const { label, peaks, votes } of followed.get(track)!) {
        const found = track.last.byClass.get(`${label}`);
        const vote = found ? voteOf(found, truth) : 0;
        if (found && vote) votes.push({ time, vote, isReported: isReported(judging, found) });
        const evidence = Math.floor(STEPS * (track.evidence.get(`${label}`) ?? 0)) / STEPS;
        if (track.isEstablished && evidence >= floor && evidence > (peaks.at(-1)?.[1] ?? -1))
          peaks.push([time, evidence]);
      }
    }
  }
  return [...followed.values()].flat().filter(({ peaks, votes }) => peaks.length > 0 && votes.length > 0);
}

/** A user sees only the reported detections, so the weak ones decide only for a track that has no others. */
function isOnTarget({ votes }: Followed): boolean {
  const reported = votes.filter((each) => each.isReported);
  return sumOf(reported.length > 0 ? reported : votes, ({ vote }) => vote) > 0;
}

export function watchClip({ name, frames }: PlayedClip, judging: Judging): ClipMetrics {
  const counts = { ...countsFrom(() => 0), ...durationsOf(frames) };
  const firstTargets = judging.classes.map((): number | null => null);
  for (const { time, detections = [], truth } of frames) {
    const present = new Set(truth?.flatMap(({ crowd, label }) => (crowd ? [] : label)));
    const reported = detections.filter((found) => isReported(judging, found));
    const votes = reported.map((found) => voteOf(found, truth));
    for (const label of present) firstTargets[label] ??= time;
    counts.framesWithTarget += present.size;
    counts.framesDetected += new Set(reported.flatMap(({ label }, at) => (votes[at] === 1 ? label : []))).size;
    counts.detectionsOffTarget += votes.filter((vote) => vote < 0).length;
  }

  const { scores } = alarmRuleOf(judging);
  const firstAlarms = judging.classes.map(() => Infinity);
  const tracks = follow(frames, judging).map((followed) => {
    const track = { label: followed.label, isOnTarget: isOnTarget(followed), peaks: followed.peaks };
    const raised = alarmTime(track, scores[track.label]!);
    if (raised === undefined) return track;
    counts[track.isOnTarget ? "tracksOnTarget" : "tracksOffTarget"]++;
    counts.trackedOffTarget += followed.votes.filter((at) => at.isReported && at.vote < 0 && at.time >= raised).length;
    if (track.isOnTarget) firstAlarms[track.label] = Math.min(firstAlarms[track.label]!, raised);
    return track;
  });
  // The slowest class's, so that a bird that was found cannot hide a drone that was not.
  const wait = Math.max(...firstTargets.flatMap((shown, label) => (shown === null ? [] : firstAlarms[label]! - shown)));
  const figures = figuresOf(counts, Number.isFinite(wait) ? Math.max(0, wait) : null);
  return { name, ...figures, secondsWatched: counts.seconds + counts.secondsBetweenLabels, firstTargets, tracks };
}

/** The time to the first alarm is the worst video's, so that a drone that raised none cannot hide in a mean. */
export function watchClips(
  clips: readonly PlayedClip[],
  judging: Judging,
  framesPerSecond: number | null,
): VideoMetrics {
  const videos = clips.map((clip) => watchClip(clip, judging));
  const waits = videos.filter((video) => video.framesWithTarget > 0).map((video) => video.timeToFirstAlarm ?? Infinity);
  const worst = Math.max(...waits);
  const totals = countsFrom((name) => sumOf(videos, (video) => video[name]));
  const rule = alarmRuleOf(judging);
  const alarms = { rule, ...alarmsAt(videos, rule.scores), curves: alarmCurves(videos, rule) };
  return { ...figuresOf(totals, Number.isFinite(worst) ? worst : null), framesPerSecond, alarms, videos };
}
