/** Labels are read as their tool meant them. */
import { describe, expect, test } from "vitest";
import { openDataset } from "../../../src/data/open.js";
import { folderWith, refusal } from "../support.js";
import { BOX, boxesOf, cvatBox, cvatFile, cvatTask, imagesOf, numbered, pictures, problemsOf } from "./samples.js";
import { ROW, vocFile, vocObject } from "./samples.js";

const open = (files, options?) => openDataset(folderWith(files), options);
const ONE = await pictures(["val/a.png"]);
const framesIn = (folder: string, count: number, first = 1, seed = 0) =>
  pictures(
    numbered(count, (frame) => `${folder}/${String(first + frame).padStart(6, "0")}.png`),
    seed,
  );
const read = async (files, options?) => {
  const dataset = await open(files, options);
  expect(problemsOf(dataset)).toEqual([]);
  return Object.values(boxesOf(dataset));
};

const cocoWith = (fields) => ({
  images: [{ id: 1, file_name: "a.png" }],
  categories: [{ id: 1, name: "drone" }],
  annotations: [{ image_id: 1, category_id: 1, bbox: [15, 12, 10, 6], ...fields }],
});
const vocWith = (shape: string) => vocFile(`<object><name>drone</name>${shape}</object>`);
const tags = (fields: object) => cvatTask(fields).replace(/<\/?task>/g, "");
const task = (results, image = "a.png") => ({ data: { image }, annotations: [{ result: results }] });
const REGION = { x: 37.5, y: 40, width: 25, height: 20, rectanglelabels: ["drone"] };

describe("a box of 10x6 that is turned 30 degrees about (20, 15)", () => {
  const [cos, sin] = [Math.sqrt(3) / 2, 0.5];
  const points = [
    [-5, -3],
    [5, -3],
    [5, 3],
    [-5, 3],
  ].map(([x, y]) => [20 + x * cos - y * sin, 15 + x * sin + y * cos]);
  const fromCorner = { ...REGION, x: points[0][0] / 0.4, y: points[0][1] / 0.3, rotation: 30 };
  const attribute = "<attributes><attribute><name>rotation</name><value>30.0</value></attribute></attributes>";
  const polygon = points.map(([x, y], n) => tags({ [`x${n + 1}`]: x, [`y${n + 1}`]: y })).join("");
  const inCvat = `<image name="a.png">${cvatBox('label="drone" rotation="30"')}</image>`;

  test.each([
    ["CVAT", "val/annotations.xml", cvatFile("", inCvat)],
    ["CVAT's COCO", "val.json", cocoWith({ attributes: { occluded: false, rotation: 30 } })],
    ["a COCO outline", "val.json", cocoWith({ bbox: [], segmentation: [points.flat()] })],
    ["CVAT's VOC", "val/a.xml", vocFile(vocObject("drone", BOX, attribute))],
    ["roLabelImg", "val/a.xml", vocWith(tags({ robndbox: tags({ cx: 20, cy: 15, w: 10, h: 6, angle: Math.PI / 6 }) }))],
    ["a VOC polygon", "val/a.xml", vocWith(tags({ polygon }))],
    ["YOLO OBB", "val/a.txt", `0 ${points.map(([x, y]) => `${x / 40} ${y / 30}`).join(" ")}`],
    ["LabelMe", "val/a.json", { shapes: [{ label: "drone", points }] }],
    ["Label Studio", "val.json", [task([{ value: fromCorner }])]],
    ["Label Studio's JSON-MIN", "val.json", [{ image: "a.png", label: [fromCorner] }]],
  ])("in %s", async (_, name, labels) => {
    expect(await read({ ...ONE, [name]: labels })).toEqual([[[14.17, 9.902, 25.83, 20.098]]]);
  });

  test("a thin YOLO OBB is not taken for rows that were joined", async () => {
    const row = "0 0.3 0.3 0.5 0.4 0.69 0.51 0.49 0.41";
    expect(await read({ ...ONE, "val/a.txt": row })).toEqual([[[12, 9, 27.6, 15.3]]]);
  });
});

