/** Data sets as they are really laid out: split lists, two cameras, masks, copies and second formats. */
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openDataset } from "../../../src/data/open.js";
import { folderWith, refusal } from "../support.js";
import { BOX, boxesOf, pictures, problemsOf, ROW, vocFile, vocObject } from "./samples.js";

const open = (files, options?) => openDataset(folderWith(files), options);
const XML = vocFile(vocObject());
const each = (names: string[], content) => Object.fromEntries(names.map((name) => [name, content]));
const namesIn = ({ splits }) =>
  Object.fromEntries(Object.entries(splits).map(([split, { images }]) => [split, images.map(({ name }) => name)]));
const cocoOf = (...names: string[]) => ({
  images: names.map((file_name, id) => ({ id, file_name })),
  categories: [{ id: 1, name: "drone" }],
  annotations: names.map((_, image_id) => ({ image_id, category_id: 1, bbox: [15, 12, 10, 6] })),
});

describe("the owner's split lists", async () => {
  const stems = ["ash", "elm", "fir"];
  const images = await pictures(stems.map((stem) => `images/${stem}.png`));
  const voc = {
    ...images,
    ...each(
      stems.map((stem) => `xml/${stem}.xml`),
      XML,
    ),
  };
  const EXPECTED = { train: ["images/fir.png"], val: ["images/ash.png"], test: ["images/elm.png"] };
  const LISTS = { "train.txt": "fir", "val.txt": "ash", "test.txt": "elm" };

  test.each([
    LISTS,
    {
      "meta/lists/Train.txt": "D:\\set\\images\\fir.png",
      "meta/lists/Validation.txt": "ash.xml",
      "meta/lists/Test.txt": "elm",
    },
    { "idx/train_uav.txt": "fir.png masks/fir.png", "idx/val_uav.txt": "ash 1", "idx/test_uav.txt": "elm" },
    { "trainlist.txt": "fir", "vallist.txt": "ash", "testlist.txt": "elm" },
    { "trainval.txt": "ash\nfir", "val.txt": "ash", "test.csv": "filename,kind\nelm.png,drone" },
    { "trainval_full.txt": "ash\nfir", "val_full.txt": "ash", "test_full.txt": "elm" },
    { "splits.json": { train: ["fir"], valid: ["ash.png"], test: ["elm"], seed: 3 } },
    { "split.csv": "id,image,split\n1,fir.png,train\n2,ash.png,val\n3,elm.png,test" },
    {
      ...Object.fromEntries(Object.entries(LISTS).map(([name, row]) => [`ImageSets/Main/${name}`, row])),
      "ImageSets/Main/drone_train.txt": "ash -1",
      "ImageSets/Main/drone_val.txt": "fir 1",
      "ImageSets/Segmentation/val.txt": "fir",
    },
  ])("%j", async (lists) => {
    const dataset = await open({ ...voc, ...lists });
    expect([namesIn(dataset), dataset.problems]).toEqual([EXPECTED, []]);
  });

  test("divide a COCO file given by its path, and a data.yaml that names one folder twice", async () => {
    const coco = folderWith({ ...images, ...LISTS, "all.json": cocoOf(...stems.map((stem) => `${stem}.png`)) });
    expect(namesIn(await openDataset(join(coco, "all.json")))).toEqual(EXPECTED);
    const labels = each(
      stems.map((stem) => `labels/${stem}.txt`),
      ROW,
    );
    expect(namesIn(await open({ ...images, ...LISTS, ...labels, "data.yaml": "train: images\nval: images" }))).toEqual(
      EXPECTED,
    );
  });

  test("may leave a picture out, but not by a slip", async () => {
    const table = "image,split\nfir,train\nash,val.\nelm,unused";
    expect(problemsOf(await open({ ...voc, "split.csv": table }))).toEqual([
      "warning images/ash.png:null images in no split",
      "error split.csv:3 malformed label",
    ]);
  });

  test("that disagree stop it, and a name that fits nothing is warned of", async () => {
    const folds = { "a/train.txt": "fir\nelm", "a/val.txt": "ash", "b/train.txt": "fir\nash\nelm\noak" };
    expect(problemsOf(await open({ ...voc, ...folds }))).toEqual([
      "error b/train.txt:2 split lists that disagree",
      "warning b/train.txt:4 listed image not found",
    ]);
  });

  test("of each part of a joined set name that part's pictures, and a name that fits two is refused", async () => {
    const names = ["day/1", "day/2", "night/1", "night/2"];
    const files = {
      ...(await pictures(names.map((name) => `${name}.png`))),
      ...each(
        names.map((name) => `${name}.xml`),
        XML,
      ),
    };
    const lists = {
      ...each(["day/train.txt", "night/val.txt"], "1"),
      ...each(["day/val.txt", "night/train.txt"], "2"),
    };
    expect(namesIn(await open({ ...files, ...lists })).val).toEqual(["day/2.png", "night/1.png"]);
    expect(problemsOf(await open({ ...files, "val.txt": "1" }))).toEqual(["error val.txt:1 ambiguous image name"]);
  });
});

