// Exports a run in float32 and in INT8, and prints what INT8 costs in AP and gains in ONNX Runtime's latency.
// Usage: node bench/int8.js RUN DATA [ROUNDS]
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import onnxProto from "onnx-proto";
import { openSplit } from "../dist/src/data/open.js";
import { openOnnxSession } from "../dist/src/engines/onnx-runtime.js";
import { describeLoss } from "../dist/src/export/val-gate.js";
import { exportModel } from "../dist/src/index.js";
import { readFrame } from "../dist/src/media/images.js";
import { scaleFrame } from "../dist/src/vision/scaling.js";
import { copyWindow } from "../dist/src/vision/window.js";

/** Calls in a row, so that one session's threads have stopped spinning before most of the other's calls. */
const CALLS_A_ROUND = 10;

const [run, data, rounds = 10] = process.argv.slice(2);
const scratch = await mkdtemp(join(tmpdir(), "suavc-bench-"));
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function prepare(name, options) {
  const result = await exportModel(run, join(scratch, `${name}.onnx`), options);
  const optimizedModelFilePath = join(scratch, `${name}-optimized.onnx`);
  const session = await openOnnxSession(await readFile(result.model), { optimizedModelFilePath });
  const { graph } = onnxProto.onnx.ModelProto.decode(await readFile(optimizedModelFilePath));
  const count = (pattern) => graph.node.filter(({ opType }) => pattern.test(opType)).length;
  const kernels = `${count(/^QLinearConv$/)} of ${count(/Conv$/)} convolutions in integers`;
  return { name, result, session, kernels, times: [] };
}

try {
  const forms = [await prepare("fp32", {}), await prepare("int8", { int8: true, data, maxLoss: 100 })];
  const { size, channels, scaling, quantization } = forms[1].result;
  const [{ path }] = (await openSplit(data, "val")).images;
  const shape = [1, channels, size.height, size.width];
  const image = { shape, data: new Float32Array(channels * size.height * size.width) };
  copyWindow(scaleFrame(await readFrame(path, channels), scaling), 0, 0, size, image.data);

  for (let round = 0; round < rounds; round++) {
    for (const { session, times } of forms) {
      for (let call = 0; call < CALLS_A_ROUND; call++) {
        const began = performance.now();
        await session.run({ image });
        times.push(performance.now() - began);
      }
    }
  }
  for (const { name, result, session, kernels, times } of forms) {
    console.log(`${name}: ${median(times).toFixed(2)} ms, ${(result.bytes / 1e6).toFixed(1)} MB, ${kernels}`);
    await session.close();
  }
  const ratio = median(forms[1].times) / median(forms[0].times);
  console.log(`int8 takes ${ratio.toFixed(2)} of the time at ${size.width}x${size.height}`);
  console.log(describeLoss(quantization));
} finally {
  await rm(scratch, { recursive: true });
}