describe("keys, numbers and encodings as people save them", () => {
  const gbk = Buffer.from([0xce, 0xde, 0xc8, 0xcb, 0xbb, 0xfa]);
  const inGbk = (text: string) =>
    Buffer.concat(
      text
        .split("@")
        .map(Buffer.from)
        .flatMap((part, n) => (n ? [gbk, part] : part)),
    );

  test.each([
    [
      "near keys",
      "val.json",
      { Images: [{ ID: 1, filename: "a.png" }], annotation: [{ imageId: 1, BBox: [15, 12, 10, 6] }] },
    ],
    ["categories by id", "val.json", { ...cocoWith({}), categories: { 1: "drone" } }],
    ["capitals", "val/a.xml", vocFile(vocObject()).replace(/<\/?\w+/g, (tag) => tag.toUpperCase())],
    ["a corner and a size", "val/a.xml", vocWith(tags({ bndbox: tags({ x: 15, y: 12, w: 10, h: 6 }) }))],
    ["a path in another encoding", "val/a.xml", inGbk(vocFile(`<path>@</path>${vocObject()}`))],
    ["a mask's angle", "val.json", cocoWith({ segmentation: { counts: [] }, attributes: { rotation: 30 } })],
    ["the picture's whole name", "val/a.png.txt", ROW],
    ["commas", "val/a.txt", "0,0.5,0.5,0.25,0.2"],
    ["commas and spaces", "val/a.txt", "0, 0.5, 0.5, 0.25, 0.2,"],
    ["decimal commas", "val/a.txt", "0 0,5 0,5 0,25 0,2"],
    ["UTF-16", "val/a.txt", Buffer.from(`\uFEFF${ROW}`, "utf16le")],
    ["big-endian UTF-16", "val.json", Buffer.from(`\uFEFF${JSON.stringify(cocoWith({}))}`, "utf16le").swap16()],
  ])("%s", async (_, name, labels) => expect(await read({ ...ONE, [name]: labels })).toEqual([[BOX]]));

  test("XML is in the encoding that it declares, and a class in an unknown one is refused", async () => {
    const declared = inGbk(`<?xml version="1.0" encoding="GB2312"?>${vocFile(vocObject("@"))}`);
    expect((await open({ ...ONE, "val/a.xml": declared })).splits.val.classes).toEqual(["无人机"]);
    const { problems } = await open({ ...ONE, "val/a.xml": inGbk(vocFile(vocObject("@"))) });
    expect(problems).toMatchObject([{ file: "val/a.xml", message: expect.stringContaining("not in UTF-8") }]);
  });

  test("a table may have semicolons, decimal commas and totals", async () => {
    const table = "Frame ID;X;Y;Width;Height\n0;15,5;12;9,5;6\nTotal;15,5;12;9,5;6\n";
    expect(await read({ ...(await framesIn("val/a", 1, 0)), "val/a.csv": table })).toEqual([[[15.5, 12, 25, 18]]]);
  });

  test.each([
    ["val/a.csv", "frame;x;y;w;h\n0;1.250;12;9,5;6\n", "could mark thousands"],
    ["val/a.txt", "1.250;12;9,5;6\n", "could mark thousands"],
    ["val/a/gt/gt.txt", "1,1,1,250,12,10,6,1,1,1\n1,2,15,12,10,6,1,1,1\n", "expected 9 fields"],
  ])("%s is refused when it holds %j", async (name, text, cause) => {
    const { problems } = await open({ ...(await framesIn("val/a", 1, 0)), [name]: text });
    expect(problems.map(({ message }) => message)).toContainEqual(expect.stringContaining(cause));
  });

  test("a key that is missing is named beside those that were found", async () => {
    const { problems } = await open({ ...ONE, "val.json": { ...cocoWith({}), images: [{ id: 1, picture: "a.png" }] } });
    expect(problems[0].message).toMatch(/file_name.*its keys are id, picture/);
  });

  test("a box of zeros is no target", async () => {
    const dataset = await open({ ...ONE, "val/a.xml": vocFile(vocObject("drone", [0, 0, 0, 0])) });
    expect([boxesOf(dataset), dataset.problems]).toMatchObject([{ "val/a.png": [] }, [{ severity: "warning" }]]);
  });

  test("a VOC object with no box leaves its image empty, but one of an unknown shape is an error", async () => {
    const dataset = await open({ ...ONE, "val/a.xml": vocWith("<difficult>0</difficult>") });
    expect([boxesOf(dataset), problemsOf(dataset)]).toEqual([
      { "val/a.png": [] },
      ["warning val/a.xml:3 object with no box"],
    ]);
    const { problems } = await open({ ...ONE, "val/a.xml": vocWith(tags({ point: tags({ x: 1, y: 2 }) })) });
    expect(problems).toMatchObject([{ severity: "error", message: expect.stringContaining("<point>") }]);
  });

  test("a box that is there twice counts once, except as pycocotools counts", async () => {
    const files = { ...ONE, "val/a.txt": ROW + ROW };
    expect(boxesOf(await open(files))).toEqual({ "val/a.png": [BOX] });
    expect(boxesOf(await open(files, { keepsDuplicates: true }))).toEqual({ "val/a.png": [BOX, BOX] });
  });
});

