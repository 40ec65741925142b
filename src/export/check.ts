/** Runs an exported model beside the engine that trains, and refuses one that differs. */
import type { Deployment } from "../elaborate/detector.js";
import { chooseEngine, type EngineName } from "../engines/choose.js";
import { openOnnxSession } from "../engines/onnx-runtime.js";
import { openSession } from "../engines/session.js";
import { DivergedError, UserError } from "../errors.js";
import { ANY_BATCH, dim, named, type HostTensor, type HostTensors, type Tensor } from "../ir/index.js";
import { choicesOf, pinChoices } from "../passes/pin-choices.js";
import { Random } from "../random.js";
import type { ModelFacts } from "../detect/model-facts.js";
import { encodeModel, type DeployedRun } from "./deploy.js";
import { BOX_TOLERANCE, SCORE_TOLERANCE, selectionFault } from "./selection-check.js";

export interface Agreement {
  /** What the export was compared with. */
  readonly reference: string;
  /** The largest differences over every anchor and proposal, in pixels and in score. */
  readonly boxError: number;
  readonly scoreError: number;
}

const SKY_LEVEL = 0.3;
const SPOTS = 12;

/** C×H×W windows: a flat sky, where every score ties, and a noisy one with small bright and dark spots. */
function testWindows({ size: { width, height }, channels }: ModelFacts): Record<string, Float32Array> {
  const empty = new Float32Array(channels * height * width).fill(SKY_LEVEL);
  const random = new Random(0, "export check");
  const spotted = empty.map((level) => level + random.between(-0.02, 0.02));
  for (let spot = 0; spot < SPOTS; spot++) {
    const [left, top, side] = [random.below(width), random.below(height), 2 + random.below(6)];
    for (let channel = 0; channel < channels; channel++) {
      for (let row = top; row < Math.min(height, top + side); row++) {
        const start = (channel * height + row) * width;
        spotted.fill(spot % 3 === 0 ? 0.05 : 0.9, start + left, start + Math.min(width, left + 2 * side));
      }
    }
  }
  return { "an empty sky": empty, "a spotted sky": spotted };
}

function largestDifference(a: HostTensor, b: HostTensor): number {
  let largest = 0;
  // Math.max passes a NaN on, and no tolerance accepts one.
  a.data.forEach((value, index) => (largest = Math.max(largest, Math.abs(value - Number(b.data[index])))));
  return largest;
}

/** Runs a model with each window as the last image of a batch, and gives that image's results. */
async function resultsOf(model: Uint8Array, shape: readonly number[], windows: Float32Array[]): Promise<HostTensors[]> {
  const session = await openOnnxSession(model);
  try {
    const results: HostTensors[] = [];
    for (const window of windows) {
      const data = new Float32Array(dim({ shape }, 0) * window.length);
      data.set(window, data.length - window.length);
      const outputs = Object.entries(await session.run({ image: { shape, data } }));
      results.push(
        Object.fromEntries(
          outputs.map(([name, { shape, data }]) => [
            name,
            { shape: shape.with(0, 1), data: data.slice(-data.length / dim({ shape }, 0)) },
          ]),
        ),
      );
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

export interface CheckOptions {
  /** The same run at a batch of one, which is all that the training engines need to take. */
  readonly single: DeployedRun;
  readonly raw: boolean;
  readonly engine?: EngineName;
  /** More C×H×W windows to compare on, by name. */
  readonly windows?: Record<string, Float32Array>;
}

export async function checkExport(model: Uint8Array, run: DeployedRun, options: CheckOptions): Promise<Agreement> {
  const { deployment, facts } = run;
  const windows = Object.entries({ ...testWindows(facts), ...options.windows });
  const batch = dim(deployment.dense.boxes, 0);
  const shape = [batch === ANY_BATCH ? 2 : batch, facts.channels, facts.size.height, facts.size.width];
  const pixels = windows.map(([, window]) => window);
  const exported = await resultsOf(model, shape, pixels);
  // The file hides its boxes ahead of selection, so a twin that is lowered the same way shows them.
  const outputs = denseOutputs(deployment);
  const shown = { ...outputs, ...choicesOf({ outputs }) };
  const dense = options.raw ? exported : await resultsOf(encodeModel(run, shown), shape, pixels);

  // The engine's second stage gets the twin's proposals: where scores nearly tie, its own would differ.
  const programs = { dense: pinChoices({ outputs: denseOutputs(options.single.deployment) }) };
  const session = await openSession(programs, chooseEngine({ engine: options.engine, device: "cpu" }));
  try {
    await session.writeState(run.weights);
    let [boxError, scoreError] = [0, 0];
    for (const [index, [name, data]] of windows.entries()) {
      const [ours, selected] = [dense[index] ?? {}, exported[index] ?? {}];
      const expected = await session.run("dense", { ...ours, image: { shape: shape.with(0, 1), data } });
      for (const [key, values] of Object.entries(expected)) {
        const difference = largestDifference(named(ours, key), values);
        if (key.startsWith("boxes")) boxError = Math.max(boxError, difference);
        else scoreError = Math.max(scoreError, difference);
      }

      if (Object.values(expected).some(({ data }) => data.some(Number.isNaN))) {
        throw new DivergedError(
          `the run's weights give NaN on ${name}`,
          "its training diverged; try --checkpoint best",
        );
      }
      const agrees = boxError <= BOX_TOLERANCE && scoreError <= SCORE_TOLERANCE;
      const fault = agrees
        ? !options.raw && selectionFault(ours, selected, deployment.rule)
        : `its boxes differ from ${session.description} by up to ${boxError.toPrecision(2)} px and its scores by ${scoreError.toPrecision(2)}`;
      if (fault) throw new UserError(`the exported model failed its check on ${name}, and was not written: ${fault}`);
    }
    return { reference: session.description, boxError, scoreError };
  } finally {
    await session.close();
  }
}
