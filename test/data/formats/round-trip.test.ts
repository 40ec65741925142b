/** One random label set, written in every format, must read back as the same boxes, classes and splits. */
import fc from "fast-check";
import { expect, test } from "vitest";
import { FORMAT_KEYS } from "../../../src/data/formats/recognise.js";
import { openDataset } from "../../../src/data/open.js";
import { folderWith } from "../support.js";
import { cvatBox, cvatFile, cvatTask, numbered, png, vocFile, vocObject } from "./samples.js";

const [WIDTH, HEIGHT] = [40, 30];
const CLASSES = ["drone", "bird"];
const CLIPS = { hill: "train", lake: "train", mast: "val", roof: "test" };
const PICTURES = await Promise.all(numbered(16, String).map((_, seed) => png(seed)));

const between = (min: number, max: number) => fc.integer({ min, max });
const box = fc.record({
  x: between(0, 27),
  y: between(0, 19),
  w: between(2, 12),
  h: between(2, 10),
  name: fc.constantFrom(...CLASSES),
});
const frame = fc.uniqueArray(box, { maxLength: 3, selector: ({ x, y }) => `${x} ${y}` });
const labelSet = fc
  .array(fc.array(frame, { minLength: 2, maxLength: 4 }), { minLength: 4, maxLength: 4 })
  .filter((clips) => clips.every((frames) => frames.flat().length > 0));

const corners = ({ x, y, w, h }) => [x, y, x + w, y + h];
const sides = ({ x, y, w, h }) => [x, y, w, h];
const percent = ({ x, y, w, h, name }) => {
  const [across, down] = [100 / WIDTH, 100 / HEIGHT];
  return { x: x * across, y: y * down, width: w * across, height: h * down, rotation: 0, rectanglelabels: [name] };
};
const lines = (rows: unknown[][], delimiter = ",") => rows.map((row) => `${row.join(delimiter)}\n`).join("");
const image = (index: number) => `${index + 1}.png`;
const eachImage = (ending: string, write) => (frames) =>
  Object.fromEntries(frames.map((boxes, index) => [`${index + 1}.${ending}`, write(boxes, index)]));
const eachBox = (frames, write) => frames.flatMap((boxes, index) => boxes.map((own, n) => write(own, index, n)));

const asDrones = (boxes) => boxes.map((own) => ({ ...own, name: "drone" }));
const oneDrone = (boxes) => asDrones(boxes.slice(0, 1));

