import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { listPictures, sideFinder } from "../../../src/data/record.js";
import { openForScoring } from "../../../src/data/use/for-scoring.js";
import { openForTraining } from "../../../src/data/use/for-training.js";
import { folderWith, refusal } from "../support.js";
import { coco, framesOf, leftOutOf, namesOf, unsplit } from "./sets.js";

const classes = ["drone"];
const FIVE = ["a/", "b/", "c/", "d/", "e/"];
const training = (paths, options = {}) => openForTraining(paths, { classes, ...options });
const scoring = (paths, record?, split?) => openForScoring(paths, split, classes, { record, isModel: true });

describe("a score is of all that the model never trained on", () => {
  test("an independent folder is scored whole, by its path or its label file's", async () => {
    const { record } = await training(unsplit(framesOf(FIVE)));
    const night = unsplit(framesOf(["p/", "q/", "r/", "s/", "t/"]));
    for (const path of [night, join(night, "all.json")]) {
      const split = await scoring(path, record);
      expect([split.images.length, split.name, split.leftOut, split.caveats, split.notes]).toEqual([
        30,
        "all",
        [],
        [],
        [],
      ]);
    }
  });

  test("training images are known by content, wherever they are and whatever they are called", async () => {
    const { record } = await training(unsplit(framesOf(FIVE)));
    const moved = folderWith({
      ...coco("all.json", ["x.jpg", "y.jpg", "a/0.jpg"]),
      "x.jpg": "b/3.jpg",
      "a/0.jpg": "new",
    });
    const split = await scoring(moved, record);
    expect([namesOf(split), leftOutOf(split)]).toEqual([["y.jpg", "a/0.jpg"], { trained: 1 }]);
    const seen = await refusal(scoring(unsplit(framesOf(["a/"])), record));
    expect(seen.message).toContain("the model trained on all");
  });

  test("a run's own data gives its val, with or without --split, and says what is left out", async () => {
    const names = framesOf(["frame"], 50);
    const file = join(unsplit(names), "all.json");
    const { record, val } = await training(file);
    expect(namesOf(val)).toEqual(names.slice(40));
    const [plain, asked] = [await scoring(file, record), await scoring(file, record, "val")];
    expect([namesOf(plain), leftOutOf(plain)]).toEqual([namesOf(val), { trained: 35, gap: 5 }]);
    expect(namesOf(asked)).toEqual(namesOf(val));
    for (const { caveats } of [val, plain, asked])
      expect(caveats).toEqual([expect.stringContaining("cut from the clip")]);
  });

  test("a model with no record says so, and --split val gives what training would hold out", async () => {
    const file = join(unsplit(framesOf(FIVE)), "all.json");
    expect((await scoring(file)).caveats).toEqual([expect.stringContaining("does not record")]);
    expect(namesOf(await scoring(file, undefined, "val"))).toEqual(framesOf(["e/"]));
  });

  test("a named val is the default, and a file or folder that is called so is all of it", async () => {
    const folder = folderWith({ ...coco("train.json", framesOf(["a"])), ...coco("val.json", framesOf(["b", "c"])) });
    const { record } = await training(unsplit(framesOf(["z"])));
    expect(leftOutOf(await scoring(folder, record))).toEqual({ split: 6 });
    expect((await scoring(folder, record, "all")).images).toHaveLength(18);
    expect((await scoring(join(folder, "val.json"), record, "val")).images).toHaveLength(12);
    expect((await refusal(scoring(folder, record, "test"))).message).toContain('no "test" split');
  });

  test("train is scored only when it is asked for by name", async () => {
    const folder = unsplit(framesOf(FIVE));
    const split = await scoring(folder, (await training(folder)).record, "train");
    expect(split.caveats).toEqual([expect.stringContaining("trained on 24 of these 24 images")]);
  });

  test("copies leave val, and a shared clip is told of wherever val is scored", async () => {
    const folder = folderWith({
      ...coco("train.json", ["clip7_001.jpg", "one.jpg"]),
      ...coco("val.json", ["clip7_200.jpg", "two.jpg", "copy.jpg"]),
      "copy.jpg": "one.jpg",
    });
    const { val, record } = await training(folder);
    for (const split of [val, await scoring(folder, record), await scoring(join(folder, "val.json"), record)]) {
      expect([namesOf(split), leftOutOf(split).trained]).toEqual([["clip7_200.jpg", "two.jpg"], 1]);
      expect(split.caveats).toEqual([expect.stringContaining("same clip on both sides")]);
    }
  });
});

