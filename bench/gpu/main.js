/**
 * What `bench/gpu.sh` runs on the GPU's machine. Each stage has a process of its own and a share of the time, so a
 * crash or a stall costs only its cell. The data is synthetic.
 * Usage: node bench/gpu/main.js SCRATCH [DETECTOR...]
 */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { synthesize } from "../../dist/src/data/synth/index.js";
import { nvidiaGpus } from "../../dist/src/engines/setup/gpu.js";
import { packagePath } from "../../dist/src/system/paths.js";
import { DETECTORS, SIZE } from "../speed/bench.js";

const SECONDS_IN_ALL = 560;
const [scratch, ...only] = process.argv.slice(2);
const names = only.length > 0 ? only : Object.keys(DETECTORS);
const data = join(scratch, "synthetic");
await synthesize(data, { train: 32, val: 1, size: SIZE });

const ours = (stage) => (name, job) => [process.execPath, packagePath("bench/gpu/stage.js"), stage, name, data, job];
const STAGES = {
  check: ours("check"),
  describe: ours("describe"),
  torch: (_, job) => [process.env.SUAVC_PYTHON ?? "python3", packagePath("bench/speed/peers/on_gpu.py"), job],
  detect: ours("detect"),
  train: ours("train"),
};

const results = Object.fromEntries(names.map((name) => [name, {}]));
const turns = Object.keys(STAGES).flatMap((stage) => names.map((name) => [stage, name]));
for (const [index, [stage, name]] of turns.entries()) {
  const [program, ...args] = STAGES[stage](name, join(scratch, `${name}.json`));
  // Most stages are short, so each may take thrice its even share of what is left.
  const seconds = (SECONDS_IN_ALL - process.uptime()) * Math.min(1, 3 / (turns.length - index));
  const options = { encoding: "utf8", timeout: Math.max(1, Math.round(1000 * seconds)), killSignal: "SIGKILL" };
  const { status, stdout, stderr, error } = spawnSync(program, args, options);
  const failure =
    error?.code === "ETIMEDOUT" ? `no result in ${Math.round(seconds)} s` : (error?.message ?? stderr.slice(-2000));
  results[name][stage] = status === 0 ? JSON.parse(stdout) : undefined;
  console.error(`${name}, ${stage}: ${status === 0 ? stdout.trim() : failure}`);
}

const figure = (value) => (value === undefined ? "none" : Number(value.toPrecision(3)));
const ROWS = {
  "Agrees with the CPU": ({ check }) => (check ? (check.agrees ? "yes" : "**no**") : "**not checked**"),
  "Worst gradient tensor's distance": ({ check }) => check?.worst.toExponential(1) ?? "none",
  "Training images a second": ({ train }) => figure(train?.imagesPerSecond),
  "PyTorch's, eager": ({ torch }) => figure(torch?.imagesPerSecond),
  "Milliseconds a frame": ({ detect }) => figure(detect?.milliseconds),
  "PyTorch's": ({ torch }) => figure(torch?.milliseconds),
};
const all = Object.values(results);
const lines = [
  ["", ...names],
  ["---", ...names.map(() => "--:")],
  ...Object.entries(ROWS).map(([label, cell]) => [label, ...all.map(cell)]),
];
console.log(lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n"));
const ranOn = (stage) => all.find((each) => each[stage])?.[stage].place ?? "nothing";
console.log(`\n${ranOn("check")}; ${ranOn("torch")}. Cards: ${nvidiaGpus().join(", ") || "none of NVIDIA's"}.`);
console.log(
  `Each side repeats one synthetic batch or frame, which starts on the host. ${Math.round(process.uptime())} s in all.`,
);
process.exitCode = all.every(({ check }) => check?.agrees) ? 0 : 1;
