/** Synthetic videos of bright rectangles, and a stand-in detector for them. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { findFfmpeg } from "../../src/media/ffmpeg.js";
import { findProgram } from "../../src/system/programs.js";
import { withChannels } from "../../src/vision/frame.js";
import { searchFrame } from "../../src/vision/search.js";
import { folderWith } from "../data/support.js";
import { frameWith, rectangleModel } from "./rectangles.js";

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

export function needFfmpeg(context) {
  if (!findProgram("ffmpeg")) context.skip("ffmpeg is not installed");
}

/** A scratch folder, and ffmpeg run inside it. KEEP_TIMES stands for flags that differ between its versions. */
export function studio(context, files = {}) {
  needFfmpeg(context);
  const folder = folderWith(files);
  const words = (part) => part.replace("KEEP_TIMES", findFfmpeg("").keepTimes.join(" ")).split(" ");
  const run = (args, input?) => execFileSync("ffmpeg", ["-v", "error", ...args.flatMap(words)], { cwd: folder, input });
  return {
    at: (name) => join(folder, name),
    ffmpeg: (...args) => run(args),
    /** Lossless, 96×64 and 10 frames a second, from each frame's boxes. */
    film: (name, frames, ...args) =>
      run(
        ["-f rawvideo -pix_fmt gray -s 96x64 -r 10 -i pipe:0", ...args, "-c:v ffv1", name],
        Buffer.concat(frames.map((boxes) => frameWith(96, 64, boxes).data)),
      ),
  };
}

export function rectangleDetector(name = "drone") {
  const model = { ...rectangleModel(96, 64), classes: [name] };
  const detect = async (frame) =>
    (await searchFrame(model, withChannels(frame, 1))).map(({ box, score }) => ({ box, score, class: name }));
  return { ...model, detect };
}
