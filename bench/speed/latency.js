/** Exported models, from a frame's floats to its final boxes, all in this process's ONNX Runtime. */
import { readFileSync } from "node:fs";
import { readLabelledFrame } from "../../dist/src/data/labelled-frame.js";
import { openSplit } from "../../dist/src/data/open.js";
import { openOnnxSession } from "../../dist/src/engines/onnx-runtime.js";
import { DEFAULT_SCALING, scaleFrame } from "../../dist/src/vision/scaling.js";
import { copyWindow } from "../../dist/src/vision/window.js";
import { median, NANOS, SIZE, THREADS } from "./bench.js";

const LEAST_CALLS = 3;
export const YOLO_CHANNELS = 3;

/** The val split's first frame with a target. */
async function realFrame({ data: path, size = SIZE }, channels) {
  const { images } = await openSplit(path, "val");
  const frame = await readLabelledFrame(
    images.find(({ boxes }) => boxes.length > 0),
    channels,
  );
  const data = new Float32Array(channels * size.height * size.width);
  copyWindow(scaleFrame(frame, DEFAULT_SCALING), 0, 0, size, data);
  return { shape: [1, channels, size.height, size.width], data };
}

export async function openModel(bench, path, channels) {
  const image = await realFrame(bench, channels);
  const session = await openOnnxSession(readFileSync(path), { intraOpNumThreads: THREADS });
  // Ultralytics calls its input `images`.
  return { run: () => session.run({ image, images: image }), close: () => session.close() };
}

/** The median call. That also leaves out the first few, during which the model before still has threads spinning. */
async function turn(model, seconds) {
  const times = [];
  for (const end = performance.now() + 1000 * seconds; times.length < LEAST_CALLS || performance.now() < end;) {
    const began = performance.now();
    await model.run();
    times.push(performance.now() - began);
  }
  return median(times);
}

/** Each side is a file and its channels. Gives each side's milliseconds, one figure a round. */
export async function race(bench, sides) {
  const { repeats, seconds } = bench.options;
  const entrants = [];
  for (const [side, [path, channels]] of Object.entries(sides)) {
    const model = await openModel(bench, path, channels);
    await turn(model, 0);
    entrants.push({ side, model, milliseconds: [] });
  }
  for (let round = 0; round < repeats; round++) {
    for (const { model, milliseconds } of entrants) milliseconds.push(await turn(model, seconds / 2));
  }
  for (const { model } of entrants) await model.close();
  return Object.fromEntries(entrants.map(({ side, milliseconds }) => [side, milliseconds]));
}

/** Races whatever the other sections have left in the folder. */
export async function latency(bench) {
  const { results } = bench;
  for (const name of bench.detectors) {
    const channels = results[`prepare/${name}`]?.channels;
    if (!channels) continue;
    const [ours, twin] = ["ours.onnx", "twin.onnx"].map((file) => [bench.path(name, file), channels]);
    bench.record(`latency/${name}`, await race(bench, { ours, twin }));
  }
  if (results.int8 && bench.wants("fusion")) {
    const [fp32, int8] = ["fp32.onnx", "int8.onnx"].map((file) => [bench.path("int8", file), results.int8.channels]);
    bench.record("latency/int8", await race(bench, { fp32, int8 }));
  }
  if (results["accuracy/scout"] && bench.wants("scout")) {
    const sides = { scout: [bench.path("trained-scout", "model.onnx"), results["accuracy/scout"].channels] };
    for (const nano of NANOS.filter((nano) => results[`accuracy/${nano}`])) {
      sides[nano] = [bench.path(nano, "model.onnx"), YOLO_CHANNELS];
    }
    bench.record("latency/nanos", await race(bench, sides));
  }
}
