import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openDataset, openSplit } from "../../../src/data/open.js";
import { folderWith, refusal, target } from "../support.js";
import {
  BOX,
  boxesOf,
  cvatBox,
  cvatFile,
  cvatTask,
  jpeg,
  numbered,
  pictures,
  problemsOf,
  ROW,
  vocFile,
  vocObject,
} from "./samples.js";

const open = (files, options?) => openDataset(folderWith(files), options);
const namesIn = ({ splits }) =>
  Object.fromEntries(Object.entries(splits).map(([split, { images }]) => [split, images.map(({ name }) => name)]));

describe("YOLO", () => {
  test.each([
    [
      "Ultralytics",
      "images/train",
      "images/val",
      { "data.yaml": "path: /gone/set\ntrain: images/train\nval: images\\val\nnames:\n  0: drone" },
    ],
    [
      "Roboflow",
      "train/images",
      "valid/images",
      { "data.yaml": "train: ../train/images\nval: ../valid/images\nnames: ['drone']" },
    ],
    [
      "stale paths",
      "images/train",
      "images/val",
      { "uav.yml": "train: [D:\\x\\images\\train]\nval: /home/test/images/val/\nnames: [drone]" },
    ],
    ["folders alone", "images/train", "images/val", { "labels/train/classes.txt": "drone\n" }],
    [
      "lists alone",
      "obj",
      "more",
      { "train.txt": "data/obj/a.png", "valid.txt": "C:\\x\\more\\b.png", "obj.names": "drone" },
    ],
    [
      "Darknet",
      "obj",
      "more",
      {
        "obj.data": "train = data/t.txt\nvalid = data/v.txt\nnames = data/obj.names",
        "t.txt": "obj/a.png",
        "v.txt": "more/b.png",
        "obj.names": "drone",
      },
    ],
  ])("%s", async (_, train, val, config) => {
    const images = [`${train}/a.png`, `${val}/b.png`];
    const labels = images.map((name) => [name.replace("images", "labels").replace("png", "txt"), ROW]);
    const dataset = await open({ ...config, ...(await pictures(images)), ...Object.fromEntries(labels) });
    expect(dataset).toMatchObject({
      format: "YOLO",
      problems: [],
      splits: { train: { classes: ["drone"], categoryIds: [0] } },
    });
    expect(namesIn(dataset)).toEqual({ train: [images[0]], val: [images[1]] });
    expect(Object.values(boxesOf(dataset))).toEqual([[BOX], [BOX]]);
  });

  test("polygons become boxes, an overhang is clipped, and fractions are of the upright picture", async () => {
    const dataset = await open({
      "val/a.jpg": await jpeg(),
      "val/a.txt": "0 0.1 0.5 0.5 0.1 0.25 0.9\n0.0\t0.95 0.5 0.2 2e-1",
      "val/turned.jpg": await jpeg(1, 6),
      "val/turned.txt": "0 0.5 0.5 0.2 0.25",
    });
    expect(boxesOf(dataset)).toEqual({
      "val/a.jpg": [
        [4, 3, 20, 27],
        [34, 12, 40, 18],
      ],
      "val/turned.jpg": [[12, 15, 18, 25]],
    });
  });

  test("each fault is named with its file and line, and empty and missing files are counted apart", async () => {
    const rows = [
      ROW,
      "0 20 15 10 6",
      "0 0.5 0.5 0 0.2",
      "2 0.5 0.5 0.1 0.1",
      "0 0.5 0.5 0.1 n/a",
      "0 0.5 0.5 0.1 0.1 0.9",
      "1 0.2 0.2 0.1 0.1",
    ];
    const folder = folderWith({
      ...(await pictures(["val/a.png", "val/empty.png", "val/missing.png"])),
      "data.yaml": "val: val\nnames: [drone, car]",
      "val/a.txt": rows.join("\n"),
      "val/empty.txt": "\n",
      "val/orphan.txt": ROW,
      "val/torn.png": "not a picture",
      "val/torn.txt": ROW,
    });
    const dataset = await openDataset(join(folder, "data.yaml"), { classes: ["drone"] });
    expect(dataset.labelFiles).toEqual({ empty: 1, missing: 1 });
    expect(problemsOf(dataset)).toEqual([
      "error val/a.txt:3 pixels where fractions belong",
      "error val/a.txt:4 box with no area",
      "error val/a.txt:5 label with no category",
      "error val/a.txt:6 malformed label",
      "error val/a.txt:7 malformed label",
      "error val/a.txt:8 class that the spec lacks",
      "warning val/missing.png:null missing label file",
      "error val/orphan.txt:null label with no image",
      "error val/torn.png:null unreadable image",
    ]);
    expect((await refusal(openSplit(folder, "val"))).message).toContain("has 7 problems");
  });

  test("a val folder that is gone is not mistaken for the folder above it", async () => {
    const files = {
      ...(await pictures(["images/a.png"])),
      "labels/a.txt": ROW,
      "data.yaml": "train: images\nval: val/images",
    };
    expect(problemsOf(await open(files))).toEqual(["error data.yaml:2 missing folder or list"]);
  });

  const twoSplits = async (yaml: string) => ({
    ...(await pictures(["train/images/a.png", "val/images/b.png"])),
    "train/labels/a.txt": ROW,
    "val/labels/b.txt": ROW,
    "data.yaml": yaml,
  });
  const USUAL = "train: train/images\nval: val/images";

  test.each([
    [
      "train: [/day/train/images, /night/train/images]\nval: val/images",
      ["error data.yaml:1 ambiguous folder or list"],
    ],
    ["train: [train/images, ./train/images/]\nval: val/images", ["warning data.yaml:1 image listed twice"]],
    ["train: train/images", ["warning val/images/b.png:null val folder not used"]],
  ])("%j", async (yaml, problems) => expect(problemsOf(await open(await twoSplits(yaml)))).toEqual(problems));

  test("val is held out when Roboflow names a folder that it did not export", async () => {
    const images = numbered(10, (n) => `train/images/${n}.png`);
    const dataset = await open({
      ...(await pictures(images)),
      ...Object.fromEntries(numbered(10, (n) => `train/labels/${n}.txt`).map((name) => [name, ROW])),
      "data.yaml": "train: ../train/images\nval: ../valid/images",
    });
    expect(problemsOf(dataset)).toEqual(["warning data.yaml:2 missing folder or list"]);
    expect(namesIn(dataset).val).toEqual(images.slice(8));
  });

  test.each([
    ["0 0.5 0.5 0.02 0.02 0.91 1", "a track's id"],
    ["0 0.5 0.5 0.02 0.02 0.91 17", "a track's id"],
    ["0 0.5 0.5 0.02 0.020 0.3 0.3 0.01 0.01", "several rows"],
    ["0 0.5 0.5 0.2 0.2 0 0.3 0.3 0.1 0.1 0 0.7 0.7 0.1 0.1", "several rows"],
    ["0 0.1 0.1 0.12 0.1 0.32 0.4 0.3 0.4", undefined],
  ])("the row %s is a polygon only if it looks like one", async (row, cause) => {
    const { problems } = await open({ ...(await twoSplits(USUAL)), "train/labels/a.txt": row });
    expect(problems.map(({ message }) => message)).toEqual(cause ? [expect.stringContaining(cause)] : []);
  });

  test("a second format is noted beside a data.yaml", async () => {
    const { notes } = await open({ ...(await twoSplits(USUAL)), "Annotations/a.xml": vocFile(vocObject()) });
    expect(notes).toEqual(["There are also Pascal VOC labels here, which --format voc would read."]);
  });

  test("a folder whose labels lie elsewhere is not taken for backgrounds", async () => {
    const files = {
      ...(await twoSplits("train: [train/images, more/images]\nval: val/images")),
      ...(await pictures(["more/images/c.png"], 9)),
    };
    const missing = "warning more/images/c.png:null missing label file";
    expect(problemsOf(await open(files))).toEqual([missing]);
    expect(boxesOf(await open({ ...files, "more/yolo/c.txt": ROW }))["more/images/c.png"]).toEqual([BOX]);
    const misplaced = await open({ ...files, "more/export/c.txt": ROW });
    expect(problemsOf(misplaced)).toEqual(["error more/export/c.txt:null misplaced label file", missing]);
  });

  test("a BMP file stops a run only if it has labels, and then with advice", async () => {
    const files = { ...(await twoSplits(USUAL)), "train/images/c.bmp": "BM" };
    expect(problemsOf(await open(files))).toEqual(["warning train/images/c.bmp:null file not read"]);
    const { hint } = await refusal(openSplit(folderWith({ ...files, "train/labels/c.txt": ROW }), "train"));
    expect(hint).toContain("PNG");
  });

  test("a link that leads back up is followed once", async () => {
    const folder = folderWith({ ...(await pictures(["val/a.png"])), "val/a.txt": ROW });
    symlinkSync(folder, join(folder, "val/loop"), "junction");
    expect(boxesOf(await openDataset(folder))).toEqual({ "val/a.png": [BOX] });
  });
});

