/** What `min_score: auto` ships: each class's threshold, and the alarm rule. */
import { sumOf } from "../base/lists.js";
import type { LabelledImage } from "../data/dataset.js";
import { isCentredIn } from "../vision/box.js";
import { SCORE_FLOOR, type AlarmRule, type Detection, type EvidenceRule } from "../vision/model.js";
import { weightBySize } from "../vision/track/weight.js";
import { alarmCurves, DRIFT, falsePeaks, STEPS, targetPeaks, type ClipTracks } from "./alarms.js";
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

/** What stands for a class's tracks where there are none: each target's best score in a still, and each other box's. */
interface StillScores {
  readonly targets: readonly number[];
  readonly falses: readonly number[];
  /** The level, where no target was found at all. */
  readonly fallback: number;
  /** The limit that was chosen for the weights that these started from. */
  readonly flutter?: number | null;
}

function levelWithoutTracks({ targets, falses, fallback }: StillScores, falseTracks: readonly number[]): number {
  if (targets.length === 0) return fallback;
  return balance([{ values: targets, cost: STILL_MISS_COST }], [...falses, ...falseTracks]).level;
}

/** `trackedBy` gives the same clips' tracks under any rule. `stills` has an entry for each class. */
export function chooseAlarmRule(
  trackedBy: (rule: EvidenceRule) => readonly ClipTracks[],
  stills: readonly StillScores[],
): AlarmRule {
  const plain = trackedBy({ seconds: MEMORY_FROM_STILLS });
  const isTracked = stills.map((_, label) => targetPeaks(plain, label).some(Boolean));
  const rules = (isTracked.includes(true) ? MEMORIES : [MEMORY_FROM_STILLS]).map((seconds) => {
    const tries = FLUTTERS.map((limit) => ({
      limit,
      clips: trackedBy({ seconds, flutter: stills.map(() => limit) }),
    }));
    const chosen = stills.map((scores, label) => {
      if (!isTracked[label])
        return {
          level: levelWithoutTracks(scores, falsePeaks(tries[0]!.clips, label)),
          limit: scores.flutter ?? null,
          cost: 0,
        };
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

/** From played clips, and from `stills`, the images that are in none of them. */
export function alarmRuleFrom(
  clips: readonly PlayedClip[],
  stills: readonly { readonly image: LabelledImage; readonly detections: readonly Detection[] }[],
  judging: Judging,
  inherited?: Wishes["flutter"],
): AlarmRule {
  const scores = thresholdsOf(judging);
  const labelled = stills.map(({ image, detections }) => ({ truth: image.boxes, detections }));
  const weights = weightsOfClasses([...labelled, ...clips.flatMap(({ frames }) => frames)], judging);
  const verdicts = verdictsOf(
    stills.map(({ image }) => image),
    stills.map(({ detections }) => detections),
    judging,
  );
  const stillScores = scores.map((fallback, label) => {
    const { targets, guesses } = ofClass(verdicts, label);
    const weighed = ({ score, box }: Guess) => score * weightBySize(weights.bySize?.[label], box);
    const isOff = ({ image, box }: Guess) =>
      !image.boxes.some((target) => target.label === label && isCentredIn(box, target.box));
    const found = targets.flatMap(({ foundBy }) => (foundBy ? weighed(foundBy) : []));
    return { targets: found, falses: guesses.filter(isOff).map(weighed), fallback, flutter: inherited?.[label] };
  });
  const trackedBy = (rule: EvidenceRule) => trackWith(clips, judging, { ...rule, ...weights, scores });
  return { ...chooseAlarmRule(trackedBy, stillScores), ...weights };
}

export interface Wishes {
  /** Whether the spec says `min_score: auto`. */
  readonly isAuto: boolean;
  /** An hour. It sets the alarm rule, whatever the spec says. */
  readonly falseAlarms?: number;
  /** A parent's limits. A class keeps its own where val has no track of it to choose by. */
  readonly flutter?: EvidenceRule["flutter"];
}

export function chooseOperatingPoint(
  { split, detections, clips }: Played,
  given: Judging,
  { isAuto, falseAlarms, flutter }: Wishes,
  log?: (line: string) => void,
): OperatingPoint {
  const { classes, threshold } = given;
  const clear = detections.map((found) => found.filter(({ score }) => score >= SCORE_FLOOR));
  const thresholds = isAuto ? chooseThresholds(verdictsOf(split.images, clear, given), classes, threshold) : undefined;
  const judging = withOperatingPoint(given, { thresholds });
  const played = new Set(clips.map(({ name }) => name));
  const stills = split.images.flatMap((image, at) =>
    image.clip && played.has(image.clip.name) ? [] : { image, detections: clear[at]! },
  );
  const balanced = alarmRuleFrom(clips, stills, judging, flutter);
  const curves = alarmCurves(trackWith(clips, judging, balanced), balanced);
  const alarm = isAuto ? balanced : undefined;
  if (curves.hours === 0) return { thresholds, alarm };
  const asked = falseAlarms === undefined ? undefined : ruleForRate(curves, falseAlarms, classes, log);
  return { thresholds, alarm: asked ?? alarm, alarmCurves: curves };
}
