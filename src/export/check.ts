/** Runs an exported model beside the engine that trains, and refuses one that differs. */
import { DivergedError, UserError } from "../base/errors.js";
import type { HostTensor, HostTensors } from "../base/host-tensor.js";
import { Random } from "../base/random.js";
import type { EngineName } from "../engines/choose.js";
import { openOnnxSession } from "../engines/onnx-runtime.js";
import { openSession } from "../engines/session.js";
import { ANY_BATCH, dim, mapValues, named, type Tensor } from "../graph/ir/index.js";
import { choicesOf, pinChoices } from "../graph/passes/pin-choices.js";
import type { Deployment } from "../language/elaborate/detector.js";
import { encodeModel, type DeployedRun } from "../models/deploy.js";
import { planesOf, type ModelFacts } from "../vision/model.js";
import { BOX_TOLERANCE, SCORE_TOLERANCE, selectionFault } from "./selection-check.js";

export interface Agreement {
  /** What the export was compared with. */
  readonly reference: string;
  /** The largest differences over every anchor and proposal, in pixels and in score. */
  readonly boxError: number;
  readonly scoreError: number;
}

export interface Tolerance {
  /** A corner may move by so many pixels, and by this share more of its box's or the largest anchor's longer side. */
  readonly pixels: number;
  readonly share: number;
  readonly score: number;
  /** A box that scores less need only be a number: training never shaped it, and nothing reports it. */
  readonly leastScore: number;
  /** For a model that exceeds it. */
  readonly hint?: string;
}

const FULL_TOLERANCE: Tolerance = { pixels: BOX_TOLERANCE, share: 0, score: SCORE_TOLERANCE, leastScore: 0 };
/** A box is its anchor times what the layers give, so its error grows with it. */
export const HALF_TOLERANCE: Tolerance = {
  pixels: BOX_TOLERANCE,
  share: 0.005,
  score: 0.01,
  leastScore: 0.05,
  hint: "these weights overflow float16 or magnify its rounding; --data measures on a val split whether that matters",
};
/**
 * For a float16 model that has passed on val. A deep network magnifies any change of a flat sky, rounding
 * included, so this catches only the overflow that val's frames did not bring out.
 */
export const OVERFLOW_TOLERANCE: Tolerance = {
  ...HALF_TOLERANCE,
  share: 0.03,
  score: 0.1,
  hint: "these weights overflow float16; export without --fp16",
};

const SKY_LEVEL = 0.3;
const SPOTS = 12;

/** C×H×W windows: a flat sky, where every score ties, and a noisy one with small bright and dark spots. */
function testWindows(facts: ModelFacts): Record<string, Float32Array> {
  const { width, height } = facts.size;
  const empty = new Float32Array(planesOf(facts) * height * width).fill(SKY_LEVEL);
  const random = new Random(0, "export check");
  const spotted = empty.map((level) => level + random.between(-0.02, 0.02));
  for (let spot = 0; spot < SPOTS; spot++) {
    const [left, top, side] = [random.below(width), random.below(height), 2 + random.below(6)];
    for (let channel = 0; channel < facts.channels; channel++) {
      for (let row = top; row < Math.min(height, top + side); row++) {
        const start = (channel * height + row) * width;
        spotted.fill(spot % 3 === 0 ? 0.05 : 0.9, start + left, start + Math.min(width, left + 2 * side));
      }
    }
  }
  return { "an empty sky": empty, "a spotted sky": spotted };
}

/** The largest difference that has a limit, and whether each is within what `allowed` gives for its index. */
function compare(ours: HostTensor, expected: HostTensor, allowed: (index: number) => number) {
  let [largest, agrees] = [0, true];
  ours.data.forEach((value, index) => {
    const difference = Math.abs(value - Number(expected.data[index]));
    const limit = allowed(index);
    if (limit < Infinity || Number.isNaN(difference)) largest = Math.max(largest, difference);
    // No tolerance accepts a NaN.
    agrees &&= difference <= limit;
  });
  return { largest, agrees };
}

/** In pixels, for the coordinate at `index` of 1×A×4 boxes with 1×A×C scores. */
function allowedShift(tolerance: Tolerance, boxes: HostTensor, scores: HostTensor, anchorSide: number, index: number) {
  if (tolerance.share === 0) return tolerance.pixels;
  const [row, classes] = [Math.floor(index / 4), dim(scores, 2)];
  if (Math.max(...scores.data.subarray(row * classes, (row + 1) * classes)) < tolerance.leastScore) return Infinity;
  const [x1 = 0, y1 = 0, x2 = 0, y2 = 0] = boxes.data.subarray(4 * row, 4 * row + 4);
  return tolerance.pixels + tolerance.share * Math.max(anchorSide, x2 - x1, y2 - y1);
}

const inputShape = (facts: ModelFacts, batch: number) => [batch, planesOf(facts), facts.size.height, facts.size.width];

function ofLastImage({ shape, data }: HostTensor): HostTensor {
  return { shape: shape.with(0, 1), data: data.slice(-data.length / dim({ shape }, 0)) };
}

