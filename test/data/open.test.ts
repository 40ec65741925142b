import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openDataset, openSplit } from "../../src/data/open.js";
import { packagePath } from "../../src/system/paths.js";
import { folderWith, refusal, target } from "./support.js";

const image = (id, file_name) => ({ id, file_name, width: 40, height: 30 });
const label = (id, fields = {}) => ({ id, image_id: 7, category_id: 5, bbox: [-1, 2, 10, 4.5], ...fields });
const coco = (fields = {}) => ({
  categories: [{ id: 5, name: "Drone" }],
  images: [image(7, "a.jpg")],
  annotations: [label(1)],
  ...fields,
});
const open = (labels, classes) =>
  openSplit(folderWith({ "val.json": labels, "val/a.jpg": "", "val/sub/b.jpg": "" }), "val", classes);

describe("layouts", () => {
  test.each([
    ["val.json", "val/a.jpg"],
    ["val.json", "images/a.jpg"],
    ["annotations/instances_val2017.json", "val2017/a.jpg"],
    ["annotations/instances_Validation.json", "images/Validation/a.jpg"],
    ["valid/_annotations.coco.json", "valid/a.jpg"],
  ])("%s with %s opens by folder and by file", async (labels, picture) => {
    const folder = folderWith({ [labels]: coco(), [picture]: "", "train/a.jpg": "" });
    const boxes = [target([-1, 2, 9, 6.5])];
    const images = [{ id: 7, name: picture, path: join(folder, picture), width: 40, height: 30, boxes }];
    for (const path of [folder, join(folder, labels)]) {
      expect(await openSplit(path, "val")).toMatchObject({ images, classes: ["Drone"], synthetic: false, notes: [] });
    }
    expect(Object.keys((await openDataset(folder)).splits)).toEqual(["val"]);
  });

  test("a lone file is never its own validation, and trainval is not train", async () => {
    const folder = folderWith({ "annotations/instances_trainval.json": coco(), "val.json": coco(), "a.jpg": "" });
    expect(Object.keys((await openDataset(join(folder, "val.json"))).splits)).toEqual(["train"]);
    expect((await refusal(openSplit(folder, "train"))).message).toBe(`${folder} has no "train" split`);
  });

  test("a split may have any name, and another's errors do not stop it", async () => {
    const folder = folderWith({ "night.json": coco(), "train.json": "{", "night/a.jpg": "" });
    expect((await openSplit(folder, "night")).images).toHaveLength(1);
    expect((await refusal(openSplit(folder, "train"))).message).toContain("train.json");
  });

  test("a split's folder may hold its labels under any name", async () => {
    const files = { "train.json": coco(), "train/a.jpg": "1", "val/labels.json": coco(), "val/a.jpg": "2" };
    const { splits, heldOut } = await openDataset(folderWith(files));
    expect([splits.val.images[0].name, heldOut]).toEqual(["val/a.jpg", false]);
  });

  test.each(["clipB/1.jpg", "/old/clipB/1.jpg"])("a missing %s is not taken for its namesake", async (name) => {
    const files = { "val.json": coco({ images: [image(7, name)] }), "images/1.jpg": "", "images/clipA/1.jpg": "" };
    expect((await refusal(openSplit(folderWith(files), "val"))).message).toContain("missing image file");
  });

  test("two candidates, or no such path, is an error", async () => {
    const folder = folderWith({ "annotations/instances_val2014.json": "", "annotations/instances_val2017.json": "" });
    expect((await refusal(openSplit(folder, "val"))).message).toContain("has 2 label files");
    expect((await refusal(openSplit(join(folder, "absent"), "val"))).message).toContain("no such file or folder");
  });

  test("the Halmstad frames open with their published counts", async (context) => {
    const folder = packagePath("../shared/data/halmstad-ir");
    if (!existsSync(folder)) context.skip("../shared/data/halmstad-ir is absent");
    const { splits, problems, notes } = await openDataset(folder);
    const counts = Object.values(splits).map(({ images }) => [
      images.length,
      images.flatMap(({ boxes }) => boxes).length,
    ]);
    expect([counts, problems, notes]).toEqual([
      [
        [1253, 1110],
        [392, 324],
      ],
      [],
      [],
    ]);
  });
});

