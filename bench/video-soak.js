// Whether memory stays flat over looped video: the resident size of `suavc detect --track` and its ffmpeg. Linux only.
// Usage: node bench/video-soak.js MODEL [CLIP] [--minutes 10]     The minutes are the footage's.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { packagePath } from "../dist/src/system/paths.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { minutes: { type: "string", default: "10" } },
});
const [model, clip = "../shared/data/halmstad-ir/clips/IR_DRONE_096.mp4"] = positionals;
const seconds = 60 * Number(values.minutes);
const FRAMES_A_SAMPLE = 30;

/** With those of its children, whichever thread started them. */
function megabytes(pid) {
  try {
    const tasks = readdirSync(`/proc/${pid}/task`);
    const children = tasks.flatMap(
      (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
    );
    const own = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024;
    return children.reduce((sum, child) => sum + megabytes(child), own);
  } catch {
    // It has just ended.
    return 0;
  }
}

const scratch = mkdtempSync(join(tmpdir(), "suavc-bench-"));
const [looped, csv, coco] = ["looped.mkv", "results.csv", "results.json"].map((name) => join(scratch, name));
execFileSync("ffmpeg", ["-v", "error", "-stream_loop", "-1", "-i", clip, "-t", `${seconds}`, "-c", "copy", looped]);
const args = [packagePath("dist/cli/main.js"), "detect", model, looped, "--track", "--csv", csv, "--coco", coco];
const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "ignore"] });
const closed = once(child, "close");
const peaks = [0, 0];
let frames = 0;
for await (const line of createInterface(child.stdout)) {
  if (frames++ % FRAMES_A_SAMPLE !== 0) continue;
  const half = Number(JSON.parse(line).time >= seconds / 2);
  peaks[half] = Math.max(peaks[half], megabytes(child.pid));
}
const [status] = await closed;
rmSync(scratch, { recursive: true });
assert.equal(status, 0);

const [first, second] = peaks;
console.log(
  `${frames} frames: at most ${first.toFixed(0)} MB in the first half, and ${second.toFixed(0)} MB in the second`,
);
assert(second > 0 && second < 1.1 * first);