test("a data.yaml's keys may have capitals, and it need name no split", async () => {
  const files = {
    ...(await pictures(["images/Train/a.png", "images/Validation/b.png"])),
    ...each(["labels/Train/a.txt", "labels/Validation/b.txt"], ROW),
  };
  const lists = { "Train.txt": "data/images/Train/a.png", "Validation.txt": "data/images/Validation/b.png" };
  for (const more of [
    { ...lists, "data.yaml": "Train: Train.txt\nValidation: Validation.txt\nNames: [uav]" },
    { "data.yaml": "names: [uav]" },
  ]) {
    const dataset = await open({ ...files, ...more });
    expect(namesIn(dataset)).toEqual({ train: ["images/Train/a.png"], val: ["images/Validation/b.png"] });
    expect(dataset.splits.val.classes).toEqual(["uav"]);
  }
});

test("names that differ only in a split's word are splits, and a lone one is not", async () => {
  const sets = ["UAV-DET-train", "UAV-DET-val", "UAV-DET-train/field_test"];
  const files = {
    ...(await pictures(sets.map((set) => `${set}/a.png`))),
    ...each(
      sets.map((set) => `${set}/a.xml`),
      XML,
    ),
  };
  expect(namesIn(await open(files))).toEqual({
    train: [`${sets[0]}/a.png`, `${sets[2]}/a.png`],
    val: [`${sets[1]}/a.png`],
  });
  const coco = {
    ...(await pictures(["pics/a.png", "pics/b.png"])),
    "uav_train.json": cocoOf("a.png"),
    "uav_val.json": cocoOf("b.png"),
  };
  expect(namesIn(await open(coco))).toEqual({ train: ["pics/a.png"], val: ["pics/b.png"] });
});

test("a missing COCO image is reported with the folders that were searched", async () => {
  const folder = folderWith({ "result.json": cocoOf("a.png"), "images/other.png": "" });
  expect((await openDataset(folder)).problems[0].message).toContain(`a.png is not in images or ${folder}`);
  const otherSplit = await open({ "val.json": cocoOf("a.png"), ...(await pictures(["train/a.png"])) });
  expect(problemsOf(otherSplit)).toEqual(["error val.json:1 missing image file"]);
});

