/** What `eval` does: scores a stored model, or another detector's results, on labelled data. */
import { readOptionsOf, type DataPaths, type ReadOptions } from "../data/dataset.js";
import { announce } from "../data/open.js";
import { scopeOf, type Scope } from "../data/scope.js";
import { openForScoring, type ScoringOptions } from "../data/use/for-scoring.js";
import type { AlarmCurves } from "../scoring/alarms.js";
import { scorePlayed } from "../scoring/evaluate.js";
import { requireMeasurable, ruleForRate } from "../scoring/false-alarms.js";
import type { Metrics } from "../scoring/metrics.js";
import { playPredictions, playSplit, unlabelledFrames, type OnProgress, type Played } from "../scoring/play.js";
import { classesOfResults, readPredictions } from "../scoring/predictions.js";
import { watchClips, type Judging, type VideoMetrics } from "../scoring/watch.js";
import type { Provenance } from "./model-facts.js";
import { loadDetector, type DetectorOptions } from "./open.js";
import { recordAt } from "./runs/record.js";

/** For results that come with no spec. It bears on precision and recall, never on AP. */
const PREDICTIONS_THRESHOLD = 0.5;

export interface EvaluateOptions extends DetectorOptions, ReadOptions {
  /** Which part of the data, or `all`; val by default, or all of a set that names no val. */
  readonly split?: string;
  /** Told of the model before it is scored. */
  readonly onOpened?: (model: Provenance) => void;
  readonly onScoring?: OnProgress;
}

/** The figures of video are there when the data has some, and the model's when there is one. */
export interface Evaluation
  extends Metrics, Partial<VideoMetrics>, Scope, Partial<Pick<Provenance, "checkpoint" | "step" | "synthetic">> {
  readonly split: string;
  readonly source: string;
}

async function open(data: DataPaths, options: EvaluateOptions, scoring: ScoringOptions) {
  const { log = () => {} } = options;
  const split = await openForScoring(data, options.split, scoring.classes, {
    ...readOptionsOf(options),
    ...scoring,
    log,
  });
  announce(split, log);
  if (options.falseAlarms !== undefined) requireMeasurable(options.falseAlarms, split);
  return split;
}

/** A rate of false alarms is looked up in the model's `stored` curves, or else in those of this very footage. */
function evaluationOf(
  played: Played,
  judging: Judging,
  { falseAlarms, log }: EvaluateOptions,
  stored?: AlarmCurves,
): Evaluation {
  let { alarm } = judging;
  if (falseAlarms !== undefined) {
    // With no weights by size, the level is one that `--threshold` takes.
    const plain = { ...judging, alarm: alarm && { ...alarm, bySize: undefined } };
    const curves = stored ?? watchClips(played.clips, plain, null).alarms.curves;
    log?.(
      stored
        ? "the level comes from the run's val video"
        : "the level is chosen on this footage, which flatters its figures here",
    );
    alarm = ruleForRate(curves, falseAlarms, judging.classes, log);
  }
  const { split, metrics, watch } = scorePlayed(played, { ...judging, alarm });
  return { ...metrics, ...watch, split: split.name, source: split.source, ...scopeOf(split) };
}

/** `path` is a run's folder, one of its checkpoints, or an exported model. */
export async function evaluate(path: string, data: DataPaths, options: EvaluateOptions = {}): Promise<Evaluation> {
  const detector = await loadDetector(path, { ...options, falseAlarms: undefined });
  try {
    options.onOpened?.(detector);
    const { classes, checkpoint, step, synthetic, alarmCurves } = detector;
    const record = detector.record ?? (await recordAt(path, data, readOptionsOf(options)));
    const split = await open(data, options, { classes, record, isModel: true });
    const many = detector.forMany(split.images.length);
    const played = await playSplit(many, split, 0, options.onScoring).finally(() => many.close());
    return { ...evaluationOf(played, detector, options, alarmCurves), checkpoint, step, synthetic };
  } finally {
    await detector.close();
  }
}

/** `file` is a list of COCO results. */
export async function evaluatePredictions(
  file: string,
  data: DataPaths,
  options: EvaluateOptions = {},
): Promise<Evaluation> {
  const { threshold = PREDICTIONS_THRESHOLD } = options;
  const opened = await open(data, options, { keepsDuplicates: true });
  const split = opened.classes.length > 0 ? opened : { ...opened, ...(await classesOfResults(file)) };
  const images = [...split.images, ...unlabelledFrames(split)];
  const played = playPredictions(split, images, await readPredictions(file, { ...split, images }));
  return evaluationOf(played, { classes: split.classes, threshold }, options);
}
