// Exports a run at three sizes. Each export is checked against the training engine on an empty sky
// and on real frames, and then the run and the file must give the same boxes for image files.
// Usage: node bench/export-agreement.js RUN DATA
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import sharp from "sharp";
import { openSplit } from "../dist/src/data/open.js";
import { exportModel, loadDetector } from "../dist/src/index.js";
import { readFrame } from "../dist/src/media/images.js";
import { openRun } from "../dist/src/models/runs/run.js";
import { copyWindow } from "../dist/src/vision/window.js";

const [run, data] = process.argv.slice(2);
const { channels } = (await openRun(run)).detector;
const labelled = (await openSplit(data, "val")).images.filter(({ boxes }) => boxes.length > 0);
const scratch = await mkdtemp(join(tmpdir(), "suavc-bench-"));

/** A frame of any size at the data's own scale: a real one, mirrored outward. */
async function frameOfSize(image, { width, height }, file) {
  const grown = {
    right: Math.max(0, width - image.width),
    bottom: Math.max(0, height - image.height),
    extendWith: "mirror",
  };
  await sharp(await sharp(image.path).extend(grown).png().toBuffer())
    .extract({ left: 0, top: 0, width, height })
    .toFile(file);
  return file;
}

for (const [width, height] of [
  [320, 256],
  [641, 479],
  [1920, 1080],
]) {
  const size = { width, height };
  const files = [
    await frameOfSize(labelled[0], size, join(scratch, "first.png")),
    await frameOfSize(labelled.at(-1), size, join(scratch, "last.png")),
  ];
  const windows = {};
  for (const file of files) {
    windows[file] = new Float32Array(channels * width * height);
    copyWindow(await readFrame(file, channels), 0, 0, size, windows[file]);
  }
  const { model, agreement } = await exportModel(run, join(scratch, "model.onnx"), { size, windows });

  const [fromRun, fromFile] = [await loadDetector(run, { size }), await loadDetector(model)];
  let found = 0;
  for (const file of files) {
    const detections = await fromFile.detect(file);
    assert.deepEqual(detections, await fromRun.detect(file));
    found += detections.length;
  }
  await Promise.all([fromRun.close(), fromFile.close()]);
  const errors = `boxes within ${agreement.boxError.toPrecision(2)} px, scores within ${agreement.scoreError.toPrecision(2)}`;
  console.log(
    `${width}x${height}: ${errors} of ${agreement.reference}; the same ${found} detections from run and file`,
  );
}
await rm(scratch, { recursive: true });
