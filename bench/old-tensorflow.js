// Runs each shipped spec's graphs on libtensorflow 2.8, which stands in for the 2.9.1 of a stock
// tfjs-node-gpu: one training step, one scoring pass, and an export checked against it.
// Usage: SUAVC_CACHE=FOLDER node bench/old-tensorflow.js   (a folder of its own; it takes about 1 GB)
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { synthesize } from "../dist/src/data/synth/index.js";
import { installTfjs } from "../dist/src/engines/setup/install.js";
import { exportModel, train } from "../dist/src/index.js";
import { packagePath } from "../dist/src/system/paths.js";
import { SHIPPED_DIGESTS } from "../dist/src/training/default-data.js";

assert(process.env.SUAVC_CACHE, "set SUAVC_CACHE, or this would replace your own tfjs engine");
await installTfjs({ log: console.error, cuda: false, libraryVersion: "2.8.0" });

const scratch = await mkdtemp(join(tmpdir(), "suavc-bench-"));
const [data, size] = [join(scratch, "data"), { width: 192, height: 128 }];
await synthesize(data, { train: 8, val: 2, size });

for (const spec of Object.keys(JSON.parse(readFileSync(SHIPPED_DIGESTS, "utf8")))) {
  // The variants in folders use no operator that these do not.
  if (spec.includes("/")) continue;
  const losses = {};
  for (const engine of ["tfjs", "onnx"]) {
    const set = ["train.batch=2", "train.accumulate=1", "train.crop=128x128", "train.init=[]"];
    const onProgress = ({ loss }) => (losses[engine] = loss);
    await train(packagePath("specs", spec), {
      data,
      size,
      set,
      engine,
      device: "cpu",
      steps: 1,
      out: join(scratch, engine, spec),
      onProgress,
    });
  }
  const { agreement } = await exportModel(join(scratch, "tfjs", spec), join(scratch, "model.onnx"), { engine: "tfjs" });
  console.log(
    `${spec}: loss ${losses.tfjs.toFixed(6)} on ${agreement.reference}, ${losses.onnx.toFixed(6)} on ONNX Runtime`,
  );
  assert.match(agreement.reference, /TensorFlow 2\.8/);
  assert(Math.abs(losses.tfjs - losses.onnx) < 1e-4);
}
await rm(scratch, { recursive: true });
