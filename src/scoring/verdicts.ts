/** Which detection found which target, by the matching that AP uses. */
import { groupBy } from "../base/lists.js";
import type { LabelledImage } from "../data/dataset.js";
import { iouOf, type Box } from "../vision/box.js";
import type { Detection } from "../vision/model.js";
import { passes } from "../vision/search.js";
import { judge, MAX_DETECTIONS, type Outcome } from "./coco-ap.js";
import type { Scoring } from "./scoring.js";

export interface Located {
  readonly image: LabelledImage;
  readonly box: Box;
  readonly label: number;
}

export interface Target extends Located {
  /** At IoU 0.5, whatever its score. */
  foundBy?: Guess;
}

export interface Guess extends Located, Detection {
  /** For each IoU level. */
  readonly outcomes: readonly Outcome[];
  /** For each IoU level at which it is a hit. */
  readonly found: readonly (Target | undefined)[];
  /** With the target of its class that it overlaps most. */
  readonly bestIou: number;
  readonly countsForAp: boolean;
  /** Whether it passes the threshold. */
  readonly isReported: boolean;
}

export interface Verdicts {
  readonly targets: readonly Target[];
  /** Best first. */
  readonly guesses: readonly Guess[];
}

export const isMiss = ({ foundBy }: Target) => !foundBy?.isReported;
export const isFalseAlarm = ({ isReported, outcomes }: Guess) => isReported && outcomes[0] === "false alarm";

/** The detections of one class in one image. */
function guessesFor(
  image: LabelledImage,
  detections: readonly Detection[],
  targets: readonly Target[],
  threshold: number,
): Guess[] {
  const truth = image.boxes.filter(({ label }) => label === detections[0]!.label);
  const taken: Set<Target>[] = [];
  return judge(detections, truth).map(({ outcomes }, rank) => {
    const { box, score, label } = detections[rank]!;
    const ious = targets.map((target) => iouOf(box, target.box));
    // `judge` says whether a box hit. What it hit is the free target that it overlaps most, the later one in a tie.
    const take = (level: number) => {
      const gone = (taken[level] ??= new Set());
      const free = ious.map((iou, index) => (gone.has(targets[index]!) ? -1 : iou));
      const target = targets[free.lastIndexOf(Math.max(...free))]!;
      gone.add(target);
      return target;
    };
    const found = outcomes.includes("hit") ? outcomes.map((is, level) => (is === "hit" ? take(level) : undefined)) : [];
    const [countsForAp, isReported] = [rank < MAX_DETECTIONS, passes({ score }, threshold)];
    const guess = { image, box, score, label, outcomes, found, bestIou: Math.max(0, ...ious), countsForAp, isReported };
    if (found[0]) found[0].foundBy = guess;
    return guess;
  });
}

export function verdictsOf({ split, detections, metrics }: Scoring): Verdicts {
  const perImage = split.images.map((image, index) => {
    const targets = image.boxes.filter(({ crowd }) => !crowd).map(({ box, label }): Target => ({ image, box, label }));
    const guesses = [...groupBy(detections[index]!, ({ label }) => label)].flatMap(([label, own]) => {
      const sought = targets.filter((target) => target.label === label);
      return guessesFor(image, own, sought, metrics.threshold);
    });
    return { targets, guesses };
  });
  return {
    targets: perImage.flatMap(({ targets }) => targets),
    guesses: perImage.flatMap(({ guesses }) => guesses).sort((a, b) => b.score - a.score),
  };
}
