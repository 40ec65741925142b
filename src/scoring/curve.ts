/** Precision against recall at IoU 0.5. */
import { passes } from "../vision/search.js";
import type { Verdicts } from "./verdicts.js";

export type CurvePoint = Readonly<Record<"threshold" | "precision" | "recall", number>>;

/** A point is drawn only if it lies this far from the one before. */
const RESOLUTION = 0.004;
/** What a threshold may lose of the best F1 by having fewer digits. */
const ROUNDING_LOSS = 0.005;
/** Enough for any float32 that matters. */
const MOST_DIGITS = 9;

const f1 = ({ precision, recall }: CurvePoint) => precision && (2 * precision * recall) / (precision + recall);

/** Midway between the last score that the best F1 keeps and the first that it drops, in few digits. */
function suggest(points: readonly CurvePoint[]): CurvePoint | undefined {
  const index = points.reduce((best, point, at) => (f1(point) > f1(points[best]!) ? at : best), 0);
  const [best, next] = [points[index], points[index + 1]];
  if (!best || f1(best) === 0) return undefined;
  const middle = (best.threshold + (next?.threshold ?? 0.9 * best.threshold)) / 2;
  for (let digits = 2; digits <= MOST_DIGITS; digits++) {
    const threshold = Number(middle.toPrecision(digits));
    const reached = points.findLast((point) => passes({ score: point.threshold }, threshold));
    if (reached && f1(reached) >= f1(best) - ROUNDING_LOSS) return { ...reached, threshold };
  }
  return best;
}

/** Nothing is suggested until something is found. */
export function precisionRecall({ targets, guesses }: Verdicts): { curve: CurvePoint[]; suggested?: CurvePoint } {
  const ranked = targets.length === 0 ? [] : guesses.filter(({ outcomes }) => outcomes[0] !== "ignored");
  let hits = 0;
  const points = ranked.flatMap(({ score, outcomes }, index) => {
    if (outcomes[0] !== "false alarm") hits++;
    // No threshold parts equal scores.
    if (ranked[index + 1]?.score === score) return [];
    return { threshold: score, precision: hits / (index + 1), recall: hits / targets.length };
  });

  const curve: CurvePoint[] = [];
  for (const point of points) {
    const last = curve.at(-1);
    const moved = last ? Math.hypot(point.precision - last.precision, point.recall - last.recall) : Infinity;
    if (moved >= RESOLUTION || point === points.at(-1)) curve.push(point);
  }
  return { curve, suggested: suggest(points) };
}
