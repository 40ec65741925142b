/** Which detection found which target: COCO's matching, behind every figure, curve and crop. */
import { groupBy } from "../base/lists.js";
import type { LabelledImage } from "../data/dataset.js";
import type { Box } from "../vision/box.js";
import type { Detection, ModelFacts } from "../vision/model.js";
import { isReported } from "../vision/search.js";
import { IOU_LEVELS, MAX_DETECTIONS, overlap } from "./coco-ap.js";

export type Reporting = Pick<ModelFacts, "threshold" | "thresholds">;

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
  /** For each IoU level, the target that it found there, or why none. */
  readonly outcomes: readonly (Target | "false alarm" | "ignored")[];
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

/** Nearly every weak box has these, and a long video has millions of such boxes. */
const NOWHERE_NEAR = IOU_LEVELS.map(() => "false alarm" as const);

export const isMiss = ({ foundBy }: Target) => !foundBy?.isReported;
export const isFalseAlarm = ({ isReported, outcomes }: Guess) => isReported && outcomes[0] === "false alarm";

/**
 * Judges one image's detections, given best first. Each takes the free target of its class that it overlaps most, the
 * later one in a tie. With none left, it is ignored if it lies in a crowd.
 */
function judge(image: LabelledImage, detections: readonly Detection[], reporting: Reporting): Verdicts {
  const targets = image.boxes.filter(({ crowd }) => !crowd).map(({ box, label }): Target => ({ image, box, label }));
  const guesses = [...groupBy(detections, ({ label }) => label)].flatMap(([label, own]) => {
    const sought = targets.filter((target) => target.label === label);
    const crowds = image.boxes.filter((other) => other.crowd && other.label === label);
    const levels = IOU_LEVELS.map((level) => ({ level, taken: new Set<number>() }));
    return own.map(({ box, score }, rank): Guess => {
      const ious = sought.map((target) => overlap(box, target.box, false));
      const inCrowd = Math.max(0, ...crowds.map((crowd) => overlap(box, crowd.box, true)));
      const outcomeAt = ({ level, taken }: (typeof levels)[number]) => {
        let [match, best] = [-1, level];
        ious.forEach((iou, index) => {
          if (iou >= best && !taken.has(index)) [match, best] = [index, iou];
        });
        if (match < 0) return inCrowd >= level ? "ignored" : "false alarm";
        taken.add(match);
        return sought[match]!;
      };
      const bestIou = Math.max(0, ...ious);
      const outcomes = bestIou + inCrowd === 0 ? NOWHERE_NEAR : levels.map(outcomeAt);
      const counts = { countsForAp: rank < MAX_DETECTIONS, isReported: isReported(reporting, { box, score, label }) };
      const guess = { image, box, score, label, outcomes, bestIou, ...counts };
      if (typeof outcomes[0] === "object") outcomes[0].foundBy = guess;
      return guess;
    });
  });
  return { targets, guesses };
}

/** `detections` has one list, best first, for each image. Equal scores rank in the order of their images' ids. */
export function verdictsOf(
  images: readonly LabelledImage[],
  detections: readonly (readonly Detection[])[],
  reporting: Reporting,
): Verdicts {
  const numeric = images.every(({ id }) => typeof id === "number");
  const judged = images
    .map((image, index) => ({ id: numeric ? image.id : `${image.id}`, ...judge(image, detections[index]!, reporting) }))
    .sort((a, b) => Number(a.id > b.id) - Number(a.id < b.id));
  return {
    targets: judged.flatMap(({ targets }) => targets),
    guesses: judged.flatMap(({ guesses }) => guesses).sort((a, b) => b.score - a.score),
  };
}
