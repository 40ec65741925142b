// Times opening large data sets, as COCO and as YOLO. They are hard links to a few synthetic frames, so the disk's
// cache is warm. Each is opened by a fresh process, whose peak memory is shown.
// Usage: node bench/large-data.js [COUNT...]
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { linkSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openDataset } from "../dist/src/data/open.js";
import { refuseErrors } from "../dist/src/data/problems.js";
import { synthesize } from "../dist/src/data/synth/index.js";

const COUNTS = [1200, 12_000, 100_000];
const FRAMES = 16;
const VAL_SHARE = 0.2;

function writeSplit(folder, format, split, count, frames) {
  const [images, annotations] = [[], []];
  for (const kind of ["images", "labels"]) mkdirSync(join(folder, kind, split), { recursive: true });
  for (let id = 0; id < count; id++) {
    const { path, width, height, boxes } = frames[id % frames.length];
    const stem = `${split}_${String(id).padStart(6, "0")}`;
    linkSync(path, join(folder, "images", split, `${stem}.jpg`));
    const sized = boxes.map(({ box: [x1, y1, x2, y2] }) => [x1, y1, x2 - x1, y2 - y1]);
    images.push({ id, file_name: `${stem}.jpg`, width, height });
    for (const bbox of sized) annotations.push({ id: annotations.length, image_id: id, category_id: 1, bbox });
    const rows = sized.map(
      ([x, y, w, h]) => `0 ${(x + w / 2) / width} ${(y + h / 2) / height} ${w / width} ${h / height}\n`,
    );
    if (format === "YOLO") writeFileSync(join(folder, "labels", split, `${stem}.txt`), rows.join(""));
  }
  const labels = { categories: [{ id: 1, name: "drone" }], images, annotations };
  if (format === "COCO") writeFileSync(join(folder, `${split}.json`), JSON.stringify(labels));
  else writeFileSync(join(folder, "data.yaml"), "train: images/train\nval: images/val\nnames: [drone]\n");
}

async function timeOpening(folder) {
  const start = performance.now();
  const dataset = await openDataset(folder);
  const seconds = (performance.now() - start) / 1000;
  refuseErrors(dataset);
  const { train, val } = dataset.splits;
  const megabytes = process.resourceUsage().maxRSS / 1024;
  return { images: train.images.length + val.images.length, digest: train.labelsDigest, seconds, megabytes };
}

async function compare(counts) {
  const scratch = mkdtempSync(join(tmpdir(), "suavc-large-"));
  try {
    await synthesize(join(scratch, "frames"), { train: FRAMES, val: FRAMES });
    const { splits } = await openDataset(join(scratch, "frames"));
    for (const count of counts) {
      const digests = ["COCO", "YOLO"].map((format) => {
        const [folder, val] = [join(scratch, format), Math.round(VAL_SHARE * count)];
        writeSplit(folder, format, "train", count - val, splits.train.images);
        writeSplit(folder, format, "val", val, splits.val.images);
        const { images, digest, seconds, megabytes } = JSON.parse(
          execFileSync(process.execPath, [process.argv[1], "--open", folder]),
        );
        rmSync(folder, { recursive: true });
        assert.equal(images, count);
        console.log(`${format}, ${count} synthetic images: ${seconds.toFixed(2)} s, ${megabytes.toFixed(0)} MB`);
        return digest;
      });
      assert.equal(digests[0], digests[1], "both formats hold the same labels");
    }
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

const words = process.argv.slice(2);
if (words[0] === "--open") console.log(JSON.stringify(await timeOpening(words[1])));
else await compare(words.length > 0 ? words.map(Number) : COUNTS);
