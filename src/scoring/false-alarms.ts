/** `--false-alarms`: the alarm rule for a rate, and how far the footage bears that rate out. */
import { UsageError } from "../base/errors.js";
import { counted } from "../base/lists.js";
import type { Split } from "../data/dataset.js";
import type { AlarmRule } from "../vision/model.js";
import type { AlarmCurves } from "./alarms.js";

const CONFIDENCE = 0.95;

/** The highest mean of a Poisson count that leaves `count` or fewer a chance of 5%: 3.0 for none, 4.7 for one. */
export function poissonBound(count: number): number {
  const chanceAt = (mean: number) => {
    // In logarithms, since exp(-mean) is 0 from a mean of 746.
    let [chance, logTerm] = [0, -mean];
    for (let seen = 0; seen <= count; logTerm += Math.log(mean / ++seen)) chance += Math.exp(logTerm);
    return chance;
  };
  let [low, high] = [count, 2 * count + 4];
  while (high - low > 1e-6 * high) {
    const middle = (low + high) / 2;
    if (chanceAt(middle) > 1 - CONFIDENCE) low = middle;
    else high = middle;
  }
  return high;
}

export const formatRate = (perHour: number) => `${Number(perHour.toPrecision(3))}/h`;
export const formatHours = (hours: number) =>
  hours < 2 ? `${Number((60 * hours).toPrecision(3))} min` : `${Number(hours.toPrecision(3))} h`;

function requireRate(perHour: number): void {
  if (!(perHour > 0 && perHour < Infinity)) throw new UsageError("a rate of false alarms must be above 0");
}

export function requireMeasurable(perHour: number, split: Split | undefined): void {
  requireRate(perHour);
  if (split?.images.some(({ clip }) => clip && !clip.isUntimed)) return;
  const lack = split ? `${split.source} has none that records its times` : "there is no val split";
  throw new UsageError(`--false-alarms is measured on labelled video, and ${lack}`);
}

/** For each class, the lowest level that raised at most `perHour` false alarms an hour. */
export function ruleForRate(
  { hours, points, ...evidence }: AlarmCurves,
  perHour: number,
  classes: readonly string[],
  log?: (line: string) => void,
): AlarmRule {
  requireRate(perHour);
  const chosen = points.map((own) => own.findLast(({ falseAlarms }) => falseAlarms <= perHour * hours) ?? own[0]!);
  chosen.forEach(({ score, falseAlarms, clipsAlarmed, clipsWithTarget }, label) =>
    log?.(
      `${classes[label]}: level ${score} alarmed in ${clipsAlarmed} of ${counted(clipsWithTarget, "clip")}, with ` +
        `${counted(falseAlarms, "false alarm")} in ${formatHours(hours)}: ` +
        `under ${formatRate(poissonBound(falseAlarms) / hours)} in such scenes, at 95% confidence`,
    ),
  );
  const needed = poissonBound(0) / perHour;
  if (hours < needed) {
    log?.(
      `warning: ${formatHours(hours)} of footage is too short to support ${formatRate(perHour)}; ` +
        `that takes ${formatHours(needed)} with no false alarm`,
    );
  }
  return { scores: chosen.map(({ score }) => score), ...evidence };
}
