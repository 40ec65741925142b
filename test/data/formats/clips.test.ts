import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { gathered } from "../../../src/base/lists.js";
import { readLabelledFrames } from "../../../src/data/labelled-frame.js";
import { openDataset, openSplit } from "../../../src/data/open.js";
import { packagePath } from "../../../src/system/paths.js";
import { findProgram } from "../../../src/system/programs.js";
import { folderWith, refusal } from "../support.js";
import { BOX, boxesOf, cvatBox, cvatFile, cvatTask, imagesOf, numbered, pictures, problemsOf } from "./samples.js";

const open = (files, options?) => openDataset(folderWith(files), options);
const framesIn = (folder: string, count: number, first = 0) =>
  pictures(
    numbered(count, (frame) => `${folder}/${frame}.png`),
    first,
  );

describe("labels on folders of frames", () => {
  test("NPS-Drones' own rows count from 1 and put y first", async () => {
    const rows = "time_layer: 1 detections: \ntime_layer: 2 detections: (12, 15, 18, 25), (1, 2, 3, 4), \n";
    const dataset = await open({ ...(await framesIn("Videos/Clip_7", 2)), "Video_Annotation/Clip_7_gt.txt": rows });
    expect(Object.values(boxesOf(dataset))).toEqual([[], [BOX, [2, 1, 4, 3]]]);
  });

  test("NPS-Drones rows may have exponents, as NumPy saves them", async () => {
    const row = [0, 1, ...BOX].map((value) => value.toExponential(2)).join();
    expect(boxesOf(await open({ ...(await framesIn("a", 1)), "a.txt": row }))).toEqual({ "a/0.png": [BOX] });
  });

  test("frames with no row are empty only when the user says so", async () => {
    const rows = [0, 1, 2, 5, 6].map((frame) => `${frame},1,${BOX}\n`).join("");
    const folder = folderWith({ ...(await framesIn("val/a", 40)), "val/a.txt": rows });
    const { images, notes } = await openSplit(folder, "val");
    expect(images.map(({ boxes }) => boxes.length)).toEqual([1, 1, 1, 1, 1]);
    expect(notes).toEqual([expect.stringContaining("Left out 35 unlabelled frames")]);
    expect((await openSplit(folder, "val", undefined, { unlabelled: "empty" })).images).toHaveLength(40);
  });

  test("the frames between sampled ones are not empty", async () => {
    const table = "Flight 3\nFrame;x1;y1;x2;y2\n" + [0, 4, 8].map((frame) => `${frame};${BOX.join(";")}\n`).join("");
    const dataset = await open({ ...(await framesIn("val/a", 10)), "val/a.csv": table });
    expect(boxesOf(dataset)).toEqual({ "val/a/0.png": [BOX], "val/a/4.png": [BOX], "val/a/8.png": [BOX] });
  });

  test("labels that do not fit their frames are errors", async () => {
    const frames = await framesIn("val/a", 3);
    const { "val/a/1.png": lost, ...torn } = frames;
    expect(lost).toBeDefined();
    const cases = [
      [
        { ...frames, "val/a.txt": `0,1,${BOX}\n3,1,${BOX}\n1,2,${BOX}` },
        ["error val/a.txt:2 label with no image", "error val/a.txt:3 malformed label"],
      ],
      [{ ...torn, "val/a.txt": `0,1,${BOX}\n1,0` }, ["error val/a.txt:2 label with no image"]],
      [
        { ...frames, "val/a/IR_label.json": { exist: [0, 0], gt_rect: [[], []] } },
        ["error val/a/IR_label.json:null wrong number of frames"],
      ],
      [
        { ...frames, "val/a/IR_label.json": { exist: [0, 1, 0], gt_rect: [[0], [0, 0, 0, 0], []] } },
        ["warning val/a/IR_label.json:1 target with no box"],
      ],
    ];
    for (const [files, problems] of cases) expect(problemsOf(await open(files))).toEqual(problems);
  });

  test("a spreadsheet's errors and thousands are never misread", async () => {
    const table = "frame;x;y;w;h;note\n#REF!;1;2;3;4;\n0;1,500;12;10;6\n";
    const dataset = await open({ ...(await framesIn("val/a", 2)), "val/a.csv": table });
    expect(problemsOf(dataset)).toEqual(["error val/a.csv:2 malformed label", "error val/a.csv:3 malformed label"]);
  });

  test("CVAT jobs of one source are one clip", async () => {
    const job = async (folder, start) => ({
      ...(await pictures(
        numbered(10, (n) => `${folder}/images/frame_${start + n}.png`),
        start,
      )),
      [`${folder}/annotations.xml`]: cvatFile(
        `<job><size>10</size><start_frame>${start}</start_frame></job><source>a.mp4</source>`,
        `<track label="drone">${cvatBox(`frame="${start}"`)}${cvatBox(`frame="${start + 9}"`)}</track>`,
      ),
    });
    const { splits } = await open({ ...(await job("a", 0)), ...(await job("b", 10)) });
    expect([splits.train, splits.gap, splits.val].map(({ images }) => images.length)).toEqual([14, 2, 4]);
    const given = await open({ ...(await job("train", 0)), ...(await job("val", 10)) });
    expect(problemsOf(given)).toEqual(["warning val/annotations.xml:2 same clip on both sides"]);
  });

  test("a CVAT project numbers frames on from task to task", async () => {
    const tasks = [
      cvatTask({ id: 1, size: 2, subset: "Validation", start_frame: 4, stop_frame: 6, frame_filter: "step=2" }),
      cvatTask({ id: 2, size: 2, subset: "Validation", start_frame: 0, stop_frame: 1 }),
    ];
    const names = [4, 6, 8, 9].map((frame) => `images/Validation/frame_00000${frame}.PNG`);
    const tracks = [
      [1, 6],
      [2, 9],
    ].map(([task, frame]) => `<track label="drone" task_id="${task}">${cvatBox(`frame="${frame}"`)}</track>`);
    const xml = cvatFile(`<project><tasks>${tasks.join("")}</tasks></project>`, tracks.join(""));
    const dataset = await open({ ...(await pictures(names)), "annotations.xml": xml });
    expect([Object.values(boxesOf(dataset)), dataset.problems]).toEqual([[[], [BOX], [], [BOX]], []]);
  });
});

