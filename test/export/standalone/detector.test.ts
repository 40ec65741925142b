import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import onnxProto from "onnx-proto";
import * as ort from "onnxruntime-node";
import { afterAll, describe, expect, test } from "vitest";
import { ANY_BATCH } from "../../../src/graph/ir/index.js";
import { loadDetector as loadProduct } from "../../../src/models/open.js";
import { frameWith } from "../../support/rectangles.js";
import { boxesOf, cornerScenes, evaluateModule, FORMAT_1, FOUR_TILES, square, squareFinder } from "./squares.js";

const folder = mkdtempSync(join(tmpdir(), "suavc-standalone-"));
afterAll(() => rmSync(folder, { recursive: true }));

const plain = squareFinder(folder);
const { createDetector, loadDetector } = evaluateModule(plain.moduleText());
const ONE_THREAD = { intraOpNumThreads: 1 };
const fromSession = async (file) => createDetector(ort, await ort.InferenceSession.create(file, ONE_THREAD), file);
const fromFile = (file, options) => loadDetector(ort, file, { ...ONE_THREAD, ...options });
function product(file, options) {
  writeFileSync(join(folder, "model.onnx"), file);
  return loadProduct(join(folder, "model.onnx"), options);
}
const widened = (frame) => ({ ...frame, data: Uint16Array.from(frame.data, (level) => 7950 + level) });

test.each([
  ["suavc", product],
  ["the module", fromFile],
])("%s gives one box on the corner of four tiles, and two for drones 2 px apart", async (_, open) => {
  const detector = await open(plain.file);
  for (const boxes of cornerScenes()) {
    expect(boxesOf(await detector.detect(frameWith(FOUR_TILES.width, FOUR_TILES.height, boxes)))).toEqual(boxes);
  }
  await detector.close();
});

test.each([
  [{ size: { width: 80, height: 96 } }, 3],
  [{ batch: 4 }, 3],
  [{ batch: ANY_BATCH }, 3],
  [{ threshold: 0.1 }, 4],
  [{ threshold: 0.9 }, 0],
])("a file exported with %j gives suavc's boxes", async (options, count) => {
  const { file } = squareFinder(folder, options);
  const frame = frameWith(150, 70, [square(0, 0), square(61, 44), square(145, 65)]);
  // This one scores 0.28.
  frameWith(150, 70, [square(100, 20)], 225).data.forEach((level, at) => (frame.data[at] += level));
  const [reference, detector] = [await product(file), await fromSession(file)];
  for (const pixels of [frame, widened(frame)]) {
    const expected = await reference.detect(pixels);
    expect(expected).toHaveLength(count);
    expect(await detector.detect(pixels)).toEqual(expected);
  }
});

test.each([fromFile, fromSession])("the module scales by the file's rule, not its own: %#", async (open) => {
  const detector = await open(squareFinder(folder, { scaling: "levels(7950, 8050)" }).file.slice().buffer);
  const frame = widened(frameWith(64, 48, [square(9, 9)], 100));
  frame.data.fill(60_000, 64 * 40, 64 * 41);
  expect(boxesOf(await detector.detect(frame))).toEqual([square(9, 9)]);
});

describe.each([
  ["suavc", product],
  ["the module", fromFile],
])("%s", (_, open) => {
  const frame = frameWith(96, 72, [square(9, 9)]);

  test("finds what has moved in a stream's tiles, and nothing in a still image", async () => {
    const detector = await open(squareFinder(folder, { past: [0.2] }).file);
    const [stream, found] = [detector.stream(), []];
    for (const [index, x] of [30, 46, 62, 62, 62].entries()) {
      const { detections } = await stream.push(frameWith(96, 72, [square(9, 9), square(x, 34)]), index / 10);
      found.push(boxesOf(detections));
    }
    expect(found).toEqual([[], [square(46, 34)], [square(62, 34)], [square(62, 34)], []]);
    expect(await detector.detect(frame)).toEqual([]);
  });

  test("reports by each class's threshold, and keeps the rest for a tracker", async () => {
    const detector = await open(squareFinder(folder, { stored: { thresholds: [0.9] } }).file);
    const { detections, candidates } = await detector.stream().push(frame, 0);
    expect([detections, await detector.detect(frame), candidates[0].box]).toEqual([[], [], square(9, 9)]);
  });

  test("refuses frames of another depth than the model trained on, unless told", async () => {
    const [eight, sixteen] = [8, 16].map((depth) => squareFinder(folder, { stored: { depth } }).file);
    await expect((await open(eight)).detect(widened(frame))).rejects.toThrow("trained on 8-bit frames");
    await expect((await open(sixteen)).detect(frame)).rejects.toThrow("trained on 16-bit frames");
    expect(await (await open(sixteen)).detect(widened(frame))).toHaveLength(1);
    expect(await (await open(sixteen, { anyDepth: true })).detect(frame)).toHaveLength(1);
  });

  test("opens a file of format 1", async () => {
    const detector = await open(readFileSync(FORMAT_1));
    expect(boxesOf(await detector.detect(widened(frame)))).toEqual([square(9, 9)]);
  });
});

test("a threshold that is asked for replaces each class's own", async () => {
  const detector = await product(squareFinder(folder, { stored: { thresholds: [0.9] } }).file, { threshold: 0.5 });
  expect(await detector.detect(frameWith(64, 48, [square(9, 9)]))).toHaveLength(1);
});

test("frames that are searched at once keep their own boxes", async () => {
  const detector = await fromFile(plain.file);
  const scenes = cornerScenes().slice(0, 4);
  const found = await Promise.all(scenes.map((boxes) => detector.detect(frameWith(96, 72, boxes))));
  expect(found.map(boxesOf)).toEqual(scenes);
});

test("files that the module cannot follow are refused, with the cause", async () => {
  const { ModelProto } = onnxProto.onnx;
  const withMetadata = (key, value) => {
    const model = ModelProto.decode(plain.file);
    model.metadataProps = model.metadataProps.flatMap((entry) =>
      entry.key !== key ? entry : value ? { key, value } : [],
    );
    return ModelProto.encode(model).finish();
  };
  const raw = squareFinder(folder, { raw: true }).file;
  await expect(fromSession(raw)).rejects.toThrow("without --raw");
  await expect(fromFile(raw)).rejects.toThrow("without --raw");
  await expect(fromFile(squareFinder(folder, { channels: 3 }).file)).rejects.toThrow("built for 1-channel");
  await expect(fromFile(withMetadata("classes", '["无人机"]'))).rejects.toThrow('classes are ["无人机"]');
  await expect(fromFile(withMetadata("suavc_format", "99"))).rejects.toThrow("newer suavc");
  await expect(fromFile(withMetadata("suavc_format"))).rejects.toThrow("lacks the metadata");
  await expect(fromFile(plain.file.subarray(0, 500))).rejects.toThrow("cut short");
  await expect(fromFile(Buffer.from("<!doctype html>"))).rejects.toThrow("not an ONNX model");
  expect(() => createDetector(ort, {})).toThrow("file's bytes");
  await expect(fromFile("model.onnx")).rejects.toThrow("bytes, not its name");
});
