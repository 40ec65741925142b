/** Synthetic frames of bright rectangles, and a stand-in model that finds them in the pixels it is given. */
import type { Box } from "../../src/vision/box.js";
import type { Frame } from "../../src/vision/frame.js";
import type { Detection, Model } from "../../src/vision/model.js";
import { DEFAULT_SCALING } from "../../src/vision/scaling.js";

const KEEP = 16;

export function frameWith(width: number, height: number, boxes: readonly Box[], level = 255): Frame {
  const data = new Uint8Array(width * height);
  for (const [x1, y1, x2, y2] of boxes) {
    for (let y = y1; y < y2; y++) data.fill(level, y * width + x1, y * width + x2);
  }
  return { width, height, channels: 1, data };
}

/** A model whose boxes for each window come from `find`. */
export function modelOf(width: number, height: number, find: (pixels: Float32Array) => Detection[], batch = 1): Model {
  return {
    classes: ["drone"],
    size: { width, height },
    channels: 1,
    scaling: DEFAULT_SCALING,
    past: [],
    batch,
    threshold: 0.5,
    nmsIou: 0.5,
    async run(image) {
      if (String(image.shape) !== String([batch, 1, height, width])) throw new Error(`wrong shape ${image.shape}`);
      const boxes = { shape: [batch, KEEP, 4], data: new Float32Array(batch * KEEP * 4) };
      const scores = { shape: [batch, KEEP], data: new Float32Array(batch * KEEP) };
      const labels = { shape: [batch, KEEP], data: new Int32Array(batch * KEEP) };
      const count = { shape: [batch], data: new Int32Array(batch) };
      for (let slot = 0; slot < batch; slot++) {
        const pixels = image.data.subarray(slot * width * height, (slot + 1) * width * height) as Float32Array;
        const best = find(pixels).toSorted((a, b) => b.score - a.score);
        best.slice(0, KEEP).forEach(({ box, score, label }, rank) => {
          boxes.data.set(box, (slot * KEEP + rank) * 4);
          scores.data[slot * KEEP + rank] = score;
          labels.data[slot * KEEP + rank] = label;
          if (score >= 0.5) count.data[slot]++;
        });
      }
      return { boxes, scores, labels, count };
    },
  };
}

export function findRectangles(pixels: Float32Array, width: number): Box[] {
  const boxes: Box[] = [];
  for (let at = pixels.indexOf(1); at >= 0; at = pixels.indexOf(1, at + 1)) {
    const [x, y] = [at % width, Math.floor(at / width)];
    if ((x > 0 && pixels[at - 1] === 1) || pixels[at - width] === 1) continue;
    let [right, bottom] = [x, y];
    while (right < width && pixels[y * width + right] === 1) right++;
    while (pixels[bottom * width + x] === 1) bottom++;
    boxes.push([x, y, right, bottom]);
  }
  return boxes;
}

/** It scores a rectangle at the window's edge above a whole one, which is the hard case for merging. */
export function rectangleModel(width: number, height: number, batch = 1): Model {
  const atEdge = ([x1, y1, x2, y2]: Box) => x1 === 0 || y1 === 0 || x2 === width || y2 === height;
  const find = (pixels: Float32Array) =>
    findRectangles(pixels, width).map((box) => ({ box, score: atEdge(box) ? 0.875 : 0.75, label: 0 }));
  return modelOf(width, height, find, batch);
}