describe("labels on video", () => {
  beforeEach((context) => {
    if (!findProgram("ffmpeg")) context.skip("ffmpeg is not installed");
    vi.stubEnv("SUAVC_CACHE", folderWith());
    return () => vi.unstubAllEnvs();
  });

  /** A lossless 16-bit video whose frame N has the level `base + N`. */
  function writeVideo(path: string, frames: number, base = 8000) {
    const input = Uint16Array.from({ length: frames * 1200 }, (_, at) => base + Math.floor(at / 1200));
    const flags = "-v error -y -f rawvideo -pix_fmt gray16le -s 40x30 -i - -c:v ffv1".split(" ");
    execFileSync("ffmpeg", [...flags, path], { input: Buffer.from(input.buffer) });
  }
  const levelsOf = async (dataset) =>
    (await gathered(readLabelledFrames(imagesOf(dataset), 1))).map(({ data }) => data[0]);

  test("CVAT's start, step, key frames and outside pick the right frames, which stay 16-bit", async () => {
    const task = cvatTask({
      size: 5,
      mode: "interpolation",
      start_frame: 3,
      stop_frame: 11,
      frame_filter: "step=2",
      source: "hill 1.mkv",
    });
    const shapes = cvatBox('frame="3"') + cvatBox('frame="7"', [19, 12, 29, 22]) + cvatBox('frame="9" outside="1"');
    const folder = folderWith({ "export.xml": cvatFile(task, `<track label="drone">${shapes}</track>`) });
    writeVideo(join(folder, "hill 1.mkv"), 12);
    const dataset = await openDataset(join(folder, "export.xml"));
    expect(boxesOf(dataset)).toEqual({
      "hill 1.mkv#3": [BOX],
      "hill 1.mkv#5": [[17, 12, 27, 20]],
      "hill 1.mkv#7": [[19, 12, 29, 22]],
      "hill 1.mkv#9": [],
      "hill 1.mkv#11": [],
    });
    expect(await levelsOf(dataset)).toEqual([8003, 8005, 8007, 8009, 8011]);
  });

  test("a video with no label file is unlabelled, and need be readable only when it is taken as empty", async () => {
    const folder = folderWith({ "val/a.csv": `frame,x1,y1,x2,y2\n1,${BOX}\n2,${BOX}\n`, "val/torn.mp4": "torn" });
    writeVideo(join(folder, "val/a.mkv"), 2);
    writeVideo(join(folder, "val/b.mkv"), 3, 7000);
    const dataset = await openDataset(folder);
    expect([boxesOf(dataset), dataset.unlabelled]).toEqual([{ "val/a.mkv#0": [BOX], "val/a.mkv#1": [BOX] }, 3]);
    expect(problemsOf(dataset)).toContain("warning val/torn.mp4:null unreadable video");
    const asEmpty = await openDataset(folder, { unlabelled: "empty" });
    expect([imagesOf(asEmpty).length, problemsOf(asEmpty)]).toEqual([5, ["error val/torn.mp4:null unreadable video"]]);
  });

  test("overlapping CVAT jobs count a frame once, unless their boxes differ", async () => {
    const job = (start_frame, stop_frame, box = BOX) =>
      cvatFile(
        cvatTask({ mode: "interpolation", start_frame, stop_frame, source: "a.mkv" }),
        `<track label="drone">${cvatBox(`frame="${start_frame}"`, box)}${cvatBox(`frame="${stop_frame}"`, box)}</track>`,
      );
    const folder = folderWith({ "1.xml": job(0, 2), "2.xml": job(2, 3) });
    writeVideo(join(folder, "a.mkv"), 4);
    const dataset = await openDataset(folder);
    expect([await levelsOf(dataset), dataset.problems]).toEqual([[8000, 8001, 8002, 8003], []]);
    writeFileSync(join(folder, "2.xml"), job(2, 3, [1, 2, 9, 9]));
    expect(problemsOf(await openDataset(folder))).toEqual(["error 2.xml:2 image labelled twice"]);
  });

  test("a video is indexed once, and again when it changes", async () => {
    const parent = folderWith({ "set/infrared.json": { exist: [1, 0], gt_rect: [[15, 12, 10, 6], []] } });
    writeVideo(join(parent, "set/infrared.mkv"), 2);
    const path = process.env.PATH;
    vi.stubEnv("PATH", "");
    expect((await refusal(openSplit(join(parent, "set"), "train"))).message).toContain("ffmpeg is not installed");
    vi.stubEnv("PATH", path);
    expect(await levelsOf(await openDataset(join(parent, "set")))).toEqual([8000, 8001]);

    const [moved, video, log] = [join(parent, "moved"), join(parent, "moved/infrared.mkv"), vi.fn()];
    renameSync(join(parent, "set"), moved);
    expect(await levelsOf(await openDataset(moved, { log }))).toEqual([8000, 8001]);
    expect(log).not.toHaveBeenCalled();
    writeVideo(video, 2, 7000);
    expect(await levelsOf(await openDataset(moved))).toEqual([7000, 7001]);
    writeFileSync(video, readFileSync(video).subarray(0, 300));
    expect(problemsOf(await openDataset(moved))).toEqual(["error infrared.mkv:null unreadable video"]);
  });

  test("a Halmstad clip opens whole from its COCO file", async (context) => {
    const file = packagePath("../shared/data/halmstad-ir/clips/IR_DRONE_075.json");
    if (!existsSync(file)) context.skip("../shared/data/halmstad-ir is absent");
    const { images } = await openSplit(file, "val");
    expect(images).toHaveLength(302);
    expect(images.at(-1)).toMatchObject({ id: 302, name: "IR_DRONE_075.mp4#301", boxes: [{ label: 0 }] });
  });
});