test("COCO finds a file whose name was written with a stale path and other accents", async () => {
  const images = [{ id: 1, file_name: "C:\\Users\\x\\Vue d'e\u0301te\u0301.png" }];
  const dataset = await open({
    ...(await pictures(["val/vue d'été.PNG"])),
    "val.json": { images, annotations: [], categories: [] },
  });
  expect(dataset.splits.val.images).toMatchObject([{ name: "val/vue d'été.PNG", width: 40, height: 30 }]);
});

describe("Pascal VOC", () => {
  test("ImageSets give the splits, and a difficult object is a crowd", async () => {
    const dataset = await open({
      ...(await pictures(["JPEGImages/a.png", "JPEGImages/b.png", "SegmentationClass/a.png"])),
      "Annotations/a.xml": vocFile(vocObject() + vocObject("DRONE", [1, 2, "3.5", 4], "<difficult>1</difficult>")),
      "Annotations/b.xml": vocFile(vocObject(), "<width>0</width><height>0</height>"),
      "ImageSets/Main/trainval.txt": "a\nb\n",
      "ImageSets/Main/val.txt": "b\n",
    });
    expect([namesIn(dataset), dataset.problems]).toEqual([
      { train: ["JPEGImages/a.png"], val: ["JPEGImages/b.png"] },
      [],
    ]);
    expect(dataset.splits.train.images[0].boxes).toEqual([target(BOX), target([1, 2, 3.5, 4], 0, true)]);
  });

  test("filename finds an image only where no label file is named as one", async () => {
    const files = { ...(await pictures(["val/a.png", "val/old.png"])), "val/gone.xml": vocFile(vocObject()) };
    expect(boxesOf(await open(files))).toEqual({ "val/old.png": [BOX] });
    const dataset = await open({ ...files, "val/a.xml": vocFile(vocObject()) });
    expect(problemsOf(dataset)).toContain("error val/gone.xml:null label with no image");
  });

  test("faults are named, and an image with no file is left out unless it is said to be empty", async () => {
    const files = {
      ...(await pictures(["a", "b", "c", "d"].map((stem) => `val/img/${stem}.png`))),
      "val/xml/a.xml": vocFile(vocObject("drone", [5, 5, 5, 9]) + vocObject("drone", [1, "", 3, 4])).replaceAll(
        "\n",
        "\r\n",
      ),
      "val/xml/b.xml": vocFile(vocObject(), "<width>80</width><height>60</height>"),
      "val/xml/e.xml": vocFile(vocObject()),
      "val/xml/d.xml": "<annotation>\n<object></annotation>",
    };
    const dataset = await open(files);
    expect(problemsOf(dataset)).toEqual([
      "warning val/img/c.png:null missing label file",
      "error val/xml/a.xml:3 box with no area",
      "error val/xml/a.xml:4 malformed label",
      "error val/xml/b.xml:null wrong image size",
      "error val/xml/d.xml:2 unreadable label file",
      "error val/xml/e.xml:null label with no image",
    ]);
    expect(boxesOf(dataset)).not.toHaveProperty(["val/img/c.png"]);
    expect(boxesOf(await open(files, { unlabelled: "empty" }))["val/img/c.png"]).toEqual([]);
  });
});

test("CVAT's shapes on images become upright boxes", async () => {
  const shapes = [
    cvatBox('label="drone" rotation="90"'),
    '<polygon label="drone" points="4,15;20,3;10,27"/>\n',
    '<ellipse label="drone" cx="20" cy="15" rx="5" ry="3"/><tag label="night"/>\n',
    '<points label="drone" points="4,15"/>',
  ];
  const image = `<image id="0" name="sub/a.png" subset="Test" width="40" height="30">\n${shapes.join("")}</image>`;
  const dataset = await open({
    ...(await pictures(["images/Test/sub/a.png"])),
    "annotations.xml": cvatFile(cvatTask({ size: 1 }), image),
  });
  expect(Object.keys(dataset.splits)).toEqual(["test"]);
  expect(boxesOf(dataset)).toEqual({ "images/Test/sub/a.png": [[17, 10, 23, 20], [4, 3, 20, 27], BOX] });
  expect(problemsOf(dataset)).toEqual(["error annotations.xml:7 shape with no box"]);
});
