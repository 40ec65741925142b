import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { FILES_COMPARED } from "../../src/data/leaks.js";
import { openDataset, openSplit } from "../../src/data/open.js";
import { numbered, pictures, problemsOf, ROW } from "./formats/samples.js";
import { folderWith } from "./support.js";

/** COCO's sizes are believed, so the pictures can be any bytes. */
function cocoSet(labels: string, names: string[], fieldsOf = (name: string) => ({ name })) {
  const images = names.map((file_name, id) => ({ id, file_name, width: 40, height: 30, ...fieldsOf(file_name) }));
  const annotations = images
    .filter(({ file_name }) => !file_name.includes("sky"))
    .map(({ id }) => ({ image_id: id, category_id: 1, bbox: [1 + (id % 30), 1, 5, 5] }));
  const pictures = Object.fromEntries(names.map((name) => [name, name]));
  return { ...pictures, [labels]: { categories: [{ id: 1, name: "drone" }], images, annotations } };
}

const clips = (names: string[], length = 6) =>
  names.flatMap((name) => numbered(length, (frame) => `${name}${frame}.jpg`));
const namesOf = ({ images }) => images.map(({ name }) => name);

describe("with no val split", () => {
  test.each([
    ["folder", ["a/", "b/", "c/", "d/", "e/"], ["e/"]],
    ["clip", ["a_", "b_", "c_", "sky1_", "sky2_", "sky3_"], ["c_", "sky3_"]],
  ])("whole groups are held out, by %s", async (unit, groups, held) => {
    const folder = folderWith(cocoSet("all.json", clips(groups).reverse()));
    const val = await openSplit(folder, "val");
    expect(namesOf(val).sort()).toEqual(clips(held));
    expect(val.notes[0]).toContain(`split by ${unit}`);
    expect((await openSplit(folder, "train")).images).toHaveLength(6 * (groups.length - held.length));
  });

  test("a lone clip is cut by time, with a gap, and its label file alone is still scored whole", async () => {
    const names = clips(["frame"], 50);
    const file = join(folderWith(cocoSet("all.json", names.toSorted())), "all.json");
    const { splits, problems } = await openDataset(file);
    const parts = [splits.train, splits.gap, splits.val].map((split) => namesOf(split).sort());
    expect(parts).toEqual([names.slice(0, 35), names.slice(35, 40), names.slice(40)].map((part) => part.sort()));
    expect(problems).toEqual([]);
    expect((await openSplit(file, "val")).images).toHaveLength(50);
  });

  test.each([
    ["a clock", (n) => `20240501_1200${10 + Math.floor(n / 10)}_${n % 10}00.jpg`],
    ["Unix", (n) => `${1714564800 + Math.floor(n / 10)}.${n % 10}.jpg`],
  ])("frames named by %s time are one clip", async (_, nameOf) => {
    const names = numbered(50, nameOf);
    const { splits } = await openDataset(folderWith(cocoSet("all.json", names)));
    expect([namesOf(splits.train), namesOf(splits.val)]).toEqual([names.slice(0, 35), names.slice(40)]);
  });

  test.each([
    [(n) => `hill (${n}).jpg`, (n) => `lake (${n}).jpg`],
    [(n) => `20240501_120000_${n}.jpg`, (n) => `20240501_130000_${n}.jpg`],
  ])("two clips are told apart by name, case %#", async (first, second) => {
    const dataset = await openDataset(
      folderWith(cocoSet("all.json", [...numbered(30, first), ...numbered(9, second)])),
    );
    expect([namesOf(dataset.splits.val), dataset.problems]).toEqual([numbered(9, second), []]);
  });

  test("the empty sky after a clip's last target goes to train", async () => {
    const names = clips(["frame"], 30);
    const files = cocoSet("all.json", names);
    files["all.json"].annotations.length = 10;
    const { splits } = await openDataset(folderWith(files));
    expect(namesOf(splits.val)).toEqual(names.slice(8, 14));
    expect(namesOf(splits.train)).toEqual([...names.slice(0, 5), ...names.slice(17)]);
  });

  test("Roboflow's copies of a picture stay on one side", async () => {
    const names = numbered(10, (n) => `${"aaabbbcccc"[n]}_jpg.rf.${n}.jpg`);
    const { splits, problems } = await openDataset(folderWith(cocoSet("all.json", names)));
    expect([namesOf(splits.train), problems]).toEqual([names.slice(0, 6), []]);
  });

  test("a val folder that is the train folder does not count", async () => {
    const names = numbered(10, (frame) => `images/${frame}.png`);
    const labels = Object.fromEntries(numbered(10, (frame) => `labels/${frame}.txt`).map((name) => [name, ROW]));
    const dataset = await openDataset(
      folderWith({ ...(await pictures(names)), ...labels, "data.yaml": "train: images\nval: images" }),
    );
    expect([namesOf(dataset.splits.train), namesOf(dataset.splits.val)]).toEqual([names.slice(0, 7), names.slice(8)]);
  });
});

describe("leaks", () => {
  const kindsIn = async (files) => (await openDataset(folderWith(files))).problems.map(({ kind }) => kind);
  const sides = (train, val, fields?) => ({
    ...cocoSet("train.json", train, fields),
    ...cocoSet("val.json", val, fields),
  });

  test("one clip on both sides is known by its field or by its frames' names", async () => {
    const warned = ["same clip on both sides"];
    expect(await kindsIn(sides(["a.jpg"], ["b.jpg"], () => ({ video: "hill" })))).toEqual(warned);
    expect(await kindsIn(sides(["clip7_001.jpg"], ["clip7_200.jpg"]))).toEqual(warned);
    expect(await kindsIn(sides(["frame_1.jpg", "frame_3.jpg"], ["frame_2.jpg"]))).toEqual(warned);
    expect(await kindsIn(sides(["IMG_1.jpg", "IMG_3.jpg"], ["IMG_2.jpg"], () => ({ video_id: undefined })))).toEqual(
      [],
    );
  });

  test.each([
    [["000.jpg", "002.jpg"], ["001.jpg"], ["same clip on both sides"]],
    [["009.jpg", "025.jpg", "074.jpg"], ["042.jpg"], []],
    [["v1_0001_ir.jpg"], ["v1_0002_ir.jpg"], ["same clip on both sides"]],
    [["v1_frame1_cam2.jpg"], ["v1_frame2_cam2.jpg"], ["same clip on both sides"]],
    [["v1_0001_ir.jpg"], ["v2_0002_ir.jpg"], []],
    [["IMG_1_jpg.rf.0a.jpg"], ["IMG_1_jpg.rf.1b.jpg"], ["copies of a picture on both sides"]],
    [["IMG_1_jpg.rf.0a.jpg"], ["IMG_2_jpg.rf.1b.jpg"], []],
  ])("%j against %j", async (train, val, kinds) => expect(await kindsIn(sides(train, val))).toEqual(kinds));

  test.each([3, FILES_COMPARED])("a copied picture is found among %i", async (count) => {
    const folder = folderWith({
      ...sides(
        numbered(count, (n) => `${n}.jpg`),
        ["sky.jpg", "copy/2.jpg"],
      ),
      "copy/2.jpg": "2.jpg",
    });
    expect(problemsOf(await openDataset(folder))).toEqual(["warning copy/2.jpg:null same picture on both sides"]);
    if (count === 3) expect((await openSplit(folder, "train")).notes[0]).toContain("in train as 2.jpg");
  });
});
