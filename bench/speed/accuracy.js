/** Trains and scores: `scout`, the YOLO nanos, and paper 1 in INT8. Each leaves a model for `latency` to time. */
import { join } from "node:path";
import { openSplit } from "../../dist/src/data/open.js";
import { compile } from "../../dist/src/language/files.js";
import { NANOS, readJson, SIZE, specOf, THREADS, writeJson } from "./bench.js";

const ULTRALYTICS_NMS_IOU = 0.7;

const exportRun = (bench, run, model, ...flags) =>
  bench.json("export", run, "-o", model, "--size", `${SIZE.width}x${SIZE.height}`, ...flags);

export function scout(bench) {
  const { scoutRun, scoutMinutes } = bench.options;
  const folder = bench.emptyFolder("trained-scout");
  const run = scoutRun ?? join(folder, "run");
  if (!scoutRun) bench.json("train", specOf("scout"), "--data", bench.data, "--time", `${scoutMinutes}m`, "-o", run);
  const { length, data } = readJson(join(run, "run.json"));
  if (!length.seconds || data !== bench.data) throw new Error(`${run} was not trained with --time on ${bench.data}`);
  const { channels, model } = exportRun(bench, run, join(folder, "model.onnx"));
  const { ap50 } = bench.json("eval", model, "--data", bench.data);
  bench.record("accuracy/scout", { run, channels, ap50, seconds: length.seconds });
}

export async function yolo(bench) {
  const [train, val] = [await openSplit(bench.data, "train"), await openSplit(bench.data, "val")];
  // Ours was chosen for tiny targets, so the peer is scored with both, and keeps the better.
  const nmsIous = [ULTRALYTICS_NMS_IOU, compile(specOf("scout")).deployment().rule.nmsIou];
  const seconds = 60 * bench.options.yoloMinutes;
  for (const name of NANOS.filter((name) => bench.wants(name))) {
    const folder = bench.emptyFolder(name);
    const data = { train: train.images, val: val.images, categoryId: val.categoryIds[0] };
    writeJson(join(folder, "job.json"), { name, seconds, threads: THREADS, size: SIZE, nmsIous, ...data });
    bench.run(bench.python("yolo.py", folder));
    if (seconds === 0) {
      bench.record(`accuracy/${name}`, { seconds });
      continue;
    }
    const scores = nmsIous.map((nmsIou) => {
      const results = join(folder, `results-${nmsIou}.json`);
      return { nmsIou, ap50: bench.json("eval", "--predictions", results, "--data", bench.data).ap50 };
    });
    const ap50 = Math.max(...scores.map((score) => score.ap50));
    bench.record(`accuracy/${name}`, { ap50, scores, ...readJson(join(folder, "run.json")) });
  }
}

export function int8(bench) {
  const run = bench.options.fusionRun;
  if (!run) return console.error("int8 is left out: it needs a trained run of paper 1, as --fusion-run");
  const folder = bench.emptyFolder("int8");
  const { channels } = exportRun(bench, run, join(folder, "fp32.onnx"));
  // The export scores both precisions on val. A loss past the target belongs in the table, so none is refused.
  const flags = ["--int8", "--data", bench.data, "--max-loss", 100];
  const { before, after } = exportRun(bench, run, join(folder, "int8.onnx"), ...flags).quantization;
  bench.record("int8", { channels, ap50: { fp32: before.ap50, int8: after.ap50 } });
}