test.each([
  [
    "Anti-UAV",
    ["val/s/infrared/1.png", "val/s/visible/1.png"],
    each(["val/s/infrared.json", "val/s/visible.json"], { gt_rect: [[15, 12, 10, 6]] }),
  ],
  ["one VOC file for both", ["Ir/val/a.png", "Vis/val/a.png"], { "Annotation/a.xml": XML }],
  ["COCO", ["val/thermal/a.png", "val/rgb/a.png"], { "val.json": cocoOf("thermal/a.png", "rgb/a.png") }],
])("of two cameras, one must be chosen: %s", async (_, [infrared, visible], labels) => {
  const files = { ...(await pictures([infrared, visible])), ...labels };
  expect((await refusal(open(files))).hint).toContain("--camera");
  for (const [camera, names] of [
    ["infrared", [infrared]],
    ["visible", [visible]],
    ["both", [infrared, visible]],
  ]) {
    expect(boxesOf(await open(files, { camera }))).toEqual(each(names, [BOX]));
  }
});

describe("masks, copies and strays", () => {
  const OTHERS = [
    "masks/a.png",
    "Labels/PaletteMask/a.png",
    "PNGImages/a_mask.png",
    "gt/a.png",
    "PNGImages/a - Copy.png",
  ];

  test.each([
    ["Pascal VOC", { ...each(["xml/a.xml", "xml/a (1).xml"], XML), "xml_backup/a.xml": "<" }],
    ["YOLO", { "labels/a.txt": ROW, "labels/a copy.txt": "0 0.1 0.1 0.1 0.1", "labels/README.txt": "Version 2" }],
    [
      "LabelMe",
      {
        "json/a.json": {
          shapes: [
            {
              label: "uav",
              points: [
                [15, 12],
                [25, 18],
              ],
              shape_type: "rectangle",
            },
          ],
        },
      },
    ],
    ["COCO", each(["labels.json", "labels (1).json"], cocoOf("a.png"))],
  ])("are not %s's pictures or labels, even as backgrounds", async (format, labels) => {
    const dataset = await open(
      { ...(await pictures(["PNGImages/a.png", ...OTHERS])), ...labels },
      { unlabelled: "empty" },
    );
    expect([dataset.format, boxesOf(dataset), dataset.problems]).toEqual([format, { "PNGImages/a.png": [BOX] }, []]);
  });

  test("labels that have only masks are refused", async () => {
    const { problems } = await open({ ...(await pictures(["BinaryMask/a.png"])), "BBox/a.xml": XML });
    expect(problems).toMatchObject([
      { severity: "error", message: expect.stringContaining("BinaryMask/a.png, which is a mask") },
    ]);
  });

  test("an old flight is no copy, but old labels are", async () => {
    const names = ["val/hill/a", "val/hill_old/a"];
    const labels = each([...names.map((name) => `labels/${name}.xml`), "labels_old/val/hill/a.xml"], XML);
    const dataset = await open({ ...(await pictures(names.map((name) => `images/${name}.png`))), ...labels });
    expect([Object.values(boxesOf(dataset)), dataset.notes]).toEqual([
      [[BOX], [BOX]],
      ["Passed over as copies: labels_old."],
    ]);
  });

  test("photographs that Windows numbered are no copies", async () => {
    const files = { ...(await pictures(["val/a.png", "val/a (2).png"])), ...each(["val/a.txt", "val/a (2).txt"], ROW) };
    expect(Object.values(boxesOf(await open(files)))).toEqual([[BOX], [BOX]]);
  });
});

test("two formats that agree are one data set; where they differ, the user chooses", async () => {
  const files = {
    ...(await pictures(["val/a.png", "val/b.png"])),
    ...each(["val/a.xml", "val/b.xml"], XML),
    "val/a.txt": ROW,
  };
  expect((await open(files)).format).toBe("Pascal VOC");
  for (const row of ["0 0.3 0.5 0.25 0.2", ""]) {
    const { message } = await refusal(open({ ...files, "val/b.txt": row }));
    expect(message).toContain("differ on val/b.png: val/b.xml as Pascal VOC, and val/b.txt as YOLO");
  }
  expect(boxesOf(await open({ ...files, "val/b.txt": "" }, { format: "yolo" }))).toEqual({
    "val/a.png": [BOX],
    "val/b.png": [],
  });
});