describe("label files", () => {
  test("a BOM, quoted numbers, backslashes and crowds are read", async () => {
    const labels = coco({
      images: [{ id: "7", file_name: "sub\\b.jpg", width: "40", height: "30.0" }],
      annotations: [label(1, { category_id: "5", bbox: ["1", "2", "3", "4"], iscrowd: "0" }), label(2, { iscrowd: 1 })],
    });
    const [read] = (await open(`\uFEFF${JSON.stringify(labels)}`)).images;
    expect(read).toMatchObject({ id: "7", width: 40, height: 30, path: expect.stringMatching(/sub.b\.jpg$/) });
    expect(read.boxes).toEqual([target([1, 2, 4, 6]), target([-1, 2, 9, 6.5], 0, true)]);
  });

  test("every kind of fault is listed at once, with counts", async () => {
    const flat = [2, 3, 4, 5].map((id) => label(id, { bbox: [1, 1, 0, 4] }));
    const labels = coco({
      images: [image(7, "a.jpg"), image("7", "gone.jpg")],
      annotations: [
        label(1, { bbox: [40, 0, 5, 5] }),
        ...flat,
        label(6, { image_id: 8 }),
        label(6, { category_id: 0 }),
      ],
    });
    const { message } = await refusal(open(JSON.stringify(labels, null, 1)));
    expect(message.replace(/\S*suavc-data-\w+/g, "D")).toMatchInlineSnapshot(`
      "D has 10 problems
        duplicate id (2):
          val.json:15: images[1]: it has id "7", as images[0] does
          val.json:89: annotations[6]: it has id 6, as annotations[5] does
        missing image file (1):
          val.json:15: images[1]: gone.jpg is not in val
        box outside its image (1):
          val.json:23: annotations[0]: corners [40, 0, 45, 5] in val/a.jpg, which is 40x30
        box with no area (4):
          val.json:34: annotations[1]: corners [1, 1, 1, 5] in val/a.jpg, which is 40x30
          val.json:45: annotations[2]: corners [1, 1, 1, 5] in val/a.jpg, which is 40x30
          val.json:56: annotations[3]: corners [1, 1, 1, 5] in val/a.jpg, which is 40x30
          and 1 more
        label with no image (1):
          val.json:78: annotations[5]: no image has id 8
        label with no category (1):
          val.json:89: annotations[6]: no category has id 0"
    `);
  });

  test.each([
    ['{"images": [', "val.json:1: it is not valid JSON"],
    [[], "is not a COCO label file"],
    [coco({ annotations: [label(1, { bbox: [0.1, 0.2, 0.3, 0.1] })] }), "fractions where pixels belong"],
    [coco({ images: [image(7, "/x/a.jpg"), image(8, "/y/a.jpg")] }), "ambiguous image name"],
    [coco({ annotations: Array.from({ length: 5001 }, (_, id) => label(id)) }), "5001 boxes, over the limit of 5000"],
    [coco({ images: [] }), "images: expected at least one image"],
    [coco({ annotations: undefined, boxes: [] }), "it has no annotations: its keys are categories, images, boxes"],
    [coco({ annotations: [label(1, { bbox: [1, 2, 3] })] }), "annotations[0]: bbox"],
    ...["", "1,500", null].map((x) => [
      coco({ annotations: [label(1, { bbox: [x, 2, 3, 4] })] }),
      "annotations[0]: bbox[0]",
    ]),
  ])("malformed file %# is refused with its cause", async (labels, cause) => {
    expect((await refusal(open(labels))).message).toContain(cause);
  });
});

describe("classes", () => {
  const categories = [
    { id: 9, name: "bird" },
    { id: 5, name: "Drone" },
  ];

  test("are matched by name, ignoring case, order and unused categories", async () => {
    const split = await open(coco({ categories }), ["kite", "plane", "drone"]);
    expect(split).toMatchObject({ categoryIds: [undefined, undefined, 5], notes: [] });
    expect(split.images[0].boxes[0].label).toBe(2);
  });

  test("a used category that the list lacks is an error", async () => {
    const error = await refusal(open(coco({ categories }), ["uav"]));
    expect(error.message).toContain(
      `val.json:1: annotations[0]: it is a "Drone", but the detector's classes are "uav"`,
    );
    expect(error.hint).toContain('classes = ["bird", "Drone"]');
  });

  test.each(["drones", "drone"])("a lone class under Roboflow's parent %s is the only one", async (parent) => {
    const nested = [
      { id: 0, name: parent, supercategory: "none" },
      { id: 5, name: "drone", supercategory: parent },
    ];
    expect(await open(coco({ categories: nested }), ["drone"])).toMatchObject({
      classes: ["drone"],
      categoryIds: [5],
      notes: [],
    });
  });
});
