import { readFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { openDataset } from "../../src/data/open.js";
import { openForScoring } from "../../src/data/use/for-scoring.js";
import { imagesByClip } from "../../src/scoring/play.js";
import { openForTraining } from "../../src/data/use/for-training.js";
import { studio } from "../support/studio.js";
import { cvatBox, cvatFile, cvatTask, numbered, pictures, png, ROW, vocFile, vocObject } from "./formats/samples.js";
import { folderWith } from "./support.js";
import { leftOutOf, namesOf } from "./use/sets.js";

const PICTURE = await png();

/** Each gives the label files of `frames`, which are [stem, whether it has a box]. */
const WRITERS = {
  "YOLO with empty files": (frames) => frames.map(([stem, boxed]) => [`val/${stem}.txt`, boxed ? ROW : ""]),
  "YOLO with missing files": (frames) => frames.flatMap(([stem, boxed]) => (boxed ? [[`val/${stem}.txt`, ROW]] : [])),
  VOC: (frames) => frames.map(([stem, boxed]) => [`val/${stem}.xml`, vocFile(boxed ? vocObject() : "")]),
  CVAT: (frames) => {
    const images = frames.map(
      ([stem, boxed]) => `<image name="${stem}.png">${boxed ? cvatBox('label="a"') : ""}</image>`,
    );
    return [["val/annotations.xml", cvatFile(cvatTask({}), images.join(""))]];
  },
  COCO: (frames) => {
    const images = frames.map(([stem], id) => ({ id, file_name: `${stem}.png` })).reverse();
    const annotations = frames.flatMap(([, boxed], image_id) =>
      boxed ? { image_id, category_id: 1, bbox: [1, 1, 5, 5] } : [],
    );
    return [["val.json", { images, annotations, categories: [{ id: 1, name: "drone" }] }]];
  },
};

const clip = (name, length, isBoxed) => numbered(length, (n) => `${name}_${n}`).map((stem, n) => [stem, isBoxed(n)]);

describe.each(Object.entries(WRITERS))("%s", (format, write) => {
  test.each([
    ["a long stretch", clip("hill", 40, (n) => n < 4)],
    ["a short one", clip("hill", 12, (n) => n % 4 !== 3)],
    ["a whole clip", [...clip("hill", 3, () => true), ...clip("lake", 31, () => false)]],
  ])("%s with no boxes is empty if the labels say so, and else unknown", async (_, frames) => {
    const files = [...frames.map(([stem]) => [`val/${stem}.png`, PICTURE]), ...write(frames)];
    const folder = folderWith(Object.fromEntries(files));
    const unknown = format.includes("missing") ? frames.filter(([, boxed]) => !boxed).length : 0;
    const split = await openForScoring(folder, undefined);
    expect([split.images.length, leftOutOf(split)]).toEqual([
      frames.length - unknown,
      unknown ? { unlabelled: unknown } : {},
    ]);
    expect((await openDataset(folder)).unlabelled).toBe(unknown);
    expect((await openForScoring(folder, undefined, undefined, { unlabelled: "empty" })).images).toHaveLength(
      frames.length,
    );
  });
});

test("a run that took unlabelled frames as empty is scored on its own val, and assumes nothing of other frames", async () => {
  const setOf = async (names, first) => {
    const labels = names.filter((name) => name.endsWith("0.png")).map((name) => [name.replace("png", "txt"), ROW]);
    return folderWith({ ...(await pictures(names, first)), ...Object.fromEntries(labels) });
  };
  const names = ["a", "b", "c", "d", "e"].flatMap((folder) => numbered(3, (frame) => `${folder}/${frame}.png`));
  const [own, other] = [await setOf(names, 0), await setOf(names, 100)];
  const { record, val } = await openForTraining(own, { unlabelled: "empty" });
  expect(namesOf(val)).toEqual(names.slice(12));
  expect(namesOf(await openForScoring(own, undefined, undefined, { record }))).toEqual(names.slice(12));
  expect(leftOutOf(await openForScoring(other, undefined, undefined, { record }))).toEqual({ unlabelled: 10 });
});

test("a video is scored on the frames that its labels list, and footage with no labels joins only as empty sky", async (context) => {
  vi.stubEnv("SUAVC_CACHE", folderWith());
  const rows = numbered(40, (frame) => (frame < 5 ? `${frame},1,1,5,5` : `${frame},,,,`));
  const [labelled, sky] = [studio(context, { "a.csv": ["frame,x,y,w,h", ...rows].join("\n") }), studio(context, {})];
  labelled.film(
    "a.mkv",
    numbered(50, () => []),
  );
  for (const length of [3, 4, 5])
    sky.film(
      `${length}.mkv`,
      numbered(length, () => []),
    );

  const alone = await openForScoring(labelled.at(""), undefined);
  expect([alone.images.length, alone.leftOut]).toEqual([
    40,
    [{ reason: "unlabelled", images: 10, seconds: expect.closeTo(1) }],
  ]);
  const paths = [labelled.at(""), sky.at("")];
  await expect(openForScoring(paths, undefined)).rejects.toThrow("found no labels");
  const joined = await openForScoring(paths, undefined, ["uav"], { unlabelled: "empty" });
  expect([...imagesByClip(joined).values()].map(({ length }) => length)).toEqual([50, 3, 4, 5]);
  const { train, val, record } = await openForTraining(paths, { classes: ["uav"], unlabelled: "empty" });
  const skiesOf = (split) => new Set(namesOf(split).flatMap((name) => /\d\.mkv/.exec(name) ?? []));
  expect([skiesOf(train).size, skiesOf(val).size]).toEqual([2, 1]);
  expect(namesOf(await openForScoring(paths, undefined, ["uav"], { record }))).toEqual(namesOf(val));
  const renamed = folderWith({ "other.mkv": readFileSync(sky.at("3.mkv")) });
  await expect(openForScoring(renamed, undefined, ["uav"], { record })).rejects.toThrow("the model trained on all");
  vi.unstubAllEnvs();
});