/** Runs a model with each window as the last image of a batch, and gives that image's results. */
async function resultsOf(model: Uint8Array, run: DeployedRun, windows: Float32Array[]): Promise<HostTensors[]> {
  const batch = dim(run.deployment.dense.boxes, 0);
  const shape = inputShape(run.facts, batch === ANY_BATCH ? 2 : batch);
  const session = await openOnnxSession(model);
  try {
    const results: HostTensors[] = [];
    for (const window of windows) {
      const data = new Float32Array(dim({ shape }, 0) * window.length);
      data.set(window, data.length - window.length);
      results.push(mapValues(await session.run({ image: { shape, data } }), ofLastImage));
    }
    return results;
  } finally {
    await session.close();
  }
}

/** Each stage's boxes and scores ahead of its selection. The last stage's have the bare names. */
function denseOutputs({ dense, earlierStages }: Deployment): Record<string, Tensor> {
  const outputs: Record<string, Tensor> = { ...dense };
  for (const [index, { boxes, scores }] of earlierStages.entries()) {
    Object.assign(outputs, { [`boxes_${index}`]: boxes, [`scores_${index}`]: scores });
  }
  return outputs;
}

/** A file hides its boxes ahead of selection. A twin, lowered the same way with these outputs, shows them. */
export function twinOutputs(deployment: Deployment): Record<string, Tensor> {
  const outputs = denseOutputs(deployment);
  return { ...outputs, ...choicesOf({ outputs }) };
}

export interface CheckOptions {
  /** The same run at a batch of one, which is all that the training engines need to take. */
  readonly single: DeployedRun;
  readonly raw: boolean;
  readonly engine?: EngineName;
  /** More C×H×W windows to compare on, by name. */
  readonly windows?: Record<string, Float32Array>;
  /** For a model that was changed after lowering: its twin, changed alike, and others that must agree as well. */
  readonly twins?: readonly Uint8Array[];
  readonly tolerance?: Tolerance;
}

function refusal(window: string, fault: string, hint?: string): UserError {
  return new UserError(`the exported model failed its check on ${window}, and was not written: ${fault}`, hint);
}

/** For a model too coarse to compare box by box: whether it selects rightly from its twin's boxes. */
export async function checkSelection(model: Uint8Array, twin: Uint8Array, run: DeployedRun): Promise<void> {
  const windows = testWindows(run.facts);
  const selected = await resultsOf(model, run, Object.values(windows));
  const dense = await resultsOf(twin, run, Object.values(windows));
  for (const [index, name] of Object.keys(windows).entries()) {
    const fault = selectionFault(dense[index]!, selected[index]!, run.deployment.rule);
    if (fault) throw refusal(name, fault);
  }
}

/** The engine runs the graph as the spec wrote it, so this checks the optimiser as well as the lowering. */
export async function checkExport(model: Uint8Array, run: DeployedRun, options: CheckOptions): Promise<Agreement> {
  const { deployment, facts } = run;
  const { raw, tolerance = FULL_TOLERANCE } = options;
  const twins = options.twins ?? [raw ? model : encodeModel(run, twinOutputs(deployment))];
  const windows = Object.entries({ ...testWindows(facts), ...options.windows });
  const pixels = windows.map(([, window]) => window);
  const anchors = deployment.levels.flatMap(({ shapes }) => shapes);
  const anchorSide = Math.max(0, ...anchors.flatMap(({ width, height }) => [width, height]));
  const selected = raw ? undefined : await resultsOf(model, run, pixels);
  const dense: HostTensors[][] = [];
  for (const twin of twins) dense.push(await resultsOf(twin, run, pixels));

  // The engine's second stage gets the twin's proposals: where scores nearly tie, its own would differ.
  const programs = { dense: pinChoices({ outputs: denseOutputs(options.single.deployment) }) };
  const session = await openSession(programs, { engine: options.engine, device: "cpu" });
  try {
    await session.writeState(run.weights);
    let [boxError, scoreError] = [0, 0];
    for (const [index, [name, data]] of windows.entries()) {
      for (const ours of dense.map((results) => results[index]!)) {
        const expected = await session.run("dense", { ...ours, image: { shape: inputShape(facts, 1), data } });
        if (Object.values(expected).some(({ data }) => data.some(Number.isNaN))) {
          throw new DivergedError(
            `the run's weights give NaN on ${name}`,
            "its training diverged; try --checkpoint best",
          );
        }
        const agreements = Object.entries(expected).map(([key, values]) => {
          const isBoxes = key.startsWith("boxes");
          const { largest, agrees } = compare(named(ours, key), values, (at) =>
            isBoxes
              ? allowedShift(tolerance, values, named(expected, key.replace("boxes", "scores")), anchorSide, at)
              : tolerance.score,
          );
          if (isBoxes) boxError = Math.max(boxError, largest);
          else scoreError = Math.max(scoreError, largest);
          return agrees;
        });
        if (agreements.includes(false)) {
          const errors = `up to ${boxError.toPrecision(2)} px and its scores by ${scoreError.toPrecision(2)}`;
          throw refusal(name, `its boxes differ from ${session.description} by ${errors}`, tolerance.hint);
        }
      }
      const fault = selected && selectionFault(dense[0]![index]!, selected[index]!, deployment.rule);
      if (fault) throw refusal(name, fault);
    }
    return { reference: session.description, boxError, scoreError };
  } finally {
    await session.close();
  }
}