describe("a split is kept", () => {
  test("a grown set keeps its val, gains a fifth of what is new, and never takes a parent's training image", async () => {
    const first = await training(unsplit(framesOf(["m/", "n/", "o/", "p/", "q/"])));
    // Cut afresh, its val would be p and q.
    const grown = unsplit(framesOf([...FIVE, "m/", "n/", "o/", "p/", "q/"]));
    const second = await training(grown, { record: first.record });
    expect(namesOf(second.val)).toEqual(framesOf(["e/", "q/"]));

    const third = await training(unsplit(framesOf(["u/", "v/"])), { record: second.record });
    expect(leftOutOf(await scoring(grown, third.record))).toEqual({ trained: 48 });
  });

  test("a parent's training images leave a named val too", async () => {
    const { record } = await training(unsplit(framesOf(FIVE)));
    const folder = folderWith({ ...coco("train.json", framesOf(["x/"])), ...coco("val.json", framesOf(["a/", "y/"])) });
    const { val } = await training(folder, { record });
    expect([namesOf(val), leftOutOf(val)]).toEqual([framesOf(["y/"]), { trained: 6 }]);
  });

  test("whatever the clips and copies, no picture is on two sides, and a run's record gives its split again", async () => {
    const clip = fc.record({ length: fc.integer({ min: 1, max: 25 }), isSky: fc.boolean(), copies: fc.boolean() });
    const property = fc.asyncProperty(fc.array(clip, { minLength: 1, maxLength: 5 }), async (clips) => {
      const names = clips.flatMap(({ length, isSky }, at) => framesOf([`${isSky ? "sky" : "hill"}${at}/`], length));
      const copied = names.filter((name) => clips[Number(/\d/.exec(name)[0])].copies && name.endsWith("0.jpg"));
      const bytesOf = (name) => (copied.includes(name) ? "blank" : name);
      const folder = folderWith({
        ...coco("all.json", names),
        ...Object.fromEntries(copied.map((name) => [name, "blank"])),
      });
      const sidesOf = ({ train, val }) => [train, val].map((split) => (split ? namesOf(split) : []));
      const first = await training(folder);
      const [train, val] = sidesOf(first);
      expect(val.filter((name) => train.map(bytesOf).includes(bytesOf(name)))).toEqual([]);
      expect(sidesOf(await training(folder, { record: first.record }))).toEqual([train, val]);
      if (val.length > 0) expect(namesOf(await scoring(folder, first.record))).toEqual(val);
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });

  test("a video is one digest and its frames' ranges", () => {
    const frames = [7, 0, 1, 2, 5, 6, 9].map((frame) => ({ digest: "v", frame }));
    const train = listPictures([...frames, { digest: "p" }]);
    expect(train).toEqual(["v:0-2,5-7,9-9", "p"]);
    const sideOf = sideFinder({ train, val: ["v:2-3"], gap: [] });
    expect([2, 3, 4, 9].map((frame) => sideOf({ digest: "v", frame }))).toEqual(["train", "val", undefined, "train"]);
  });
});

describe("several data sets", () => {
  test("each gives its own val, names and ids stay apart, and a picture counts once", async () => {
    const root = folderWith({
      ...Object.fromEntries(
        Object.entries(coco("all.json", framesOf(FIVE))).map(([name, file]) => [`old/${name}`, file]),
      ),
      ...Object.fromEntries(
        Object.entries(coco("all.json", framesOf(["a/", "x/", "y/"]))).map(([name, file]) => [`new/${name}`, file]),
      ),
    });
    const paths = [join(root, "old"), join(root, "new")];
    const { train, val, record } = await training(paths);
    expect(namesOf(train)).toEqual(framesOf(["old/a/", "old/b/", "old/c/", "old/d/", "new/x/"]));
    expect(namesOf(val)).toEqual(framesOf(["old/e/", "new/y/"]));
    expect(new Set(train.images.map(({ id }) => id)).size).toBe(30);
    const scored = await scoring(paths, record);
    expect([namesOf(scored), leftOutOf(scored)]).toEqual([namesOf(val), { trained: 30, repeated: 6 }]);
  });

  test("a file called val is never trained on", async () => {
    const folder = folderWith({ ...coco("train.json", framesOf(FIVE)), ...coco("val.json", framesOf(["x/", "y/"])) });
    const { train, val } = await training([join(folder, "train.json"), join(folder, "val.json")]);
    expect([namesOf(train), namesOf(val)]).toEqual([framesOf(FIVE), framesOf(["x/", "y/"])]);
  });
});
