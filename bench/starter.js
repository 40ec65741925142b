// The spec that `init --data` writes, trained with no edit and scored on val:
//   node bench/starter.js DATA FOLDER SECONDS [SEED...]
// With SUAVC_PYTHON (see speed/requirements.txt), the last export then races an untrained YOLO11n of the same input.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { exportModel, train } from "../dist/src/index.js";
import { fittedStarter } from "../dist/src/training/starter/write.js";
import { median, THREADS } from "./speed/bench.js";
import { race, YOLO_CHANNELS } from "./speed/latency.js";

const [data, folder, seconds, ...seeds] = process.argv.slice(2);
const spec = join(folder, "detector.suav");
mkdirSync(folder, { recursive: true });
writeFileSync(spec, await fittedStarter(spec, data));

let run;
for (const seed of seeds.length > 0 ? seeds.map(Number) : [0]) {
  const result = await train(spec, { seconds: Number(seconds), seed, out: join(folder, `seed-${seed}`) });
  const figures = result.val.classes.map(({ name, ap50 }) => `${name} ${(100 * ap50).toFixed(1)}`);
  console.log(`seed ${seed}, ${result.steps} steps: AP50 ${figures.join(", ")}`);
  run = result.run;
}

if (process.env.SUAVC_PYTHON) {
  const { model, size, channels } = await exportModel(run, join(run, "model.onnx"));
  const peer = resolve(folder, "yolo11n");
  mkdirSync(peer);
  writeFileSync(join(peer, "job.json"), JSON.stringify({ name: "yolo11n", size, threads: THREADS, seconds: 0 }));
  execFileSync(process.env.SUAVC_PYTHON, [fileURLToPath(new URL("speed/peers/yolo.py", import.meta.url)), peer]);
  const sides = { ours: [model, channels], yolo: [join(peer, "model.onnx"), YOLO_CHANNELS] };
  const times = await race({ data, size, options: { repeats: 3, seconds: 4 } }, sides);
  const [ours, yolo] = [median(times.ours), median(times.yolo)];
  console.log(`${ours.toFixed(1)} ms a frame, YOLO11n ${yolo.toFixed(1)}: ${(ours / yolo).toFixed(2)} of its latency`);
}
