// How a detector bears other cameras: its AP50 on val stills that are changed as another would show them.
//   node bench/other-cameras.js RUN STILLS [FOLDER]
// FOLDER holds pictures with no drone, such as hit-uav/val, on which every box is a false one.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { openSplit } from "../dist/src/data/open.js";
import { loadDetector } from "../dist/src/index.js";
import { scoringOf } from "../dist/src/scoring/metrics.js";

const [path, data, clutter] = process.argv.slice(2);
const [detector, searcher] = [await loadDetector(path), await loadDetector(path, { threshold: 0.02 })];
const val = await openSplit(data, "val", detector.classes);

const CHANGES = {
  "as filmed": [1, false],
  inverted: [1, true],
  "0.6 of the size": [0.6, false],
  "1.7 times the size": [1.7, false],
};
for (const [title, [zoom, inverts]] of Object.entries(CHANGES)) {
  const detections = [];
  for (const { path, width } of val.images) {
    const picture = sharp(path).resize(Math.round(zoom * width));
    const { data, info } = await picture.negate(inverts).raw().toBuffer({ resolveWithObject: true });
    const found = await searcher.detect({ ...info, data });
    detections.push(found.map(({ box, score }) => ({ box: box.map((side) => side / zoom), score, label: 0 })));
  }
  const { ap50, recall } = scoringOf(val, detections, detector).metrics;
  console.log(`${title}: AP50 ${(100 * ap50).toFixed(1)}, recall ${(100 * recall).toFixed(1)}`);
}

if (clutter) {
  const counts = [];
  for (const file of readdirSync(clutter)) counts.push((await detector.detect(join(clutter, file))).length);
  const mean = counts.reduce((sum, count) => sum + count) / counts.length;
  console.log(`${clutter}: ${mean.toFixed(2)} false boxes a frame`);
}
await Promise.all([detector.close(), searcher.close()]);
