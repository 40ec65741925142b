/** Builds what the timed sections need, and proves that each twin is the spec's detector. Nothing here is timed. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openSplit } from "../../dist/src/data/open.js";
import { compile } from "../../dist/src/language/files.js";
import { encodeSafetensors } from "../../dist/src/models/weights/safetensors.js";
import { batchMaker } from "../../dist/src/training/loading/batches.js";
import { train } from "../../dist/src/training/train.js";
import { DETECTORS, readJson, SIZE, specArguments, specOf, writeJson } from "./bench.js";
import { openModel } from "./latency.js";

/** One step at this rate leaves the first weights as they are. */
const STANDSTILL = "train.optimizer=sgd(rate: 0.000000000001)";
const CACHE_BYTES = 2 ** 28;

const compileMeasured = (name) => compile(specOf(name), { set: DETECTORS[name], size: SIZE });

/** What `prepare` wrote for a detector, as long as its spec is unchanged. */
export function prepared(bench, name) {
  const facts = bench.results[`prepare/${name}`];
  const job = facts && readJson(bench.path(name, "job.json"));
  if (job?.source !== compileMeasured(name).resolvedSource()) throw new Error(`run \`prepare --only ${name}\` first`);
  return { ...job, ...facts };
}

/** The twin reads all that is not a layer or a loss from this, so a change of recipe needs no change of twin. */
async function writeJob(bench, name, folder) {
  const detector = compileMeasured(name);
  const { plan, channels, scaling, classes } = detector;
  const { images } = await openSplit(bench.data, "train", classes);
  const batch = await batchMaker({ images, plan, channels, scaling, seed: 0 }, CACHE_BYTES)(0);
  writeFileSync(join(folder, "batch.safetensors"), encodeSafetensors(batch));
  const { levels, rule } = detector.deployment();
  writeJson(join(folder, "job.json"), {
    name,
    source: detector.resolvedSource(),
    parameters: bench.json("build", ...specArguments(name), "-o", join(folder, "built")).parameters.total,
    size: SIZE,
    channels,
    levels,
    windowLevels: detector.deployment({ size: plan.window }).levels,
    rule,
    plan,
    truthCapacity: batch.truth_boxes.shape[1],
    data: bench.data,
    images,
  });
}

async function bestScore(bench, path, channels) {
  const model = await openModel(bench, path, channels);
  const { scores } = await model.run();
  await model.close();
  return scores.data[0];
}

/** The run is stopped as its one step ends, which spares scoring it. */
function takeFirstStep(bench, name, out) {
  const stop = new AbortController();
  const spec = { set: [...DETECTORS[name], STANDSTILL], size: SIZE };
  const until = { steps: 1, signal: stop.signal, onProgress: () => stop.abort() };
  return train(specOf(name), { ...spec, ...until, data: bench.data, out, engine: "onnx", device: "cpu" });
}

export async function prepare(bench) {
  for (const name of bench.detectors) {
    const folder = bench.emptyFolder(name);
    const [start, ourModel] = [join(folder, "start"), join(folder, "ours.onnx")];
    await writeJob(bench, name, folder);
    await takeFirstStep(bench, name, start);
    const { channels } = bench.json("export", start, "-o", ourModel, "--engine", "onnx", "--target", "onnxruntime");
    bench.run(bench.python("twin.py", "prepare", folder));

    const { loss, tolerance, forwardFlops } = readJson(join(folder, "twin.json"));
    const agreement = {
      loss: [JSON.parse(readFileSync(join(start, "metrics.jsonl"), "utf8")).loss, loss],
      bestScore: [
        await bestScore(bench, ourModel, channels),
        await bestScore(bench, join(folder, "twin.onnx"), channels),
      ],
    };
    for (const [what, [ours, twin]] of Object.entries(agreement)) {
      if (Math.abs(twin / ours - 1) <= tolerance) continue;
      throw new Error(`${name}'s twin no longer follows its spec: its ${what} is ${twin}, and ours is ${ours}`);
    }
    bench.record(`prepare/${name}`, { channels, agreement, forwardFlops });
  }
}
