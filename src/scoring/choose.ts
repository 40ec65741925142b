/** What `min_score: auto` ships: each class's threshold, and the alarm rule. */
import { sumOf } from "../base/lists.js";
import { isCentredIn } from "../vision/box.js";
import { SCORE_FLOOR, type AlarmRule, type EvidenceRule } from "../vision/model.js";
import { weightBySize } from "../vision/track/weight.js";
import { alarmCurves, falsePeaks, hoursOf, STEPS, targetPeaks, type ClipTracks } from "./alarms.js";
import { sizeWeights, type Scored } from "./by-size.js";
import { precisionRecall } from "./curve.js";
import { ruleForRate } from "./false-alarms.js";
import { withOperatingPoint, type OperatingPoint } from "./operating-point.js";
import type { Played } from "./play.js";
import { verdictsOf, type Guess, type Verdicts } from "./verdicts.js";
import { watchClip, type Judging, type PlayedClip } from "./watch.js";

/** In seconds: the lengths of memory that are tried on video, and the one that is taken without. */
const MEMORIES = [0.5, 1, 2];
const MEMORY_FROM_STILLS = 1;
/** The limits of flutter that are tried on video. Each costs so many false alarms, so that it must do some good. */
const FLUTTERS = [null, 0.25, 0.125, 0.08];
const FLUTTER_COST = 0.5;
/** In false alarms: what a clip costs when its target has raised no alarm within so many seconds. These add up. */
const DEADLINES = [
  { seconds: 2, cost: 0.15 },
  { seconds: 4, cost: 0.5 },
  { seconds: Infinity, cost: 1.5 },
];
/** In false boxes: the cost of a target below the level in one still. It is low, since a track has many frames to try. */
const STILL_MISS_COST = 0.2;
/** How far a peak of evidence may be expected to move in another scene. */
const DRIFT = 0.02;

const thresholdsOf = ({ classes, threshold, thresholds }: Judging) => thresholds ?? classes.map(() => threshold);

const ofClass = ({ targets, guesses }: Verdicts, label: number): Verdicts => ({
  targets: targets.filter((target) => target.label === label),
  guesses: guesses.filter((guess) => guess.label === label),
});

/** Where each class's F1 peaks. A class of which nothing was found above the floor keeps `fallback`. */
function chooseThresholds(verdicts: Verdicts, classes: readonly string[], fallback: number): number[] {
  return classes.map((_, label) => {
    const { suggested } = precisionRecall(ofClass(verdicts, label));
    return Math.max(SCORE_FLOOR, suggested?.threshold ?? fallback);
  });
}

interface Peaks {
  readonly values: readonly number[];
  /** Of each one that ends up on the wrong side of the level. */
  readonly cost: number;
}

/**
 * The level of least cost, where each peak counts by its chance of drifting to the wrong side. So the level sits in the
 * middle of a gap, not at its edge. A false peak at the floor stands for the tracks that were too faint to follow.
 */
function balance(targets: readonly Peaks[], falses: readonly number[]): { level: number; cost: number } {
  const crosses = (margin: number) => 1 / (1 + Math.exp(margin / DRIFT));
  let best = { level: SCORE_FLOOR, cost: Infinity };
  for (let step = SCORE_FLOOR * STEPS; step < STEPS; step += 5) {
    const level = step / STEPS;
    const missed = sumOf(targets, ({ values, cost }) => cost * sumOf(values, (peak) => crosses(peak - level)));
    const cost = missed + crosses(level - SCORE_FLOOR) + sumOf(falses, (peak) => crosses(level - peak));
    if (cost < best.cost) best = { level, cost };
  }
  return best;
}

const cheapest = <Choice extends { cost: number }>(choices: readonly Choice[]) =>
  choices.reduce((best, choice) => (choice.cost < best.cost ? choice : best));

/**
 * `trackedBy` gives the same clips' tracks under any rule. `fallbacks` has a level for each class, which it keeps if
 * none of its targets was tracked.
 */
