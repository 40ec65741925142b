/** Runs a model over frames of any size, at their own scale. K is the boxes that it keeps for a window. */
import { DivergedError, UserError } from "../base/errors.js";
import type { HostTensors } from "../base/host-tensor.js";
import type { Box } from "./box.js";
import type { Frame } from "./frame.js";
import { planesOf, type Detection, type Findings, type Model, type ModelFacts } from "./model.js";
import type { ScaledFrame } from "./scaling.js";
import { stackFrames } from "./stack.js";
import { mergeTiles, planTiles } from "./tiles.js";
import { copyWindow } from "./window.js";

/** Compares in float32, as the graph's `count` does: there a score of 0.7 is a little below the double 0.7. */
export function passes(detection: Pick<Detection, "score">, threshold: number): boolean {
  return Math.fround(detection.score) >= Math.fround(threshold);
}

/** Whether a detection passes its class's threshold. */
export function isReported(model: Pick<ModelFacts, "threshold" | "thresholds">, detection: Detection): boolean {
  return passes(detection, model.thresholds?.[detection.label] ?? model.threshold);
}

function requireFit({ channels, depth }: Model, frame: ScaledFrame): void {
  if (frame.channels !== channels)
    throw new UserError(`the model takes ${channels}-channel frames, and this one has ${frame.channels}`);
  const bits = frame.data instanceof Float32Array ? 16 : 8;
  if (depth !== undefined && bits !== depth) {
    throw new UserError(
      `the model trained on ${depth}-bit frames, and this one has ${bits} bits`,
      "Train it on frames like this one, or allow any depth (--any-depth, anyDepth: true).",
    );
  }
}

/** One window's boxes, moved into its frame. */
function readWindow({ boxes, scores, labels }: HostTensors, slot: number, [left, top]: Box): Detection[] {
  if (!boxes || !scores || !labels) throw new Error("a model must give boxes, scores and labels");
  const [keep, corners] = [scores.shape[1]!, boxes.data];
  const detections: Detection[] = [];
  for (let row = slot * keep; row < (slot + 1) * keep; row++) {
    const score = scores.data[row]!;
    if (score <= 0) continue;
    const at = row * 4;
    const box: Box = [corners[at]! + left, corners[at + 1]! + top, corners[at + 2]! + left, corners[at + 3]! + top];
    if (Number.isNaN(score + box[0] + box[1] + box[2] + box[3])) {
      throw new DivergedError(
        "the model gave NaN for a box or a score",
        "Its weights may be damaged. Try another checkpoint.",
      );
    }
    detections.push({ box, score, label: labels.data[row]! });
  }
  return detections;
}

/** Each model's input between two runs, since a new one for every frame of a video costs as much as filling it. */
const idleInputs = new WeakMap<Model["run"], Float32Array>();

/** Searches that overlap in time get an input each. */
function takeInput(run: Model["run"], length: number): Float32Array {
  const idle = idleInputs.get(run);
  idleInputs.delete(run);
  // An input that was handed over to a worker thread is left empty.
  return idle?.length === length ? idle : new Float32Array(length);
}

/** For each result of `stackFrames`. Their windows share the model's batches. */
export async function searchStacks(model: Model, stacks: readonly ScaledFrame[]): Promise<Findings[]> {
  const { batch, size, run, search } = model;
  for (const stack of stacks) requireFit(model, stack);
  if (search) return Promise.all(stacks.map((stack) => search({ ...model, search: undefined }, stack)));
  const searches = stacks.map((frame) => ({ frame, tiles: planTiles(frame, size), found: [] as Detection[][] }));
  const windows = searches.flatMap(({ frame, tiles, found }) => tiles.map(({ window }) => ({ frame, window, found })));
  const length = planesOf(model) * size.height * size.width;
  const shape = [batch, planesOf(model), size.height, size.width];
  let keep = 0;
  for (let first = 0; first < windows.length; first += batch) {
    const group = windows.slice(first, first + batch);
    const data = takeInput(run, batch * length);
    group.forEach(({ frame, window: [left, top] }, slot) => copyWindow(frame, left, top, size, data, slot * length));
    const outputs = await run({ shape, data });
    idleInputs.set(run, data);
    keep = outputs.scores?.shape[1] ?? 0;
    group.forEach(({ window, found }, slot) => found.push(readWindow(outputs, slot, window)));
  }
  return searches.map(({ frame, tiles, found }) => ({
    detections: mergeTiles(frame, tiles, found, model.nmsIou),
    isFull: found.some((boxes) => boxes.length === keep && boxes.every((box) => isReported(model, box))),
  }));
}

/** As `searchFrame` for each frame. */
export async function searchFrames(model: Model, frames: readonly Frame[]): Promise<Detection[][]> {
  const stacks = frames.map((frame) => stackFrames(model, [{ frame, time: 0 }]));
  return (await searchStacks(model, stacks)).map(({ detections }) => detections);
}

/** Every box with a score above 0 in a still image, best first, in its pixels. `isReported` picks those to report. */
export async function searchFrame(model: Model, frame: Frame): Promise<Detection[]> {
  const [detections] = await searchFrames(model, [frame]);
  return detections!;
}
