import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import sharp from "sharp";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { UserError } from "../../src/base/errors.js";
import { evaluateModel } from "../../src/scoring/evaluate.js";
import { readPredictions } from "../../src/scoring/predictions.js";
import { frameWith, rectangleModel } from "../support/rectangles.js";
import { splitOf, truth } from "./splits.js";

const folder = mkdtempSync(join(tmpdir(), "suavc-evaluate-"));
afterAll(() => rmSync(folder, { recursive: true }));

describe("evaluateModel", () => {
  /** Padded, exact and tiled frames. The last one's target is labelled but not drawn. */
  const images = Array.from({ length: 10 }, (_, index) => ({
    path: join(folder, `${index}.png`),
    width: [40, 64, 150][index % 3],
    height: 64,
    boxes: [truth([index * 3, 20, index * 3 + 6, 26])],
  }));
  const split = { ...splitOf(images), classes: ["drone"] };

  beforeAll(async () => {
    for (const { path, width, height, boxes } of images) {
      const { data, ...raw } = frameWith(width, height, path.endsWith("9.png") ? [] : [boxes[0].box]);
      await sharp(data, { raw }).toFile(path);
    }
  });

  test.each([
    [1, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]],
    [4, [4, 8, 10]],
  ])("scores each frame against its own boxes, at batch %i", async (batch, steps) => {
    const progress = [];
    const metrics = await evaluateModel(rectangleModel(64, 64, batch), split, (...step) => progress.push(step));
    expect(metrics).toMatchObject({ ap: expect.closeTo(91 / 101, 10), precision: 1, recall: 0.9, misses: 1 });
    expect(progress).toEqual(steps.map((done) => [done, 10]));
  });

  test("names the first frame that cannot be read", async () => {
    const broken = split.images.map((image, index) => (index < 2 ? image : { ...image, path: `${image.path}.gone` }));
    await expect(evaluateModel(rectangleModel(64, 64), { ...split, images: broken })).rejects.toThrow("2.png.gone");
  });

  test("refuses labels that mean other classes", async () => {
    await expect(evaluateModel(rectangleModel(64, 64), splitOf(images))).rejects.toThrow('classes are ["drone"]');
  });
});

describe("readPredictions", () => {
  const split = splitOf([{ id: 7 }, { id: "frame-2" }, { id: 0 }], [4, 0]);
  const entry = { image_id: 0, category_id: 0, bbox: [1, 2, 3.5, 4], score: 0.5 };
  const expected = [[], [], [{ box: [1, 2, 4.5, 6], score: 0.5, label: 1 }]];

  function read(content) {
    const file = join(folder, "results.json");
    writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content));
    return readPredictions(file, split);
  }

  test.each([
    ["plain", [entry]],
    ["with a byte-order mark", `\uFEFF${JSON.stringify([entry])}\r\n`],
    ["with other fields", [{ ...entry, file_name: "0.png", area: 14 }]],
    ["with numbers as strings", [{ image_id: "0", category_id: "0", bbox: ["1", "2", "3.5", "4"], score: "5e-1" }]],
  ])("reads a list %s", async (_, content) => {
    expect(await read(content)).toEqual(expected);
  });

  test("reads an empty list", async () => {
    expect(await read([])).toEqual([[], [], []]);
  });

  test.each([
    [[entry, { ...entry, image_id: 8 }], "entry 2: image_id 8 is not in val.json"],
    [[{ ...entry, category_id: 1 }], "entry 1: category_id 1 is not in val.json"],
    [[{ ...entry, score: undefined }], "entry 1: score must be a number"],
    [[{ ...entry, score: "" }], "entry 1: score must be a number"],
    [[{ ...entry, score: "0,5" }], "entry 1: score must be a number"],
    [[{ ...entry, bbox: [1, 2, 3] }], "entry 1: bbox must be four numbers"],
    [[{ ...entry, bbox: [1, 2, -3, 4] }], "entry 1: bbox[2] is a size, and must not be negative"],
    [[null], "entry 1: it must be an object"],
    [{ annotations: [entry] }, "is not a list of COCO results"],
    ["[{", "as JSON"],
  ])("names the fault: %#", async (content, message) => {
    await expect(read(content)).rejects.toThrow(UserError);
    await expect(read(content)).rejects.toThrow(message);
  });
});
