// A model's accuracy on labelled video, from each clip's 15th frame on and over all frames:
//   node bench/motion.js RUN_OR_MODEL DATA
// "As stills" gives it every fifth frame with no past. "Hovering" films that frame with a made-up camera that pans.
import { Random } from "../dist/src/base/random.js";
import { readInputs } from "../dist/src/data/labelled-frame.js";
import { openForScoring } from "../dist/src/data/use/for-scoring.js";
import { loadDetector } from "../dist/src/index.js";
import { scoringOf } from "../dist/src/scoring/metrics.js";
import { searchStacks } from "../dist/src/vision/search.js";
import { toBytes } from "../dist/src/vision/scaling.js";
import { stackFrames } from "../dist/src/vision/stack.js";
import { remapLevels } from "../dist/src/vision/levels.js";
import { warp } from "../dist/src/vision/warp.js";

const FIRST_FRAME = 14;
const STILL_EVERY = 5;

const [path, data] = process.argv.slice(2);
const detector = await loadDetector(path);
const split = await openForScoring(data, "val", detector.classes, { record: detector.record });
const search = async (stack) => (await searchStacks(detector, [stack]))[0].detections;

/** Two earlier views of a grey 8-bit frame, each shifted and with noise of one level, and then the frame. */
function hovering(frame, random) {
  const earlier = [0.267, 0.067].map((age) => {
    const data = new Float32Array(frame.data.length);
    const centre = [frame.width, frame.height].map((side) => side / 2 + age * random.between(-30, 30));
    warp(frame, { matrix: [1, 1e-3, -1e-3, 1], centre, size: frame }, data);
    remapLevels(data, 1, 0, 1 / 255, random);
    return { frame: { ...frame, data: toBytes({ data }) }, time: -age };
  });
  return stackFrames(detector, [...earlier, { frame, time: 0 }]);
}

const [played, stills, hovers] = [[], [], []];
for await (const stack of readInputs(split.images, detector)) {
  const image = split.images[played.length];
  played.push({ image, found: await search(stack) });
  if (image.frame % STILL_EVERY > 0) continue;
  const frame = { ...stack, past: undefined };
  stills.push({ image, found: await search(stackFrames(detector, [{ frame, time: 0 }])) });
  hovers.push({ image, found: await search(hovering(frame, new Random(played.length))) });
}
await detector.close();

const rows = {
  "from the 15th frame": played.filter(({ image }) => image.frame >= FIRST_FRAME),
  "all frames": played,
  "as stills": stills,
  hovering: hovers,
};
for (const [name, frames] of Object.entries(rows)) {
  const [images, found] = [frames.map(({ image }) => image), frames.map(({ found }) => found)];
  const { ap50, ap } = scoringOf({ ...split, images }, found, detector).metrics;
  console.log(`${name}: AP50 ${(100 * ap50).toFixed(1)}, AP ${(100 * ap).toFixed(1)}, on ${images.length} frames`);
}