/** Each is a format's key, the label files for a clip's folder, and what the format can hold of a frame's boxes. */
const WRITERS = {
  COCO: [
    "coco",
    (frames) => ({
      "labels.json": {
        categories: CLASSES.map((name, id) => ({ id, name })),
        images: frames.map((_, id) => ({ id, file_name: image(id) })),
        annotations: eachBox(frames, (own, image_id) => ({
          image_id,
          category_id: CLASSES.indexOf(own.name),
          bbox: sides(own),
        })),
      },
    }),
  ],
  YOLO: [
    "yolo",
    (frames) => ({
      "classes.txt": CLASSES.join("\n"),
      ...eachImage("txt", (boxes) => {
        const row = ({ x, y, w, h }) => [(x + w / 2) / WIDTH, (y + h / 2) / HEIGHT, w / WIDTH, h / HEIGHT];
        return lines(
          boxes.map((own) => [CLASSES.indexOf(own.name), ...row(own)]),
          " ",
        );
      })(frames),
    }),
  ],
  "Pascal VOC": ["voc", eachImage("xml", (boxes) => vocFile(boxes.map((b) => vocObject(b.name, corners(b))).join("")))],
  LabelMe: [
    "labelme",
    eachImage("json", (boxes, index) => ({
      shapes: boxes.map(({ x, y, w, h, name }) => ({
        label: name,
        shape_type: "rectangle",
        points: [
          [x + w, y],
          [x, y + h],
        ],
      })),
      imagePath: image(index),
    })),
  ],
  "CVAT images": [
    "cvat",
    (frames) => {
      const shapes = (boxes) => boxes.map((own) => cvatBox(`label="${own.name}"`, corners(own))).join("");
      const images = frames.map((boxes, index) => `<image name="${image(index)}">${shapes(boxes)}</image>`);
      return { "annotations.xml": cvatFile(cvatTask({ size: frames.length }), images.join("")) };
    },
  ],
  "CVAT tracks": [
    "cvat",
    (frames) => {
      const tracks = eachBox(frames, (own, index) => {
        const shapes = [0, 1].map((outside) =>
          cvatBox(`frame="${index + outside}" outside="${outside}"`, corners(own)),
        );
        return `<track label="${own.name}">${shapes.join("")}</track>`;
      });
      return { "annotations.xml": cvatFile(cvatTask({ size: frames.length }), tracks.join("")) };
    },
  ],
  "Label Studio": [
    "label-studio",
    (frames) => ({
      "export.json": frames.map((boxes, index) => ({
        data: { image: `/data/upload/3/0a1b2c3d-${image(index)}` },
        annotations: [{ result: boxes.map((own) => ({ value: percent(own) })) }],
      })),
    }),
  ],
  "Label Studio's JSON-MIN": [
    "label-studio",
    (frames) => ({
      "export.json": frames.map((boxes, index) => ({
        image: image(index),
        annotation_id: index + 1,
        label: boxes[0] && boxes.map(percent),
      })),
    }),
  ],
  CSV: [
    "csv",
    (frames) => ({
      "boxes.csv": lines([
        ["frame", "x", "y", "w", "h", "class"],
        ...frames.flatMap((boxes, n) => (boxes[0] ? boxes.map((own) => [n + 1, ...sides(own), own.name]) : [[n + 1]])),
      ]),
    }),
  ],
  MOT: [
    "mot",
    (frames) => ({
      "gt/labels.txt": CLASSES.join("\n"),
      "gt/gt.txt": lines(
        eachBox(frames, (b, index, n) => [index + 1, n, ...sides(b), 1, CLASSES.indexOf(b.name) + 1, 1]),
      ),
    }),
  ],
  "Drone-vs-Bird": [
    "drone-vs-bird",
    (frames) => ({
      "boxes.txt": lines(
        frames.map((all, n) => [n, all.length, ...all.flatMap((b) => [...sides(b), b.name])]),
        " ",
      ),
    }),
  ],
  "NPS-Drones": [
    "nps",
    (frames) => {
      const detections = (boxes) => boxes.map(({ x, y, w, h }) => `(${y}, ${x}, ${y + h}, ${x + w}),`);
      return {
        "gt.txt": lines(
          frames.map((all, n) => ["time_layer:", n + 1, "detections:", ...detections(all)]),
          " ",
        ),
      };
    },
    asDrones,
  ],
  "NPS-Drones as in Dogfight": [
    "nps",
    (frames) => ({ "boxes.txt": lines(frames.map((boxes, n) => [n, boxes.length, ...boxes.flatMap(corners)])) }),
    asDrones,
  ],
  "Anti-UAV": [
    "anti-uav",
    (frames) => ({
      "IR_label.json": { exist: frames.map(({ length }) => length), gt_rect: frames.map((all) => all.flatMap(sides)) },
    }),
    oneDrone,
  ],
  "Anti-UAV as text": [
    "anti-uav",
    (frames) => ({ "groundtruth.txt": lines(frames.map(([own]) => (own ? sides(own) : [0, 0, 0, 0]))) }),
    oneDrone,
  ],
};

/** The splits are given by folders, or by lists of clips. */
async function expectRoundTrip(clips, byLists: boolean, [, write, hold = (boxes) => boxes]) {
  const [files, expected] = [{}, {}];
  Object.entries(CLIPS).forEach(([clip, split], number) => {
    const [folder, frames] = [byLists ? clip : `${split}/${clip}`, clips[number].map(hold)];
    for (const [name, content] of Object.entries(write(frames))) files[`${folder}/${name}`] = content;
    if (byLists) files[`splits/${split}.txt`] = `${files[`splits/${split}.txt`] ?? ""}${clip}\n`;
    frames.forEach((boxes, index) => {
      files[`${folder}/${image(index)}`] = PICTURES[4 * number + index];
      expected[`${folder}/${image(index)}`] = [split, ...boxes.map((own) => `${own.name} ${corners(own)}`).sort()];
    });
  });
  const { splits, problems } = await openDataset(folderWith(files));
  const read = Object.entries(splits).flatMap(([split, { images, classes }]) =>
    images.map(({ name, boxes }) => {
      const texts = boxes.map(({ box, label }) => `${classes[label]} ${box.map((side) => Number(side.toFixed(6)))}`);
      return [name, [split, ...texts.sort()]];
    }),
  );
  expect([Object.fromEntries(read), problems]).toEqual([expected, []]);
}

test("every format has a writer here", () => {
  expect(new Set(Object.values(WRITERS).map(([key]) => key))).toEqual(new Set(FORMAT_KEYS));
});

test.each(Object.entries(WRITERS))("%s", (_, writer) =>
  fc.assert(
    fc.asyncProperty(labelSet, fc.boolean(), (clips, byLists) => expectRoundTrip(clips, byLists, writer)),
    { seed: 12, numRuns: Number(process.env.SUAVC_PROPERTY_RUNS ?? 8) },
  ),
);
