// Trains on labelled video from a cold cache, then on stills for as long, and compares them.
// Memory is that of the whole tree of processes, the engine and ffmpeg included, and is read from Linux's /proc.
// Usage: node bench/train-from-video.js VIDEOS STILLS [SECONDS] [SPEC] [FLAG...]
//    as: node bench/train-from-video.js ../shared/data/halmstad-ir-video ../shared/data/halmstad-ir 180
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cachePath, packagePath } from "../dist/src/system/paths.js";

const [videos, stills, seconds = "180", spec = packagePath("specs/scout.suav"), ...flags] = process.argv.slice(2);
const LIMITS = { firstStep: 30, gigabytes: 3, speed: 0.8 };

function read(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

function bytesOfTree(pid) {
  const own = 1024 * Number(/^Pss:\s+(\d+)/m.exec(read(`/proc/${pid}/smaps_rollup`))?.[1] ?? 0);
  const threads = existsSync(`/proc/${pid}/task`) ? readdirSync(`/proc/${pid}/task`) : [];
  const children = threads.flatMap((thread) => read(`/proc/${pid}/task/${thread}/children`).match(/\d+/g) ?? []);
  return children.reduce((total, child) => total + bytesOfTree(child), own);
}

async function measure(data) {
  const scratch = mkdtempSync(join(tmpdir(), "suavc-video-"));
  const cache = mkdtempSync(join(scratch, "cache-"));
  // An installed engine stays at hand; what is known of videos does not.
  const kept = existsSync(cachePath()) ? readdirSync(cachePath()).filter((name) => !name.startsWith("video")) : [];
  for (const name of kept) symlinkSync(cachePath(name), join(cache, name));
  const run = join(scratch, "run");
  const args = ["train", spec, "--data", data, "--time", `${seconds}s`, "--out", run, ...flags];
  const began = performance.now();
  const child = spawn(process.execPath, [packagePath("cli/suavc.js"), ...args], {
    env: { ...process.env, SUAVC_CACHE: cache },
    stdio: ["ignore", "ignore", "inherit"],
  });
  const rows = () => read(join(run, "metrics.jsonl")).match(/^.*"loss".*}$/gm) ?? [];
  let [firstStep, peak] = [undefined, 0];
  const timer = setInterval(() => {
    peak = Math.max(peak, bytesOfTree(child.pid));
    if (firstStep === undefined && rows().length > 0) firstStep = (performance.now() - began) / 1000;
  }, 500);
  try {
    const [status] = await once(child, "close");
    assert.equal(status, 0, "training failed");
    const written = readdirSync(cache, { recursive: true }).filter((name) => name.startsWith("video"));
    return {
      firstStep,
      gigabytes: peak / 1e9,
      steps: JSON.parse(rows().at(-1)).step,
      wholeSeconds: (performance.now() - began) / 1000,
      cacheMegabytes: written.reduce((total, name) => total + statSync(join(cache, name)).size, 0) / 1e6,
    };
  } finally {
    clearInterval(timer);
    rmSync(scratch, { recursive: true, force: true });
  }
}

const video = await measure(videos);
const still = await measure(stills);
const speed = video.steps / still.steps;
console.table({ video, stills: still });
console.log(`video trains at ${(100 * speed).toFixed(0)}% of the speed on stills`);
assert(video.firstStep <= LIMITS.firstStep, `the first step took over ${LIMITS.firstStep} s`);
assert(video.gigabytes < LIMITS.gigabytes, `it used over ${LIMITS.gigabytes} GB`);
assert(speed >= LIMITS.speed, "video is too slow");