describe("what is said to be empty, and what nobody spoke of", async () => {
  const two = await pictures(["val/a.png", "val/b.png"]);
  const clip = await framesIn("val/c", 2, 0);
  const skipped = { data: { image: "b.png" }, annotations: [{ result: [], was_cancelled: true }] };

  test.each([
    ["YOLO", { ...two, "val/a.txt": "" }],
    ["VOC", { ...two, "val/a.xml": vocFile("") }],
    ["LabelMe", { ...two, "val/a.json": { shapes: [] } }],
    ["Label Studio", { ...two, "val.json": [task([]), skipped] }],
    ["JSON-MIN", { ...two, "val.json": [{ image: "a.png", annotation_id: 4 }, { image: "b.png" }] }],
    ["CSV", { ...clip, "val/c.csv": "frame,x,y,w,h\n0,,,,\n" }],
    ["NPS-Drones", { ...clip, "val/c.txt": "0,0\n" }],
    ["clips", { ...(await framesIn("val/c", 1)), ...(await framesIn("val/d", 1, 1, 5)), "val/c.txt": "" }],
  ])("%s", async (_, files) => {
    expect(Object.values(boxesOf(await open(files)))).toEqual([[]]);
    expect(Object.values(boxesOf(await open(files, { unlabelled: "empty" })))).toEqual([[], []]);
  });

  test("a table with no rows is an empty clip, and a COCO file with no annotations says nothing", async () => {
    expect(await read({ ...clip, "val/c.csv": "frame,x,y,w,h\n" })).toEqual([[], []]);
    expect(imagesOf(await open({ ...two, "val.json": { ...cocoWith({}), annotations: undefined } }))).toEqual([]);
  });

  test("a folder with no labels opens only as empty, and only if nothing in it could be labels", async () => {
    const files = { ...two, "README.txt": "Night, no drones." };
    expect((await refusal(open(files))).hint).toContain("--unlabelled empty");
    expect(await read(files, { unlabelled: "empty" })).toEqual([[], []]);
    const { message } = await refusal(open({ ...files, "val/a.mat": "MATLAB 5.0" }, { unlabelled: "empty" }));
    expect(message).toContain('val/a.mat begins "MATLAB 5.0"');
  });

  test("a CVAT track with no end goes on to its task's end", async () => {
    const xml = cvatFile(cvatTask({ size: 3 }), `<track label="drone">${cvatBox('frame="1" outside="0"')}</track>`);
    expect(await read({ ...(await framesIn("val/images", 3)), "val/annotations.xml": xml })).toEqual([
      [],
      [BOX],
      [BOX],
    ]);
  });
});

