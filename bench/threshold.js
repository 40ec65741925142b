// The threshold with the best F1 on a val split, leaving out the images whose names hold any of the given words.
// Usage: node bench/threshold.js MODEL DATA [CLIP-NAME...]
import { openSplit } from "../dist/src/data/open.js";
import { searchImages } from "../dist/src/evaluate/evaluate.js";
import { scoreDetections } from "../dist/src/evaluate/metrics.js";
import { loadDetector } from "../dist/src/index.js";

const [model, data, ...keptBack] = process.argv.slice(2);
const detector = await loadDetector(model);
const val = await openSplit(data, "val", detector.classes);
const split = { ...val, images: val.images.filter(({ name }) => !keptBack.some((word) => name.includes(word))) };
const detections = await searchImages(detector, split);

const trials = Array.from({ length: 99 }, (_, index) => {
  const { threshold, precision, recall } = scoreDetections(split, detections, (index + 1) / 100);
  return { threshold, precision, recall, f1: (2 * precision * recall) / (precision + recall) || 0 };
});
const best = trials.reduce((best, trial) => (trial.f1 > best.f1 ? trial : best));
console.log(JSON.stringify({ images: split.images.length, ...best }));
