/** What a page shows of one run. */
import { sumOf } from "../base/lists.js";
import type { LoggedStep } from "../models/runs/metrics-log.js";
import type { Run } from "../models/runs/run.js";
import { formatRoundedSize, type Size } from "../vision/size.js";
import type { Findings } from "./findings.js";
import { summarize } from "./spec/summary.js";

/** A curve has at most this many points, each the mean of as many steps as that takes. */
const MOST_POINTS = 300;

export type Status = "training" | "finished" | "unfinished" | "failed";

export interface Moment {
  readonly step: number;
  readonly minutes: number;
  readonly values: Readonly<Record<string, number | null>>;
}

export interface History {
  /** Each term, by name. */
  readonly terms: readonly Moment[];
  /** `loss` and `rate`. */
  readonly totals: readonly Moment[];
  /** AP on val, in percent. */
  readonly scores: readonly Moment[];
}

/** What does not change while a run trains. */
export interface RunFacts {
  readonly name: string;
  readonly detector: string;
  readonly parameters: number;
  readonly anchors: readonly Size[];
  readonly settings: Run["settings"];
}

export interface RunView extends RunFacts, Findings {
  readonly status: Status;
  readonly steps: number;
  readonly seconds: number;
  readonly history: History;
  /** Why there is no analysis. */
  readonly note?: string;
}

export function factsOf({ folder, detector, settings }: Run): RunFacts {
  const { parameters, levels } = summarize(detector);
  const anchors = new Map(levels.flatMap(({ shapes }) => shapes).map((shape) => [formatRoundedSize(shape), shape]));
  return {
    name: folder,
    detector: detector.name,
    parameters: parameters.total!,
    anchors: [...anchors.values()],
    settings,
  };
}

const momentOf = ({ step, seconds }: LoggedStep, values: Moment["values"]) => ({ step, minutes: seconds / 60, values });

function averaged(records: readonly LoggedStep[], valuesOf: (record: LoggedStep) => Record<string, number>): Moment[] {
  const width = Math.ceil(records.length / MOST_POINTS);
  return Array.from({ length: records.length && Math.ceil(records.length / width) }, (_, index) => {
    const own = records.slice(index * width, (index + 1) * width);
    const all = own.map(valuesOf);
    const meanOf = (name: string) => sumOf(all, (values) => values[name]!) / all.length;
    return momentOf(own.at(-1)!, Object.fromEntries(Object.keys(all[0]!).map((name) => [name, meanOf(name)])));
  });
}

export function viewOf(
  facts: RunFacts,
  records: readonly LoggedStep[],
  findings: Findings,
  isTraining: boolean,
): RunView {
  const { step: steps = 0, seconds = 0 } = records.at(-1) ?? {};
  const { length } = facts.settings;
  // The log rounds its clock to a millisecond.
  const isWhole = "steps" in length ? steps >= length.steps : seconds + 0.001 >= length.seconds;
  const percent = (share: number | null) => share && 100 * share;
  const history = {
    terms: averaged(records, ({ terms }) => terms),
    totals: averaged(records, ({ loss, rate }) => ({ loss, rate })),
    scores: records
      .filter(({ val }) => val)
      .map((record) => {
        const { ap50, ap, ap75 } = record.val!;
        return momentOf(record, { AP50: percent(ap50), AP: percent(ap), AP75: percent(ap75) });
      }),
  };
  const status = isTraining ? "training" : findings.failure ? "failed" : isWhole ? "finished" : "unfinished";
  return { ...facts, ...findings, status, steps, seconds, history };
}