describe("frames' numbers", () => {
  const table = (frames: number[], column = "frame") =>
    `${column},x1,y1,x2,y2\n${frames.map((n) => `${n},${BOX}\n`).join("")}`;
  const labelled = async (first: number, labels: string, name = "val/a.csv") =>
    Object.keys(boxesOf(await open({ ...(await framesIn("val/a", 4, first)), [name]: labels }))).map((own) =>
      parseInt(own.slice(6)),
    );

  test.each([
    [1, table([1, 2]), [1, 2]],
    [1, table([3, 4]), [3, 4]],
    [1, table([0, 2]), [1, 3]],
    [1, table([2], "frame_from_0"), [3]],
    [0, table([2], "frame_from_1"), [1]],
    [0, table([1, 2]), [1, 2]],
    [0, table([1, 4]), [0, 3]],
    [150, table([151]), [151]],
  ])("files from %i with %j", async (first, labels, numbers) => expect(await labelled(first, labels)).toEqual(numbers));

  test("a table that could count either way is refused", async () => {
    const dataset = await open({ ...(await framesIn("val/a", 4)), "val/a.csv": table([2, 3]) });
    expect(problemsOf(dataset)).toEqual(["error val/a.csv:null ambiguous frame numbers"]);
  });

  test("a missing frame, a preview, a mask and a copy shift nothing", async () => {
    const names = ["000000", "000002", "000002 - Copy", "000002_mask", "preview"].map((stem) => `val/a/${stem}.png`);
    const dataset = await open({ ...(await pictures(names)), "val/a.csv": table([2]) });
    expect([boxesOf(dataset), dataset.problems]).toEqual([{ "val/a/000002.png": [BOX] }, []]);
  });
});

describe("rows of numbers", () => {
  test("MOT counts from 1, labels a sequence throughout, and has flags, classes and detections", async () => {
    const dataset = await open({
      ...(await framesIn("val/s/img1", 3)),
      "val/s/gt/gt.txt": "1,1,15,12,10,6,1,4,1.0\n3,2,15,12,10,6,0,4,0.5\n",
      "val/s/det/det.txt": "2,-1,3,3,9,9,0.8,-1,-1,-1\n",
    });
    expect(dataset).toMatchObject({ format: "MOT", problems: [], splits: { val: { classes: ["4"] } } });
    expect(imagesOf(dataset).map(({ boxes }) => boxes.map(({ crowd }) => crowd))).toEqual([[false], [], [true]]);
  });

  test("rows that fit both MOT and NPS-Drones are told by their place, or by the user", async () => {
    const [frames, rows] = [await framesIn("val/s", 2), "1,1,5,4,15,12\n2,1,5,4,15,12\n"];
    const [asMot, asNps] = [
      [5, 4, 20, 16],
      [5, 4, 15, 12],
    ].map((box) => [[box], [box]]);
    const files = { ...frames, "val/s.txt": rows };
    const { message, hint } = await refusal(open(files));
    expect([message, hint]).toEqual([
      expect.stringContaining("val/s.txt as MOT"),
      expect.stringContaining("--format nps"),
    ]);
    expect(await read(files, { format: "mot" })).toEqual(asMot);
    expect(await read(files, { format: "nps" })).toEqual(asNps);
    expect(await read({ ...frames, "val/s/gt/gt.txt": rows })).toEqual(asMot);
    expect(await read({ ...(await framesIn("val/Clip_3", 2)), "val/Video_003_gt.txt": rows })).toEqual(asNps);
  });

  test.each([
    ["val/s/gt/gt.txt", "1,1,15,12,10,6,1,1,1\n", ["val/s/gt/gt_train_half.txt", "val/s/gt/gt_val_half.txt"]],
    ["truth/s_gt.txt", "15 12 10 6\n", ["val/s/s_gt_first.txt"]],
  ])("parts of %s that lie beside it are not read", async (name, rows, parts) => {
    const labels = Object.fromEntries([name, ...parts].map((file) => [file, rows]));
    const dataset = await open({ ...(await framesIn("val/s", 1)), ...labels, "val/s/todo.txt": "" });
    expect(boxesOf(dataset)).toEqual({ "val/s/000001.png": [BOX] });
    expect(problemsOf(dataset)).toEqual(parts.map((file) => `warning ${file}:null file not read`));
  });

  test("Anti-UAV's text has a row a frame, in any of the ways to say that the target is away", async () => {
    const files = { ...(await framesIn("val/s", 4)), "annos/val/att/s.txt": "1,1,0,0,1,1,0,0,0,0\n" };
    const rows = "0,0,0,0\n15 12 10 6\n-100\t-100\t-100\t-100\nNaN,NaN,NaN,NaN\n";
    expect(await read({ ...files, "annos/val/s.txt": rows })).toEqual([[], [BOX], [], []]);
    const short = await open({ ...files, "annos/val/s.txt": "15,12,10,6\n" });
    expect(problemsOf(short)).toEqual(["error annos/val/s.txt:null wrong number of frames"]);
  });

  test.each([
    ["VisDrone", "15,12,10,6,1,4,0,0"],
    ["DOTA", "15 12 25 12 25 18 15 18 drone 0"],
    ["KITTI", "drone 0 0 0 15 12 25 18 0 0 0 0 0 0 0"],
  ])("a row of %s is not guessed at, but shown", async (_, row) => {
    expect((await refusal(open({ ...ONE, "val/a.txt": row }))).message).toContain(`val/a.txt begins "${row}"`);
  });
});

