// A model's accuracy on labelled video, from each clip's 15th frame on and over all frames:
//   node bench/motion.js RUN_OR_MODEL DATA
// "As stills" gives it each frame with no past, which is also how a drone that hovers before a still camera looks.
import { readInputs } from "../dist/src/data/labelled-frame.js";
import { openForScoring } from "../dist/src/data/use/for-scoring.js";
import { loadDetector } from "../dist/src/index.js";
import { scoringOf } from "../dist/src/scoring/metrics.js";
import { searchStacks } from "../dist/src/vision/search.js";
import { withoutMotion } from "../dist/src/vision/stack.js";

const FIRST_FRAME = 14;
const STILL_EVERY = 5;

const [path, data] = process.argv.slice(2);
const detector = await loadDetector(path);
const split = await openForScoring(data, "val", detector.classes, { record: detector.record });
const search = async (stack) => (await searchStacks(detector, [stack]))[0].detections;

const [played, stills] = [[], []];
for await (const stack of readInputs(split.images, detector)) {
  const image = split.images[played.length];
  played.push({ image, found: await search(stack) });
  if (image.frame % STILL_EVERY === 0) stills.push({ image, found: await search(withoutMotion(stack)) });
}
await detector.close();

const rows = {
  "from the 15th frame": played.filter(({ image }) => image.frame >= FIRST_FRAME),
  "all frames": played,
  "as stills": stills,
};
for (const [name, frames] of Object.entries(rows)) {
  const [images, found] = [frames.map(({ image }) => image), frames.map(({ found }) => found)];
  const { ap50, ap } = scoringOf({ ...split, images }, found, detector.threshold).metrics;
  console.log(`${name}: AP50 ${(100 * ap50).toFixed(1)}, AP ${(100 * ap).toFixed(1)}, on ${images.length} frames`);
}
