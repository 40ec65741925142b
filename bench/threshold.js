// The highest threshold at which a model still finds the drone in 92% of a val split's frames that hold one. A frame
// counts when a detection is centred in a labelled box. Images whose names hold any of the given words are left out.
// Usage: node bench/threshold.js MODEL DATA [CLIP-NAME...]
import { openSplit } from "../dist/src/data/open.js";
import { loadDetector } from "../dist/src/index.js";
import { playSplit } from "../dist/src/scoring/play.js";

const DETECTION_RATE = 0.92;

const [model, data, ...keptBack] = process.argv.slice(2);
const detector = await loadDetector(model);
const val = await openSplit(data, "val", detector.classes);
const images = val.images.filter(({ name, boxes }) => boxes.length && !keptBack.some((word) => name.includes(word)));
const { detections } = await playSplit(detector, { ...val, images }, Infinity);

const holds = ([left, top, right, bottom], [x1, y1, x2, y2]) =>
  2 * left <= x1 + x2 && x1 + x2 <= 2 * right && 2 * top <= y1 + y2 && y1 + y2 <= 2 * bottom;
const bestScores = images.map(({ boxes }, index) => {
  const onTarget = detections[index].filter((found) => boxes.some(({ box }) => holds(box, found.box)));
  return Math.max(0, ...onTarget.map(({ score }) => score));
});
const last = bestScores.sort((a, b) => b - a)[Math.ceil(DETECTION_RATE * images.length) - 1];
console.log(Math.floor(100 * last) / 100);
