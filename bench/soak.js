// Whether memory stays flat over 2,000 steps of scout: the resident size of this process and of the engine's. Linux only.
// Usage: node bench/soak.js DATA tfjs|onnx [STEPS]
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { train } from "../dist/src/index.js";
import { packagePath } from "../dist/src/system/paths.js";

const [data, engine, steps = 2000] = process.argv.slice(2);
const MARKS = 8;
const megabytes = (pid) => Math.round(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024);
const enginePid = () => readFileSync(`/proc/${process.pid}/task/${process.pid}/children`, "utf8").trim();

const scratch = await mkdtemp(join(tmpdir(), "suavc-bench-"));
const began = performance.now();
const totals = [];
function onProgress({ step }) {
  if (step === 1) console.log(`first step after ${((performance.now() - began) / 1000).toFixed(1)} s`);
  if (step % (steps / MARKS) !== 0) return;
  const [own, engines] = [megabytes(process.pid), megabytes(enginePid())];
  totals.push(own + engines);
  console.log(`step ${step}: ${own} MB here, ${engines} MB in the engine`);
}
const { seconds } = await train(packagePath("specs/scout.suav"), {
  data,
  engine,
  device: "cpu",
  steps: Number(steps),
  out: scratch,
  onProgress,
});
await rm(scratch, { recursive: true });

const growth = Math.max(...totals.slice(MARKS / 2)) / Math.max(...totals.slice(0, MARKS / 2));
console.log(
  `${engine}: ${(steps / seconds).toFixed(1)} steps a second; the second half's peak is ${growth.toFixed(2)} of the first's`,
);
assert(growth < 1.1);
