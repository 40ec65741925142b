/** Every command, output and interface, on a small input and on one ten times as large. The images are synthetic. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { quote } from "shell-quote";
import ts from "typescript";
import { packagePath } from "../../dist/src/system/paths.js";
import { SIZE, specOf } from "./bench.js";
import { makeVideo } from "./watch.js";

export const SCALES = { small: 1, large: 10 };

/** On a terminal, which `script` gives it, with its results going elsewhere. */
async function timed({ argv, env }, cwd) {
  const times = [performance.now()];
  const child = spawn("script", ["-qefc", `${quote(argv)} >/dev/null`, "/dev/null"], {
    env: { ...env, TERM: "xterm" },
    cwd,
    stdio: ["ignore", "pipe", "inherit"],
  });
  let shown = "";
  child.stdout.on("data", (text) => (times.push(performance.now()), (shown += text)));
  const [status] = await once(child, "close");
  if (status !== 0) throw new Error(`${argv.join(" ")} failed:\n${shown.slice(-4000)}`);
  times.push(performance.now());
  const silences = times.slice(1).map((time, index) => time - times[index]);
  return { seconds: (times.at(-1) - times[0]) / 1000, silence: Math.max(...silences) / 1000 };
}

/** Each case's input at a scale of 1, and its call. Later cases read what earlier ones wrote. */
function casesAt(bench, scale, folder, hook) {
  const { run } = bench.results["accuracy/scout"];
  const [model, module] = [bench.path("trained-scout", "model.onnx"), bench.path("wide", "detector.mjs")];
  const [suavc, scout, images] = [(...args) => bench.suavc(...args), specOf("scout"), join(folder, "data", "val")];
  const video = makeVideo(bench, bench.clip, { ...SIZE, frames: 100 * scale }, join(folder, "video.mp4"));
  for (let copy = 0; copy < 3 * scale; copy++) writeFileSync(join(folder, `${copy}.suav`), readFileSync(scout));
  const size = scale === 1 ? "320x256" : "1024x800";
  const embedded = (...rest) => ({
    argv: [process.execPath, packagePath("bench/speed/embed.js"), model, images, ...rest],
    env: bench.env,
  });
  const flags = {
    track: [],
    csv: ["a.csv"],
    coco: ["a.json"],
    video: ["a.mp4"],
    pictures: ["drawn"],
    labels: ["picked"],
  };
  const flagged = Object.entries({ ...flags, notify: [hook] }).map(([flag, value]) => [
    `detect --${flag}`,
    ["100 frames", suavc("detect", model, video, `--${flag}`, ...value)],
  ]);
  const data = ["--data", "data"];
  return {
    synth: ["150 images", suavc("synth", "data", "--train", 100 * scale, "--val", 50 * scale, "--size", "320x256")],
    data: ["150 images", suavc("data", "data")],
    anchors: ["100 images", suavc("anchors", "data")],
    "check --data": ["100 images", suavc("check", scout, ...data)],
    fmt: ["3 specs", suavc("fmt", "--check", ".")],
    "init --data": ["100 images", suavc("init", "fitted.suav", ...data)],
    build: ["320x256", suavc("build", scout, "--size", size, "-o", "built")],
    train: ["10 steps", suavc("train", scout, ...data, "--steps", 10 * scale, "-o", "run")],
    sweep: ["2 runs of 4 steps", suavc("sweep", scout, ...data, "--steps", 4 * scale, "--seeds", 2, "-o", "swept")],
    eval: ["50 images", suavc("eval", run, ...data)],
    "report --data": ["50 images", suavc("report", run, ...data, "-o", "report.html")],
    export: ["320x256", suavc("export", run, "--size", size, "-o", "fp32.onnx")],
    "export --fp16": ["50 images", suavc("export", run, "--fp16", ...data, "--max-loss", 100, "-o", "fp16.onnx")],
    "export --int8": ["50 images", suavc("export", run, "--int8", ...data, "--max-loss", 100, "-o", "int8.onnx")],
    "detect, images": ["50 images", suavc("detect", model, images)],
    "detect, video": ["100 frames", suavc("detect", model, video)],
    ...Object.fromEntries(flagged),
    library: ["50 images", embedded()],
    "generated module": ["50 images", embedded(module)],
    "Python runner": [
      "100 frames",
      bench.python("../../../examples/python/suavc_runner.py", model, video, "--provider", "cpu"),
    ],
    ...(scale === 1 && { explain: ["", suavc("explain", "too-large")], doctor: ["", suavc("doctor")] }),
  };
}

export async function wide(bench) {
  if (!bench.results["accuracy/scout"]?.run) throw new Error("run `scout` first");
  const source = readFileSync(packagePath("compiled/scout/detector.ts"), "utf8");
  const { outputText } = ts.transpileModule(source, { compilerOptions: { target: "es2020", module: "es2020" } });
  writeFileSync(join(bench.emptyFolder("wide"), "detector.mjs"), outputText);
  const receiver = createServer((request, response) => request.resume().on("end", () => response.end()));
  await once(receiver.listen(0, "127.0.0.1"), "listening");

  const cases = {};
  for (const [label, scale] of Object.entries(SCALES)) {
    const folder = bench.emptyFolder("wide", label);
    const calls = casesAt(bench, scale, folder, `http://127.0.0.1:${receiver.address().port}/`);
    for (const [name, [input, call]] of Object.entries(calls))
      (cases[name] ??= { input })[label] = await timed(call, folder);
  }
  receiver.close();
  bench.record("wide", { cases });
  bench.emptyFolder("wide");
}
