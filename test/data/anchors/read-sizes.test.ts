import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readSizes } from "../../../src/data/anchors/read-sizes.js";
import { MAIN } from "../../support/workspace.js";
import { folderWith, frameOf, picture, refusal } from "../support.js";

const table = (content) => join(folderWith({ "boxes.csv": content }), "boxes.csv");

test.each([
  ["plain", "w,h\n12.5,8\n20,10\n"],
  ["in another order, among other columns", 'clip,Height,Width\n"a, b",8,12.5\nc,10,20'],
  ["from a spreadsheet", "\uFEFFBoxes;\r\n;\r\nW;H\r\n12,5;8\r\n;\r\n20;10\r\n"],
  ["with tabs, in UTF-16", Buffer.from("\uFEFFw\th\r\n12.5\t8\r\n20\t10\r\n", "utf16le")],
  ["with totals", "clip,w,h\na,12.5,8\nb,20,10\nTotal,32.5,18\n"],
  ["with quotes and spaces", '"w", "h"\n" 12.5", 8\n\n2e1 ,10,\n'],
  ["as corners, beside the image's size", "width,height,xmin,ymin,xmax,ymax\n640,512,-2,1,10.5,9\n640,512,5,5,25,15"],
])("a table %s", async (_, content) => {
  expect(await readSizes(table(content))).toEqual([
    { width: 12.5, height: 8 },
    { width: 20, height: 10 },
  ]);
});

test.each([
  ["12,8\n20,10", /has no header that names/],
  ["", /has no header that names/],
  ["w,h\n", /has no boxes/],
  ["w,h\n12,8\n12,\n0x10,3\nNaN,3", /a cell that is empty.*\(3\):\n +boxes.csv:3: 12,\n/],
  ["w;h\n1,234;8", /not a plain number/],
  ["w,h\n12,5,8,5", /more cells than the header has/],
  ["w,h\n12,0\n-3,4", /no area \(2\):\n.*:2: 12,0\n.*:3: -3,4/],
  ["w,h\n1e9,3", /a side of more than/],
  ["w,h\n0.04,0.03", /shares of the image/],
  ["width,height,w,h\n640,512,12,8", /more than one set of columns/],
  ['w,h\n"12,8\n', /cannot read .* as CSV: Quote Not Closed/],
])("%j is refused", async (content, message) => {
  expect((await refusal(readSizes(table(content)))).message).toMatch(message);
});

test("a last row that adds up the others is no box", async () => {
  expect(await readSizes(table("w,h\n4,3\n5,2\n6,7\n15,12\n"))).toHaveLength(3);
});

test("the command takes a data set's boxes as training sees them", async () => {
  const box = (id, bbox, iscrowd = 0) => ({ id, image_id: 1, category_id: 1, bbox, iscrowd });
  const folder = folderWith({
    "train/a.png": await picture(frameOf(64, 48, () => 0))
      .png()
      .toBuffer(),
    "train.json": {
      images: [{ id: 1, file_name: "a.png", width: 64, height: 48 }],
      categories: [{ id: 1, name: "drone" }],
      annotations: [box(1, [2, 2, 12, 8]), box(2, [44, 10, 30, 10]), box(3, [0, 0, 40, 40], 1)],
    },
  });
  const printed = execFileSync(process.execPath, [MAIN, "anchors", folder, "-k", "2", "--json"], { encoding: "utf8" });
  expect(JSON.parse(printed)).toMatchObject({
    anchors: [
      [12, 8],
      [20, 10],
    ],
    meanIou: 1,
  });
});
