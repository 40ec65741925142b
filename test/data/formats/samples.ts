/** Small synthetic data sets. Every image is 40x30, and no two are alike. */
import sharp from "sharp";
import { frameOf, picture } from "../support.js";

export const png = (seed = 0) =>
  picture(frameOf(40, 30, (x, y) => (x === seed % 40 && y === Math.floor(seed / 40) ? 255 : 60)))
    .png()
    .toBuffer();
export const jpeg = async (seed = 0, orientation?: number) =>
  (orientation ? sharp(await png(seed)).withMetadata({ orientation }) : sharp(await png(seed))).jpeg().toBuffer();

export async function pictures(names: string[], first = 0) {
  return Object.fromEntries(await Promise.all(names.map(async (name, index) => [name, await png(first + index)])));
}

export const numbered = (count: number, nameOf: (number: number) => string) =>
  Array.from({ length: count }, (_, number) => nameOf(number));

export const imagesOf = ({ splits }) => Object.values(splits).flatMap(({ images }) => images);

/** Each image's boxes by its name, to a thousandth of a pixel. */
export const boxesOf = (dataset) =>
  Object.fromEntries(
    imagesOf(dataset).map(({ name, boxes }) => [
      name,
      boxes.map(({ box }) => box.map((value) => Number(value.toFixed(3)))),
    ]),
  );

export const problemsOf = ({ problems }) =>
  problems.map(({ severity, kind, file, line }) => `${severity} ${file}:${line} ${kind}`);

export const ROW = "0 0.5 0.5 0.25 0.2\n";
export const BOX = [15, 12, 25, 18];

export const vocFile = (objects: string, size = "<width>40</width><height>30</height>") =>
  `<annotation>\n<filename>old.jpg</filename><size>${size}</size>\n${objects}</annotation>`;
export const vocObject = (name = "drone", [x1, y1, x2, y2]: unknown[] = BOX, more = "") =>
  `<object><name>${name}</name>${more}<bndbox><xmin>${x1}</xmin><ymin>${y1}</ymin><xmax>${x2}</xmax><ymax>${y2}</ymax></bndbox></object>\n`;

export const cvatBox = (more = "", [x1, y1, x2, y2] = BOX) =>
  `<box xtl="${x1}" ytl="${y1}" xbr="${x2}" ybr="${y2}" ${more}/>\n`;
export const cvatTask = (fields: object) =>
  `<task>${Object.entries(fields)
    .map(([key, value]) => `<${key}>${value}</${key}>`)
    .join("")}</task>`;
export const cvatFile = (meta: string, body: string) =>
  `<?xml version="1.0"?>\n<annotations><meta>${meta}</meta>\n${body}</annotations>`;

const frames = (folder: string) => pictures(numbered(2, (frame) => `${folder}/${frame + 1}.png`));

/** In each, `labels` gives the first of two images BOX, and the second nothing. */
export const SAMPLES = {
  COCO: {
    labels: "val.json",
    text: JSON.stringify(
      {
        categories: [{ id: 3, name: "drone" }],
        images: [1, 2].map((id) => ({ id, file_name: `${id}.png`, width: 40, height: 30 })),
        annotations: [{ id: 1, image_id: 1, category_id: 3, bbox: [15, 12, 10, 6] }],
      },
      null,
      1,
    ),
    rest: await frames("val"),
  },
  YOLO: {
    labels: "val/1.txt",
    text: ROW,
    rest: { ...(await frames("val")), "val/2.txt": "", "data.yaml": "val: val\nnames: [drone]\n" },
  },
  "Pascal VOC": {
    labels: "val/1.xml",
    text: vocFile(vocObject()),
    rest: { ...(await frames("val")), "val/2.xml": vocFile("") },
  },
  CVAT: {
    labels: "annotations.xml",
    text: cvatFile(
      cvatTask({ size: 2, subset: "Validation", start_frame: 0, stop_frame: 1 }),
      `<track label="drone">\n${cvatBox('frame="0" outside="0"')}${cvatBox('frame="1" outside="1"')}</track>`,
    ),
    rest: await frames("val").then((files) =>
      Object.fromEntries(Object.entries(files).map(([name, bytes]) => [name.replace("val", "images"), bytes])),
    ),
  },
  "Anti-UAV": {
    labels: "val/IR_label.json",
    text: '{\n"exist": [1, 0],\n"gt_rect": [[15, 12, 10, 6], []]}',
    rest: await frames("val"),
  },
  "NPS-Drones": { labels: "val/Clip_001.txt", text: "0,1,15,12,25,18\n1,0\n", rest: await frames("val/Clip_1") },
  "video with CSV": {
    labels: "val/hill.csv",
    text: "frame,x,y,w,h,class\n0,15,12,10,6,drone\n1,,,,,\n",
    rest: await frames("val/hill"),
  },
};
