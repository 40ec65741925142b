import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { expect, test } from "vitest";
import { boxStatistics } from "../../../src/data/inspect/statistics.js";
import { openDataset } from "../../../src/data/open.js";
import { compile } from "../../../src/language/files.js";
import { writeContactSheet } from "../../../src/training/contact-sheet.js";
import { SCOUT, workspace } from "../../support/workspace.js";
import { jpeg, png, problemsOf, ROW } from "../formats/samples.js";
import { folderWith, frameOf, picture, refusal, target } from "../support.js";

const { at, data, suavc } = await workspace();

test("statistics are of targets, clipped to their image", () => {
  const boxes = [
    target([0, 0, 10, 5]),
    target([0, 0, 10, 12]),
    target([-4, 0, 16, 8]),
    target([0, 0, 40, 30], 0, true),
  ];
  const statistics = boxStatistics([
    { width: 40, height: 30, boxes },
    { width: 40, height: 30, boxes: [] },
  ]);
  expect(statistics).toMatchObject({
    boxes: 3,
    width: { min: 10, median: 10, mean: 12, p95: expect.closeTo(15.4), max: 16 },
    aspect: { min: 1.2, max: 2 },
    perImage: { min: 3, max: 3 },
    smallest: { width: 10, height: 5 },
    largest: { width: 16, height: 8 },
    longSides: { start: 10, step: 1, counts: [1, 0, 1, 0, 0, 0, 1] },
    aspects: { start: expect.closeTo(1.2), counts: [1, 0, 0, 0, 0, 0, 0, 0, 2] },
  });
  const cells = statistics.heatMap.counts.flatMap((row, y) =>
    row.flatMap((count, x) => (count ? `${10 + x}x${5 + y}` : [])),
  );
  expect(cells).toEqual(["10x5", "16x8", "10x12"]);
});

test("the sheet outlines what is in its windows, and never replaces an image", async () => {
  const bright = (x, y) => (x >= 50 && x < 70 && y >= 40 && y < 50 ? 255 : 0);
  const folder = folderWith({
    "a.png": await picture(frameOf(128, 128, bright))
      .png()
      .toBuffer(),
    "a.txt": `0 ${[60, 45, 20, 10].map((x) => x / 128).join(" ")}`,
  });
  const [dataset, detector] = [await openDataset(folder), compile(SCOUT, { set: ["train.augment=online([])"] })];
  await writeContactSheet(at("sheet.png"), dataset, detector);
  const { data: pixels, info } = await sharp(at("sheet.png")).raw().toBuffer({ resolveWithObject: true });
  // The first window starts at 6, 6 and is doubled, so the target's left edge is at 106.
  const colours = [104, 105, 106].map((x) => pixels.subarray(3 * (96 * info.width + x)).toString("hex", 0, 3));
  expect(colours).toEqual(["39ff14", "000000", "ffffff"]);
  expect((await refusal(writeContactSheet(join(folder, "a.png"), dataset, detector))).message).toContain(
    "is not a contact sheet",
  );
  await writeContactSheet(at("sheet.png"), dataset, detector);
});

test("data counts a sound set and draws its sheet", async () => {
  const boxes = ["train", "val"].flatMap(
    (split) => JSON.parse(readFileSync(join(data, `${split}.json`), "utf8")).annotations,
  );
  const { status, stdout } = await suavc(["data", "data", "--sheet", "drawn.png"]);
  expect([status, existsSync(at("drawn.png"))]).toEqual([0, true]);
  expect(stdout).toMatch(
    new RegExp(`^data: COCO, 30 SYNTHETIC images, ${boxes.length} boxes.*Aspect ratio.*No problems`, "s"),
  );
});

test("data finds a truncated image and a picture that was saved twice, and still counts", async () => {
  const folder = folderWith({
    "train/a.png": await png(),
    "train/b.jpg": (await jpeg(1)).subarray(0, -12),
    "val/c.tif": await sharp(await png())
      .tiff({ compression: "lzw" })
      .toBuffer(),
    ...Object.fromEntries(["train/a", "train/b", "val/c"].map((stem) => [`${stem}.txt`, ROW])),
  });
  const { status, stdout } = await suavc(["data", folder, "--json"]);
  const report = JSON.parse(stdout);
  expect([status, report.images, report.boxes]).toEqual([1, 3, 3]);
  expect(problemsOf(report)).toEqual([
    "error train/b.jpg:null unreadable image",
    "warning val/c.tif:null same picture on both sides",
  ]);
});

test("data's JSON has its fields when there is no data set", async () => {
  const { status, stdout } = await suavc(["data", "absent", "--json"]);
  expect([status, JSON.parse(stdout)]).toMatchObject([1, { images: 0, boxes: 0, problems: [{ kind: "no data set" }] }]);
});
