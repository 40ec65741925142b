import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import sharp from "sharp";
import { expect, test } from "vitest";
import { compile } from "../../src/language/files.js";
import { assessLearnability } from "../../src/training/learnability/index.js";
import { fitCrop, fitInput, fitLevels, fitNms, measure } from "../../src/training/starter/fit.js";
import { fittedStarter } from "../../src/training/starter/write.js";
import { target } from "../data/support.js";
import { SCOUT, workspace } from "../support/workspace.js";

const { at, suavc } = await workspace();

/** Each frame is its width, its height, and boxes as a class with x, y, width and height. */
async function coco(name, frames, background = "#555") {
  mkdirSync(at(name));
  const names = ["unused", ...new Set(frames.flatMap(([, , ...boxes]) => boxes.map(([label]) => label)))];
  for (const [id, [width, height]] of frames.entries())
    await sharp({ create: { width, height, channels: 3, background } }).toFile(at(name, `${id}.png`));
  const labels = {
    categories: names.map((name, id) => ({ id, name })),
    images: frames.map(([width, height], id) => ({ id, width, height, file_name: `${id}.png` })),
    annotations: frames
      .flatMap(([, , ...boxes], image_id) =>
        boxes.map(([label, ...bbox]) => ({ image_id, category_id: names.indexOf(label), bbox })),
      )
      .map((each, id) => ({ id, ...each })),
  };
  writeFileSync(at(name, "train.json"), JSON.stringify(labels));
  return at(name);
}

async function starterFor(name, frames, background) {
  const spec = at(`${name}.suav`);
  writeFileSync(spec, await fittedStarter(spec, await coco(name, frames, background)));
  return compile(spec);
}

const crowd = ['a "$&" b', "car"];
const street = [600, 500, [crowd[0], 10, 10, 12, 20], [crowd[0], 14, 10, 12, 20], ["car", 100, 100, 300, 150]];

test("init --data takes classes, size, colour, levels, crop and NMS from the data", async () => {
  const detector = await starterFor("street", [street, street], "#357");
  const { levels, rule } = detector.deployment();
  expect(detector).toMatchObject({ classes: crowd, channels: 3, size: { width: 640, height: 512 }, warnings: [] });
  expect(levels.map(({ stride }) => stride)).toEqual([8, 16, 32, 64]);
  expect([levels[0].shapes, levels[3].shapes]).toEqual([[{ width: 12, height: 20 }], [{ width: 300, height: 150 }]]);
  expect([rule.nmsIou, detector.plan.window.width, detector.plan.data.path]).toEqual([0.6, 320, at("street")]);
});

test("a lone target among birds is the only class, and they are pasted", async () => {
  const frames = [
    [64, 48, ["UAV", 10, 10, 2, 2]],
    [90, 30, ["bird", 20, 5, 9, 9]],
    [90, 30, ["UAV", 3, 3, 3, 2]],
  ];
  const detector = await starterFor("sky", frames);
  expect(detector).toMatchObject({ classes: ["UAV"], channels: 1, size: { width: 96, height: 48 }, warnings: [] });
  expect(detector.deployment().levels).toMatchObject([{ stride: 4 }]);
  expect(detector.plan.augment.transforms.map(({ kind }) => kind)).toContain("paste");
});

test.for([
  [
    "large boxes in a few large frames",
    [[400, 400, ["a", 9, 9, 150, 150]], ...Array(22).fill([64, 64, ["a", 9, 9, 9, 9]])],
    160,
  ],
  ["long boxes", [[200, 200, ["a", 9, 9, 8, 90], ["a", 50, 9, 5, 6], ["a", 70, 9, 5, 6]]], 96],
  ["boxes of just a crop's step", [[200, 200, ["a", 9, 9, 64, 64]]], 96],
])("%s get a crop that holds them, and no warning", async ([name, frames, crop]) => {
  const { warnings, plan } = await starterFor(name.replace("'", ""), frames);
  expect([warnings, plan.window.width]).toEqual([[], crop]);
});

test("a name that no spec can hold is refused", async () => {
  await expect(starterFor("broken", [[64, 64, ["x\ny", 9, 9, 9, 9]]])).rejects.toThrow("has a line break");
});

test("check gives a spec that suits the data badly the advice that init follows", () => {
  const boxes = street.slice(2).map(([, x, y, width, height]) => target([x, y, x + width, y + height]));
  const split = { classes: ["drone"], images: [{ id: 1, path: "1.png", width: 600, height: 500, boxes }] };
  const { verdict, suggestions } = assessLearnability(compile(SCOUT), split);
  expect(verdict).toMatch("but 33.3% are over 3 times as large or small as any anchor");
  expect(suggestions.join()).toMatch(/12x20 at stride 8, .*300x150 at stride 64.*nms_iou: 0.6/);
});

test("the command says how to go on, with the flags that it was given", async () => {
  await coco("mapped", [[64, 48, ["uav", 10, 10, 9, 9], ["DontCare", 30, 10, 9, 9]]]);
  const { stdout } = await suavc(["init", "--data", "mapped", "--map", "uav=drone,DontCare=ignore"]);
  expect(stdout).toMatch("suavc train detector.suav --data mapped --map uav=drone --map DontCare=ignore --time 3m");
  expect(readFileSync(at("detector.suav"), "utf8")).toMatch('classes = ["drone"]');
});

test("boxes of any sizes, in frames of any sizes, get a starter that learns them and draws no advice", () => {
  const frame = fc.tuple(
    fc.integer({ min: 40, max: 2500 }),
    fc.integer({ min: 40, max: 1500 }),
    fc.double({ min: 0, max: 1, noNaN: true }),
  );
  const property = fc.property(fc.array(frame, { minLength: 1, maxLength: 3 }), (frames) => {
    const images = frames.map(([width, height, share], id) => {
      const side = 2 * (Math.min(width, height, 1000) / 2.5) ** share;
      return { id, path: `${id}.png`, width, height, boxes: [target([1, 1, 1 + side, 1 + side])] };
    });
    const measures = measure(images);
    const levels = fitLevels(measures);
    const size = fitInput(measures, levels);
    const crop = fitCrop(measures.held, size, levels.at(-1).stride);
    const set = [
      `shapes=[${levels.map(({ anchor }) => `[${anchor.width}x${anchor.height}]`)}]`,
      `body.finest=${levels[0].stride}`,
      `train.crop=${crop.width}x${crop.height}`,
      `output.nms_iou=${fitNms(measures)}`,
    ];
    const report = assessLearnability(compile("specs/starter.suav", { set, size }), { classes: ["drone"], images });
    expect([report.unlearnableShare, report.suggestions]).toEqual([0, []]);
  });
  fc.assert(property, { seed: 1, numRuns: 12, endOnFailure: true });
});
