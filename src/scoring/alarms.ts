/**
 * Alarms at any level, from the tracks of one pass over labelled clips. An alarm is a track whose evidence for a class
 * reaches that class's level. It is false unless most of the track's detections are centred in a target of the class.
 */
import { median, share, sumOf } from "../base/lists.js";
import { SCORE_FLOOR, type EvidenceRule } from "../vision/model.js";

/** One track, as one class. */
export interface TrackPeaks {
  readonly label: number;
  readonly isOnTarget: boolean;
  /** Each time, in the clip's seconds, at which its evidence was higher than ever before, and that evidence. */
  readonly peaks: readonly (readonly [number, number])[];
}

export interface ClipTracks {
  /** In seconds: the footage in which a false alarm would have been counted. */
  readonly secondsWatched: number;
  /** For each class, when its first target shows. */
  readonly firstTargets: readonly (number | null)[];
  readonly tracks: readonly TrackPeaks[];
}

/** A clip counts once for each class that it has a target of. */
export interface AlarmFigures {
  readonly clipsWithTarget: number;
  readonly clipsAlarmed: number;
  /** In seconds from a clip's first target, among the clips that alarmed. */
  readonly medianTimeToAlarm: number | null;
  readonly falseAlarms: number;
  readonly falseAlarmsPerHour: number | null;
}

export interface AlarmPoint extends AlarmFigures {
  readonly score: number;
}

/** What each level would give, with evidence gathered in one way. */
export interface AlarmCurves extends EvidenceRule {
  readonly hours: number;
  /** For each class, from the level with no false alarm down to the lowest. */
  readonly points: readonly (readonly AlarmPoint[])[];
}

/** Evidence is recorded, and levels are chosen, to one part in this many. */
export const STEPS = 1000;
/** How far a peak of evidence may be expected to move in another scene. */
export const DRIFT = 0.02;
/** A curve has a point for each count of false alarms, until the next count is less than this share more. */
const RESOLUTION = 0.1;

export const hoursOf = (clips: readonly ClipTracks[]) => sumOf(clips, (clip) => clip.secondsWatched) / 3600;
export const alarmTime = ({ peaks }: TrackPeaks, level: number) => peaks.find(([, evidence]) => evidence >= level)?.[0];

/** `scores` has each class's level; a class with none is left out. */
export function alarmsAt(clips: readonly ClipTracks[], scores: readonly (number | undefined)[]): AlarmFigures {
  const waits: number[] = [];
  let falseAlarms = 0;
  for (const { tracks, firstTargets } of clips) {
    scores.forEach((level, label) => {
      if (level === undefined) return;
      let first = Infinity;
      for (const track of tracks) {
        const time = track.label === label ? alarmTime(track, level) : undefined;
        if (time !== undefined && track.isOnTarget) first = Math.min(first, time);
        else if (time !== undefined) falseAlarms++;
      }
      const shown = firstTargets[label] ?? null;
      if (shown !== null) waits.push(Math.max(0, first - shown));
    });
  }
  const alarmed = waits.filter(Number.isFinite);
  return {
    clipsWithTarget: waits.length,
    clipsAlarmed: alarmed.length,
    medianTimeToAlarm: median(alarmed),
    falseAlarms,
    falseAlarmsPerHour: share(falseAlarms, hoursOf(clips)),
  };
}

const peakBy = ({ peaks }: TrackPeaks, time: number) => peaks.findLast(([at]) => at <= time)?.[1] ?? 0;

/** For each clip with a target of the class, the most evidence on one within `seconds` of its showing. */
export function targetPeaks(clips: readonly ClipTracks[], label: number, seconds = Infinity): number[] {
  return clips.flatMap(({ tracks, firstTargets }) => {
    const shown = firstTargets[label] ?? null;
    const own = tracks.filter((track) => track.label === label && track.isOnTarget);
    return shown === null ? [] : own.reduce((most, track) => Math.max(most, peakBy(track, shown + seconds)), 0);
  });
}

/** Highest first. */
export function falsePeaks(clips: readonly ClipTracks[], label: number): number[] {
  const tracks = clips.flatMap((clip) => clip.tracks).filter((track) => track.label === label && !track.isOnTarget);
  return tracks.map((track) => peakBy(track, Infinity)).sort((a, b) => b - a);
}

/** Each level lies midway between the false track that it just keeps out and the next peak above, true or false, if any. */
function curveOf(clips: readonly ClipTracks[], label: number): AlarmPoint[] {
  const [falses, targets] = [falsePeaks(clips, label), targetPeaks(clips, label)];
  const levels = new Set<number>();
  let next = 0;
  for (const [count, peak] of [...falses, 0].entries()) {
    if (count < next && count < falses.length) continue;
    next = count * (1 + RESOLUTION);
    const below = Math.max(peak, SCORE_FLOOR);
    const higher = [...falses, ...targets].filter((each) => each > below);
    const above = higher.reduce(
      (least, each) => Math.min(least, each),
      higher.length > 0 ? 1 : Math.min(1, below + 2 * DRIFT),
    );
    levels.add(Math.ceil((Math.round(STEPS * below) + Math.round(STEPS * above)) / 2) / STEPS);
  }
  const only = (score: number) => Array.from({ length: label + 1 }, (_, each) => (each === label ? score : undefined));
  return [...levels].map((score) => ({ score, ...alarmsAt(clips, only(score)) }));
}

/** The rule is the one by which the clips were tracked. */
export function alarmCurves(clips: readonly ClipTracks[], { seconds, bySize, flutter }: EvidenceRule): AlarmCurves {
  const points = (clips[0]?.firstTargets ?? []).map((_, label) => curveOf(clips, label));
  return { seconds, ...(bySize && { bySize }), ...(flutter && { flutter }), hours: hoursOf(clips), points };
}
