/** One stage of `main.js`, on one detector. It prints its result as JSON. */
import { writeFileSync } from "node:fs";
import { openSplit } from "../../dist/src/data/open.js";
import { openSession } from "../../dist/src/engines/session.js";
import * as ir from "../../dist/src/graph/ir/index.js";
import { trainingPrograms } from "../../dist/src/graph/passes/training-step.js";
import { compile } from "../../dist/src/language/files.js";
import { encodeModel } from "../../dist/src/models/deploy.js";
import { modelFacts } from "../../dist/src/models/model-facts.js";
import { openNetwork } from "../../dist/src/models/network.js";
import { initialValues } from "../../dist/src/models/weights/initial.js";
import { batchMaker } from "../../dist/src/training/loading/batches.js";
import { stepFeeds } from "../../dist/src/training/step-feeds.js";
import { DETECTORS, median, SIZE, specOf } from "../speed/bench.js";
import { compareEngines, reducedSpec, smoothed } from "./parity.js";

/** As in test/runtimes/webgpu.test.ts. */
const LIMITS = { loss: 1e-4, gradient: 1e-3, worst: 1e-2 };
const [SECONDS, LEAST_CALLS] = [3, 2];
const GPU = { engine: "onnx", device: "gpu" };

const [stage, name, data, job] = process.argv.slice(2);
const detector = compile(specOf(name), { set: DETECTORS[name], size: SIZE });
const { plan } = detector;
const { images } = await openSplit(data, "train", detector.classes);
const batch = await batchMaker({ ...detector, images, seed: 0 }, 2 ** 26)(0);

/** The median call's. The first one compiles shaders. */
async function secondsOf(call) {
  await call();
  const times = [];
  for (const end = performance.now() + 1000 * SECONDS; times.length < LEAST_CALLS || performance.now() < end;) {
    const began = performance.now();
    await call();
    times.push((performance.now() - began) / 1000);
  }
  return median(times);
}

const STAGES = {
  async check() {
    const reduced = smoothed(reducedSpec(`${name}.suav`, "96x96", true));
    const { distances, descriptions } = await compareEngines(reduced, data, 1, { ...GPU, device: "cpu" }, GPU);
    const [{ loss, gradient, each }] = distances;
    const found = { loss, gradient, worst: Math.max(...Object.values(each)) };
    return { ...found, agrees: Object.keys(LIMITS).every((key) => found[key] < LIMITS[key]), place: descriptions[1] };
  },
  /** For the PyTorch twin. */
  describe() {
    const { levels, rule } = detector.deployment();
    const inputs = ir.mapValues(batch, ({ shape, data }) => ({ shape, values: [...data] }));
    const windowLevels = detector.deployment({ size: plan.window }).levels;
    writeFileSync(
      job,
      JSON.stringify({ name, size: SIZE, channels: detector.channels, levels, windowLevels, rule, plan, inputs }),
    );
    return {};
  },
  async detect() {
    const deployment = detector.deployment();
    const weights = initialValues(ir.variablesOf(Object.values(deployment.selected)), 0);
    const [facts, provenance] = [modelFacts(detector, deployment), { checkpoint: "last", step: 0, synthetic: true }];
    const bytes = encodeModel({ weights, facts, provenance, tunedFor: "gpu" }, deployment.selected);
    const model = await openNetwork({ bytes, facts, device: "gpu" });
    const shape = [1, detector.channels, SIZE.height, SIZE.width];
    const image = { shape, data: new Float32Array(ir.elementCount(shape)).map(Math.random) };
    return { milliseconds: 1000 * (await secondsOf(() => model.run(image)).finally(() => model.close())) };
  },
  async train() {
    const { step } = trainingPrograms(
      detector.losses({ truthCapacity: batch.truth_boxes.shape[1] }),
      plan.optimizer,
      1,
    );
    const session = await openSession({ step }, GPU);
    await session.writeState(initialValues(ir.variablesOf(ir.rootsOf(step)), 0));
    const feeds = { ...batch, ...stepFeeds(step, 0)(0, plan.optimizer.rate / 100) };
    return { imagesPerSecond: plan.batch / (await secondsOf(() => session.run("step", feeds)).finally(session.close)) };
  },
};
console.log(JSON.stringify(await STAGES[stage]()));