describe("Label Studio", () => {
  test("a region's class may be in a result of its own, and other results are passed over", async () => {
    const { rectanglelabels: labels, ...place } = REGION;
    const results = [place, { ...place, labels }, { choices: ["night"] }].map((value) => ({ value }));
    const files = {
      ...(await pictures(["val/a b.png"])),
      "val.json": [task(results, "/data/local-files/?d=x/a%20b.png")],
    };
    expect(await read(files)).toEqual([[BOX]]);
  });

  test("of several annotations, the ground truth counts, and predictions never do", async () => {
    const other = { result: [{ value: { ...REGION, x: 0 } }], updated_at: "2025" };
    const annotations = [{ result: [{ value: REGION }], ground_truth: true, updated_at: "2024" }, other];
    const dataset = await open({
      ...ONE,
      "val.json": [{ data: { image: "a.png" }, annotations, predictions: [other] }],
    });
    expect(boxesOf(dataset)).toEqual({ "val/a.png": [BOX] });
  });

  test("a video's track is filled in between key frames, and ends at one that is not enabled", async () => {
    const sequence = [
      { ...REGION, frame: 1, enabled: true },
      { ...REGION, x: 47.5, frame: 3, enabled: false },
    ];
    const files = async (framesCount) => ({
      ...(await framesIn("val/hill", 4)),
      "val.json": [task([{ value: { framesCount, sequence, labels: ["drone"] } }], "/data/upload/1/0a1b2c3d-hill.mp4")],
    });
    expect(await read(await files(4))).toEqual([[BOX], [[17, 12, 27, 18]], [[19, 12, 29, 18]], []]);
    expect(problemsOf(await open(await files(9)))).toEqual(["error val.json:1 wrong number of frames"]);
  });

  test.each([
    ["YOLO", { "labels/0a1b2c3d-a.txt": ROW, "classes.txt": "drone", "notes.json": { categories: [{ id: 0 }] } }],
    [
      "COCO",
      { "result.json": { ...cocoWith({}), images: [{ id: 1, file_name: "../media/upload/2/0a1b2c3d-a.png" }] } },
    ],
    ["Pascal VOC", { "Annotations/0a1b2c3d-a.xml": vocFile(vocObject()) }],
  ])("its %s export finds the pictures by the names that they had", async (format, labels) => {
    const dataset = await open({ ...(await pictures(["images/a.png"])), ...labels });
    expect([dataset.format, boxesOf(dataset), dataset.problems]).toEqual([format, { "images/a.png": [BOX] }, []]);
  });
});

test("LabelMe's circle becomes a box, and its point is an error on its own line", async () => {
  const shapes = [
    {
      label: "drone",
      shape_type: "circle",
      points: [
        [20, 15],
        [23, 19],
      ],
    },
    { label: "drone", shape_type: "point", points: [[20, 15]] },
  ];
  const dataset = await open({
    ...ONE,
    "val/a.json": `{"shapes": [\n${shapes.map((own) => JSON.stringify(own)).join(",\n")}]}`,
  });
  expect(boxesOf(dataset)).toEqual({ "val/a.png": [[15, 10, 25, 20]] });
  expect(problemsOf(dataset)).toEqual(["error val/a.json:3 shape with no box"]);
});
