/** A caller's own threshold or rate of false alarms, in place of those that a model ships with. */
import { UsageError } from "../base/errors.js";
import type { AlarmCurves } from "../scoring/alarms.js";
import { ruleForRate } from "../scoring/false-alarms.js";
import type { ModelFacts } from "../vision/model.js";

export interface OperatingOptions {
  /** The lowest score that counts, for every class: of a detection, and of a track's evidence, whatever its size. */
  readonly threshold?: number;
  /** Sets the alarm rule that raised at most this many false alarms an hour on the run's val video. */
  readonly falseAlarms?: number;
  readonly log?: (line: string) => void;
}

export function withOptions(facts: ModelFacts, curves: AlarmCurves | undefined, options: OperatingOptions): ModelFacts {
  const { threshold, falseAlarms, log } = options;
  const { classes, alarm } = facts;
  const changed =
    threshold === undefined
      ? facts
      : {
          ...facts,
          threshold,
          thresholds: undefined,
          alarm: alarm && { ...alarm, bySize: undefined, scores: classes.map(() => threshold) },
        };
  if (falseAlarms === undefined) return changed;
  if (!curves) {
    throw new UsageError(
      "--false-alarms needs a model whose training ended by scoring labelled video, and this one's did not",
      "`suavc eval MODEL --data CLIPS --false-alarms RATE` finds the level on such video; give that to --threshold",
    );
  }
  return { ...changed, alarm: ruleForRate(curves, falseAlarms, classes, log) };
}
