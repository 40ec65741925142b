import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { readLabelledFrame } from "../../src/data/labelled-frame.js";
import { openSplit } from "../../src/data/open.js";
import { defaultSyntheticData, synthesize } from "../../src/data/synth/index.js";
import * as scene from "../../src/data/synth/scene.js";
import { folderWith, refusal } from "./support.js";

const small = { train: 2, val: 1, size: { width: 96, height: 64 } };

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

function meanIn({ width, data }, [x1, y1, x2, y2]) {
  const inside = data.filter((_, at) => at % width >= x1 && at % width < x2 && at >= y1 * width && at < y2 * width);
  return inside.reduce((sum, level) => sum + level, 0) / inside.length;
}

test("frames are marked synthetic, and hold no, one or several warm drones of 6 to 40 px", async () => {
  const folder = join(folderWith(), "new", "set");
  await synthesize(folder, { ...small, train: 40 });
  const { images, classes, synthetic } = await openSplit(folder, "train");
  expect([images.length, classes, synthetic]).toEqual([40, ["drone"], true]);
  expect(readFileSync(join(folder, "README.md"), "utf8")).toContain("Synthetic");
  expect(new Set(images.map(({ boxes }) => Math.min(2, boxes.length))).size).toBe(3);

  const contrasts = [];
  for (const image of images) {
    const frame = await readLabelledFrame(image, 1);
    for (const { box } of image.boxes) {
      expect(Math.abs(Math.max(box[2] - box[0], box[3] - box[1]) - 23)).toBeLessThanOrEqual(17);
      const around = box.map((edge, side) => Math.round(edge) + (side < 2 ? -3 : 3));
      contrasts.push(meanIn(frame, box.map(Math.round)) - meanIn(frame, around));
    }
  }
  expect(contrasts.filter((contrast) => contrast > 2).length / contrasts.length).toBeGreaterThan(0.9);
});

test("a seed gives the same bytes again; another seed or split does not", async () => {
  const frames = [];
  for (const seed of [1, 1, 2]) {
    const folder = folderWith();
    await synthesize(folder, { ...small, seed });
    expect(readdirSync(folder).sort()).toEqual(["README.md", "train", "train.json", "val", "val.json"]);
    frames.push(
      ...["train", "val"].map((name) => readFileSync(join(folder, name, `synthetic_${name}_000001.jpg`), "hex")),
    );
  }
  expect(frames.map((frame) => frames.indexOf(frame))).toEqual([0, 1, 0, 1, 4, 5]);
});

test("nothing is overwritten, and bad options write nothing", async () => {
  const folder = folderWith({ "train.json": "mine" });
  expect((await refusal(synthesize(folder, small))).message).toBe(`${folder} is not empty`);
  expect((await refusal(synthesize(join(folder, "train.json"), small))).message).toContain("cannot write");
  expect((await refusal(synthesize(join(folder, "new"), { train: 0 }))).message).toContain("from 1 to 100000");
  expect([readdirSync(folder), readFileSync(join(folder, "train.json"), "utf8")]).toEqual([["train.json"], "mine"]);
});

test.each([".", "new"])("a run into %s that fails half way leaves nothing", async (name) => {
  const folder = folderWith();
  const { drawScene } = scene;
  vi.spyOn(scene, "drawScene")
    .mockImplementation(() => {
      throw new Error("interrupted");
    })
    .mockImplementationOnce(drawScene)
    .mockImplementationOnce(drawScene);
  await expect(synthesize(join(folder, name), small)).rejects.toThrow("interrupted");
  expect(readdirSync(folder)).toEqual([]);
});

test("the default data is made once, even by two callers at the same time", async () => {
  vi.stubEnv("SUAVC_CACHE", folderWith());
  // Blank frames keep this quick; drawing is tested above.
  vi.spyOn(scene, "drawScene").mockReturnValue({ pixels: new Uint8ClampedArray(320 * 256), drones: [] });
  const log = vi.fn();
  const [folder, same] = await Promise.all([defaultSyntheticData(log), defaultSyntheticData(log)]);
  expect([same, await defaultSyntheticData(log), log.mock.calls.length]).toEqual([folder, folder, 2]);
  expect((await openSplit(folder, "val")).images).toHaveLength(150);
});

test("labelling the birds adds their boxes, and changes no pixel and no drone", async () => {
  const [plain, both] = await Promise.all(
    [false, true].map(async (birds) => {
      const folder = folderWith();
      await synthesize(folder, { ...small, train: 8, birds });
      return openSplit(folder, "train");
    }),
  );
  const drones = ({ path, boxes }) => [readFileSync(path, "hex"), boxes.filter(({ label }) => label === 0)];
  expect([both.classes, both.images.map(drones)]).toEqual([["drone", "bird"], plain.images.map(drones)]);
  const birds = both.images.flatMap(({ boxes }) => boxes.filter(({ label }) => label === 1));
  expect(birds.length).toBeGreaterThan(3);
  for (const { box } of birds)
    expect(Math.abs(Math.max(box[2] - box[0], box[3] - box[1]) - 14)).toBeLessThanOrEqual(10);
});