export function chooseAlarmRule(
  trackedBy: (rule: EvidenceRule) => readonly ClipTracks[],
  fallbacks: readonly number[],
): AlarmRule {
  const rules = MEMORIES.map((seconds) => {
    const tries = FLUTTERS.map((limit) => ({
      limit,
      clips: trackedBy({ seconds, flutter: fallbacks.map(() => limit) }),
    }));
    const chosen = fallbacks.map((fallback, label) => {
      if (!targetPeaks(tries[0]!.clips, label).some(Boolean)) return { level: fallback, limit: null, cost: 0 };
      const choices = tries.map(({ limit, clips }) => {
        const targets = DEADLINES.map(({ seconds, cost }) => ({ values: targetPeaks(clips, label, seconds), cost }));
        const { level, cost } = balance(targets, falsePeaks(clips, label));
        return { level, limit, cost: cost + (limit ? FLUTTER_COST : 0) };
      });
      return cheapest(choices);
    });
    return { seconds, chosen, cost: sumOf(chosen, ({ cost }) => cost) };
  });
  const { seconds, chosen } = cheapest(rules);
  const flutter = chosen.map(({ limit }) => limit);
  return { scores: chosen.map(({ level }) => level), seconds, ...(flutter.some(Boolean) && { flutter }) };
}

/** Absent where no class has enough targets to tell. */
function weightsOfClasses(frames: readonly Scored[], { classes }: Judging): Pick<EvidenceRule, "bySize"> {
  const bySize = classes.map((_, label) => sizeWeights(frames, label));
  return bySize.some((weights) => weights.length > 1) ? { bySize } : {};
}

const trackWith = (clips: readonly PlayedClip[], judging: Judging, alarm: AlarmRule) =>
  clips.map((clip) => watchClip(clip, { ...judging, alarm }));

export function alarmRuleFromClips(clips: readonly PlayedClip[], judging: Judging): AlarmRule {
  const scores = thresholdsOf(judging);
  const weights = weightsOfClasses(
    clips.flatMap(({ frames }) => frames),
    judging,
  );
  const trackedBy = (rule: EvidenceRule) => trackWith(clips, judging, { ...rule, ...weights, scores });
  return { ...chooseAlarmRule(trackedBy, scores), ...weights };
}

/** Stills have no tracks, so each target's best score, and each other box's, stands for a track's mean. */
export function alarmRuleFromStills({ split, detections }: Omit<Played, "clips">, judging: Judging): AlarmRule {
  const clear = detections.map((found) => found.filter(({ score }) => score >= SCORE_FLOOR));
  const stills = split.images.map(({ boxes }, index) => ({ truth: boxes, detections: clear[index] }));
  const [weights, verdicts] = [weightsOfClasses(stills, judging), verdictsOf(split.images, clear, judging)];
  const scores = thresholdsOf(judging).map((fallback, label) => {
    const { targets, guesses } = ofClass(verdicts, label);
    const weighed = ({ score, box }: Guess) => score * weightBySize(weights.bySize?.[label], box);
    const values = targets.flatMap(({ foundBy }) => (foundBy ? weighed(foundBy) : []));
    const falses = guesses.filter(
      ({ image, box }) => !image.boxes.some((target) => target.label === label && isCentredIn(box, target.box)),
    );
    return values.length > 0 ? balance([{ values, cost: STILL_MISS_COST }], falses.map(weighed)).level : fallback;
  });
  return { scores, seconds: MEMORY_FROM_STILLS, ...weights };
}

export interface Wishes {
  /** Whether the spec says `min_score: auto`. */
  readonly isAuto: boolean;
  /** An hour. It sets the alarm rule, whatever the spec says. */
  readonly falseAlarms?: number;
}

export function chooseOperatingPoint(
  played: Played,
  given: Judging,
  { isAuto, falseAlarms }: Wishes,
  log?: (line: string) => void,
): OperatingPoint {
  const [{ split, detections, clips }, { classes, threshold }] = [played, given];
  const clear = detections.map((found) => found.filter(({ score }) => score >= SCORE_FLOOR));
  const thresholds = isAuto ? chooseThresholds(verdictsOf(split.images, clear, given), classes, threshold) : undefined;
  const judging = withOperatingPoint(given, { thresholds });
  if (hoursOf(clips.map((clip) => watchClip(clip, judging))) === 0) {
    return { thresholds, alarm: thresholds && alarmRuleFromStills(played, judging) };
  }
  const balanced = alarmRuleFromClips(clips, judging);
  const curves = alarmCurves(trackWith(clips, judging, balanced), balanced);
  const asked = falseAlarms === undefined ? undefined : ruleForRate(curves, falseAlarms, classes, log);
  return { thresholds, alarm: asked ?? (isAuto ? balanced : undefined), alarmCurves: curves };
}
