// Remakes a ready detector, in two trainings of the same spec:
//   node bench/ready.js thermal halmstad-ir-video FOLDER
//   node bench/ready.js daylight halmstad-visible-video FOLDER
// FOLDER/held-out never sees the val scenes. It sets the thresholds and the alarm rule, and it alone can be measured:
// see alarms.js and other-cameras.js. FOLDER/all then learns every scene, takes those settings, and goes into ready/.
// A finished run in FOLDER is not trained again.
import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { isOfNetwork, variablesOf } from "../dist/src/graph/ir/index.js";
import { train } from "../dist/src/index.js";
import { loadCheckpoint, saveCheckpoint } from "../dist/src/models/runs/checkpoint.js";
import { READY_FOLDER } from "../dist/src/models/runs/ready.js";
import { openRun, saveSettings } from "../dist/src/models/runs/run.js";
import { clutter } from "./clutter.js";

const [name, data, folder] = process.argv.slice(2);

/** The Halmstad scenes have little ground, so about one window in fifteen shows synthetic ground. */
const ground = await clutter(join(folder, "ground"), 4000);

async function trained(run, clips) {
  const out = join(folder, run);
  if (!existsSync(out)) await train(`specs/${name}.suav`, { data: [clips, ground], out, log: console.log });
  const { detector, settings } = await openRun(out);
  const weights = variablesOf(Object.values(detector.deployment().dense)).filter(isOfNetwork);
  const checkpoint = await loadCheckpoint(out, "last", weights);
  if (checkpoint.step < settings.length.steps) throw new Error(`${out} is unfinished: resume it`);
  return { out, settings, checkpoint };
}

/** Training always keeps a val, so the last clip, which shows no drone, is left to be that. */
function allScenes() {
  const joined = resolve(folder, "all-scenes");
  rmSync(joined, { recursive: true, force: true });
  const files = ["train", "val"].flatMap((split) =>
    readdirSync(join(data, split)).map((file) => resolve(data, split, file)),
  );
  const last = files.at(-1).replace(/\.\w+$/, ".");
  for (const file of files) {
    const split = join(joined, file.startsWith(last) ? "val" : "train");
    mkdirSync(split, { recursive: true });
    symlinkSync(file, join(split, basename(file)));
  }
  return joined;
}

const heldOut = await trained("held-out", data);
const all = await trained("all", allScenes());
const shipped = join(READY_FOLDER, name);
rmSync(shipped, { recursive: true, force: true });
await saveCheckpoint(shipped, "last", { ...all.checkpoint, operating: heldOut.checkpoint.operating });
await saveSettings(shipped, { ...all.settings, data: basename(resolve(data)) });
for (const file of ["spec.suav", "record.json"]) copyFileSync(join(all.out, file), join(shipped, file));
console.log(`wrote ${shipped}`);
