import { describe, expect, test } from "vitest";
import { openDataset } from "../../src/data/open.js";
import { cvatBox, cvatFile, cvatTask, numbered, png, ROW, vocFile, vocObject } from "./formats/samples.js";
import { folderWith } from "./support.js";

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
  async function open(frames, options?) {
    const files = [...frames.map(([stem]) => [`val/${stem}.png`, PICTURE]), ...write(frames)];
    const { splits, notes, problems } = await openDataset(folderWith(Object.fromEntries(files)), options);
    return { count: splits.val.images.length, notes, warnings: [...new Set(problems.map(({ message }) => message))] };
  }
  const warned = (message) => (format.includes("missing") ? [message] : []);

  test.each([
    ["a long stretch", (n) => n < 4, "val/hill_4.png to val/hill_39.png"],
    ["the frames between sampled ones", (n) => n % 10 === 0, "val/hill_1.png to val/hill_9.png"],
  ])("leaves out %s unless told", async (_, isBoxed, named) => {
    const frames = clip("hill", 40, isBoxed);
    const notes = [expect.stringContaining(`Left out 36 unlabelled frames: ${named}`)];
    expect(await open(frames)).toEqual({ count: 4, notes, warnings: warned("it is left out") });
    expect((await open(frames, { unlabelled: "empty" })).count).toBe(40);
  });

  test("keeps scattered negatives, and a whole clip of them with a note", async () => {
    const frames = [...clip("hill", 12, (n) => n % 4 !== 3), ...clip("lake", 31, () => false)];
    const notes = [expect.stringContaining("Taken as empty sky, having no labels at all: lake_N (31 images)")];
    expect(await open(frames)).toEqual({ count: 43, notes, warnings: warned("it is taken as empty") });
  });
});

test("a whole video with no boxes is not taken for empty sky unless told", async () => {
  const frames = [...clip("hill", 3, () => true), ...clip("lake", 31, () => false)];
  const [[name, labels]] = WRITERS.COCO(frames);
  for (const image of labels.images) [image.video, image.frame] = image.file_name.split(/[_.]/);
  const folder = folderWith(
    Object.fromEntries([...frames.map(([stem]) => [`val/${stem}.png`, PICTURE]), [name, labels]]),
  );
  const { splits, notes } = await openDataset(folder);
  expect(splits.val.images).toHaveLength(3);
  expect(notes).toEqual([expect.stringContaining("Left out 31 unlabelled frames: 0 to 30 of lake")]);
  expect((await openDataset(folder, { unlabelled: "empty" })).splits.val.images).toHaveLength(34);
});
