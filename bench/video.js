// A model's watch on labelled clips, and the speed of `suavc detect --track` from file to JSON. Run it on an idle machine.
// Usage: node bench/video.js MODEL [CLIPS]
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { openForScoring } from "../dist/src/data/use/for-scoring.js";
import { packagePath } from "../dist/src/system/paths.js";

const [model, clips = "../shared/data/halmstad-ir/clips"] = process.argv.slice(2);
const MAIN = packagePath("dist/cli/main.js");
const GOALS = { detectionRate: 0.92, framesPerSecond: 100 };

/** `whole` runs from the process's start to its end, and `steady` from its first line to its last. */
async function timeDetect(video) {
  const began = performance.now();
  const child = spawn(process.execPath, [MAIN, "detect", model, video, "--track"], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const lines = [];
  createInterface(child.stdout).on("line", () => lines.push(performance.now()));
  const [status] = await once(child, "close");
  if (status !== 0) throw new Error(`detect ended with ${status} on ${video}`);
  return {
    whole: (1000 * lines.length) / (performance.now() - began),
    steady: (1000 * (lines.length - 1)) / (lines.at(-1) - lines[0]),
  };
}

const scores = JSON.parse(execFileSync(process.execPath, [MAIN, "eval", model, "--data", clips, "--json"]));
const { images } = await openForScoring(clips, undefined);
const rows = [];
for (const figures of scores.videos) {
  const frames = images.filter(({ clip }) => clip?.name === figures.name);
  // Labels have no identities, so a clip's drones are the most that it shows at once.
  const drones = frames.reduce((most, { boxes }) => Math.max(most, boxes.length), 0);
  rows.push({ ...figures, drones, ...(await timeDetect(frames[0].path)) });
}

const percent = (share) => (share === null ? "n/a" : `${(100 * share).toFixed(1)}%`);
console.log(`${model}, at its own threshold of ${scores.threshold}`);
for (const row of rows) {
  console.log(
    `${row.name}: detection rate ${percent(row.detectionRate)}; drones ${row.drones}, tracks on them ${row.tracksOnTarget}, ` +
      `off them ${row.tracksOffTarget} (${row.trackedOffTarget} tracked boxes off a drone); ` +
      `first alarm after ${row.timeToFirstAlarm?.toFixed(2) ?? "n/a"} s; ` +
      `${row.whole.toFixed(0)} frames a second for the whole process, ${row.steady.toFixed(0)} steady`,
  );
}
const checks = [
  [`a detection rate of 92% (${percent(scores.detectionRate)})`, scores.detectionRate >= GOALS.detectionRate],
  ["one track a drone", rows.every((row) => row.tracksOnTarget === row.drones)],
  ["no confirmed track off a drone", scores.tracksOffTarget === 0],
  ["100 frames a second, whole process", rows.every(({ whole }) => whole >= GOALS.framesPerSecond)],
  ["100 frames a second, steady", rows.every(({ steady }) => steady >= GOALS.framesPerSecond)],
];
for (const [goal, isMet] of checks) console.log(`${isMet ? "met" : "MISSED"}: ${goal}`);
if (checks.some(([, isMet]) => !isMet)) process.exitCode = 1;
