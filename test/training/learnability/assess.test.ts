import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openSplit } from "../../../src/data/open.js";
import { compile } from "../../../src/language/files.js";
import { packagePath } from "../../../src/system/paths.js";
import { assessLearnability, formatLearnability } from "../../../src/training/learnability/index.js";
import { folderWith, frameOf, picture, target } from "../../data/support.js";
import { MAIN, SCOUT } from "../../support/workspace.js";

const scout = (...set) => compile(SCOUT, { set: ["train.augment=online([])", ...set] });
const byIou = (keepBest, positive = 0.7) =>
  `train.picked=match(anchors, truth, positive: ${positive}, negative: 0.1, keep_best: ${keepBest})`;
const sized = (width, height, x = 100, y = 100) => target([x, y, x + width, y + height]);
const splitOf = (boxesByImage, width = 320, height = 256) => ({
  classes: ["drone"],
  images: boxesByImage.map((boxes, id) => ({ id, path: `${id}.png`, width, height, boxes })),
});

describe("an 18x12 box against scout's 18x12 anchors at stride 4", () => {
  test("is averaged over the grid's phases under random crops", () => {
    // IoU 0.85 allows it to be 1 px off across, and none down: 60 of its 79 places in a row, and 22 of 85 rows.
    const split = splitOf(Array(40).fill([sized(18, 12, 150, 120)]), 1000, 1000);
    const report = assessLearnability(scout(byIou(false, 0.85), "train.crop=96x96"), split);
    expect(report.matchers[0].thresholdShare).toBeCloseTo((60 / 79) * (22 / 85), 2);
    expect(report.unlearnableShare).toBeCloseTo(1 - report.matchers[0].thresholdShare, 9);
    expect(report.suggestions[0]).toBe("Match with `keep_best: true`: 100% would claim their best anchor.");
  });

  test("keeps its own phase when the window is the whole frame", () => {
    const split = splitOf([[sized(18, 12, 93, 96)], [sized(18, 12, 95, 98)]]);
    const [strict, lenient] = [false, true].map((keepBest) =>
      assessLearnability(scout(byIou(keepBest), "train.crop=320x256"), split),
    );
    expect(strict.matchers).toMatchObject([{ thresholdShare: 0.5, fallbackShare: 0, unmatchedShare: 0.5 }]);
    expect(strict.unlearnable).toEqual([
      { image: "1.png", imageId: 1, box: [95, 98, 113, 110], class: "drone", cause: "unmatched", share: 1 },
    ]);
    expect(strict.verdict).toBe("Scout can learn 50% of 2 boxes (no positive anchor: 50%); 50% reach IoU 0.7");
    expect(lenient).toMatchObject({ unlearnableShare: 0, matchers: [{ fallbackShare: 0.5, levels: [{ share: 1 }] }] });
  });
});

test("too large and too small hold at every zoom; crowds and what lies over the edge do not count", () => {
  const boxes = [sized(2, 2), sized(1, 1), sized(180, 20), sized(210, 20), sized(400, 9, 300), sized(30, 0.5)];
  const split = splitOf([...boxes.map((box) => [box]), [target([0, 0, 320, 256], 0, true)], []]);
  const report = assessLearnability(compile(SCOUT), split);
  expect(report.unlearnable.map(({ imageId, cause }) => `${imageId} ${cause}`)).toEqual(["1 tooSmall", "5 tooSmall"]);

  const unzoomed = assessLearnability(scout(), split);
  expect(unzoomed).toMatchObject({ boxes: 6, causes: { unmatched: 0, tooLarge: 2 / 6, tooSmall: 2 / 6 } });
  expect(unzoomed.suggestions[0]).toContain("`crop = 224x128`");
  expect(assessLearnability(scout("train.crop=224x128"), split).causes.tooLarge).toBe(0);
});

test("a rescale that shrinks targets away is named", () => {
  const report = assessLearnability(scout("train.augment=online([rescale(0.1, 0.2)])"), splitOf([[sized(8, 8)]]));
  expect(report).toMatchObject({ unlearnableShare: 1, sides: { smallestZoom: { median: 0.8 } } });
  expect(report.suggestions).toEqual(["Let `rescale` reach 0.3 or more: it shrinks boxes to under 2 px."]);
});

test("a box whose anchors all go to a neighbour is lost", () => {
  const report = assessLearnability(scout(), splitOf([[sized(8, 8), sized(12, 12, 98, 98), sized(8, 8, 130)]]));
  expect(report.unlearnable).toMatchObject([{ box: [98, 98, 110, 110], cause: "unmatched" }]);
  expect(report.suggestions[0]).toContain("neighbours take all the anchors");
});

test("the suggested anchors do what is promised", () => {
  const split = splitOf(Array(20).fill([sized(40, 40)]));
  const { suggestions } = assessLearnability(scout(byIou(true)), split);
  expect(suggestions).toContain("Use the anchors [40x40] at stride 4: 100% would reach the threshold.");
  const mended = assessLearnability(scout(byIou(true), "anchors=anchor_grid([[40x40]], over: [features])"), split);
  expect(mended).toMatchObject({ matchers: [{ thresholdShare: 1 }], suggestions: [] });
});

test("empty sky has nothing to learn, and nothing that cannot be", () => {
  const report = assessLearnability(scout(byIou(true)), splitOf([[], []]));
  expect(report).toMatchObject({ boxes: 0, unlearnableShare: 0, suggestions: [] });
  expect(formatLearnability(report)).toBe("Scout has no boxes to learn in this data");
});

test("on halmstad-ir, paper 1's threshold is reached by few boxes, and keep_best saves the rest", async (context) => {
  const data = packagePath("../shared/data/halmstad-ir");
  if (!existsSync(data)) context.skip("../shared/data/halmstad-ir is absent");
  const report = assessLearnability(compile(packagePath("specs/fusion.suav")), await openSplit(data, "train"));
  expect(report.unlearnableShare).toBe(0);
  expect(report.matchers[0].thresholdShare).toBeGreaterThan(0.03);
  expect(report.matchers[0].thresholdShare).toBeLessThan(0.06);
  // Only the finest scale answers for a box that no anchor fits, but all three learn to place it.
  const [scores, boxes] = report.matchers.map(({ levels }) => levels.map(({ share }) => share));
  const { thresholdShare } = report.matchers[0];
  expect([scores, boxes]).toEqual([
    [thresholdShare, thresholdShare, 1],
    [1, 1, 1],
  ]);
});

test("check --data prints one result, and exits 1 only past a tenth", async () => {
  const png = await picture(frameOf(320, 256, () => 0))
    .png()
    .toBuffer();
  const checkWith = (tiny) => {
    const annotations = Array.from({ length: 10 }, (_, id) => {
      const side = id < tiny ? 1 : 10;
      return { id, image_id: 1, category_id: 1, bbox: [30 * id, 50, side, side] };
    });
    const images = [{ id: 1, file_name: "a.png", width: 320, height: 256 }];
    const labels = { images, annotations, categories: [{ id: 1, name: "drone" }] };
    const data = folderWith({ "train/a.png": png, "train.json": labels, "val/a.png": png, "val.json": labels });
    const { status, stdout } = spawnSync(process.execPath, [MAIN, "check", SCOUT, "--data", data, "--json"]);
    const { unlearnableShare, unlearnable } = JSON.parse(stdout);
    return [status, unlearnableShare, unlearnable.length];
  };
  expect(checkWith(1)).toEqual([0, 0.1, 1]);
  expect(checkWith(2)).toEqual([1, 0.2, 2]);
});
