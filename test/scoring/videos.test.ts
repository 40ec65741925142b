import { readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { imageFinder } from "../../src/data/image-finder.js";
import { openForScoring } from "../../src/data/use/for-scoring.js";
import { evaluatePredictions } from "../../src/index.js";
import { scoreSplit } from "../../src/scoring/evaluate.js";
import { formatVideoMetrics } from "../../src/scoring/format.js";
import { readPredictions } from "../../src/scoring/predictions.js";
import { watchClip, watchClips } from "../../src/scoring/watch.js";
import { detectFiles } from "../../src/watch/files.js";
import { folderWith } from "../data/support.js";
import { collect, rectangleDetector, studio } from "../support/studio.js";
import { splitOf, truth } from "./splits.js";

const droneAt = (frame) => [10 + frame, 30, 14 + frame, 34];
/** Loose, so that no detection has an IoU of 0.5. */
const labelAt = (frame) => [7 + frame, 27, 10, 10];
const BIRD = [80, 8, 83, 11];
const FRAMES = Array.from({ length: 30 }, (_, frame) => frame);

test("labelled videos are scored by their folder, their path or their labels', and so are detect's results", async (context) => {
  const labelled = FRAMES.filter((frame) => frame >= 5);
  const coco = {
    categories: [{ id: 7, name: "drone" }],
    images: FRAMES.map((frame) => ({ id: 100 + frame, file_name: `${frame}.jpg`, frame })),
    annotations: labelled.map((frame) => ({ image_id: 100 + frame, category_id: 7, bbox: labelAt(frame) })),
  };
  const { at, film } = studio(context, { "a.json": JSON.stringify(coco), "b.json": JSON.stringify(coco) });
  // The drone is labelled from frame 5 and shows from frame 10. A bird shows in ten frames, and a speck in one.
  const scene = (frame) => [
    ...(frame >= 10 ? [droneAt(frame)] : []),
    ...(frame >= 20 ? [BIRD] : frame === 2 ? [[50, 50, 52, 52]] : []),
  ];
  film("a.mkv", FRAMES.map(scene));
  writeFileSync(at("b.mkv"), readFileSync(at("a.mkv")));
  const expected = {
    detectionRate: 20 / 25,
    falseAlarmsPerMinute: expect.closeTo(220),
    falseTracksPerMinute: expect.closeTo(20),
    timeToFirstAlarm: expect.closeTo(0.8),
  };
  const detector = rectangleDetector();
  const open = (path, split?) => openForScoring(at(path), split, ["drone"]);

  const both = await scoreSplit(detector, await open(""));
  expect(both.watch).toMatchObject({ ...expected, tracksOnTarget: 2, tracksOffTarget: 2, trackedOffTarget: 14 });
  expect(both.watch.framesPerSecond).toBeGreaterThan(0);
  expect(both.metrics).toMatchObject({ images: 60, boxes: 50, ap50: 0 });
  expect(formatVideoMetrics(both.watch, ["drone"])).toMatch(
    /80\.0 +220\.0 +1 +1 +0\.80 s {2}b\.mkv\n[^]*2 of 2 clips.* 2 false/,
  );
  expect((await open("", "val")).images.length).toBeLessThan(60);

  const split = await open("a.mkv");
  expect(split.images.map(({ clip }) => clip.name)).toEqual(FRAMES.map(() => "a.mkv"));
  expect((await open("a.json")).images).toEqual(split.images);

  const results = folderWith();
  await collect(detectFiles(detector, [at("a.mkv")], { coco: `${results}/r.json`, ids: split }));
  expect(JSON.parse(readFileSync(`${results}/r.json`, "utf8"))[0]).toMatchObject({ image_id: 102, category_id: 7 });
  const watch = await evaluatePredictions(`${results}/r.json`, at("a.mkv"));
  expect(watch).toMatchObject({ ...expected, framesPerSecond: null });

  // In a table of several videos, and with no namesake.
  writeFileSync(at("c.mkv"), readFileSync(at("a.mkv")));
  await expect(open("c.mkv")).rejects.toThrow("found no labels for the video");
  const table = folderWith({ "all.csv": "video,frame,x,y,w,h\na,0,1,1,5,5\nb,1,1,1,5,5\n" });
  for (const name of ["a.mkv", "b.mkv"]) writeFileSync(`${table}/${name}`, readFileSync(at("a.mkv")));
  const one = await openForScoring(`${table}/b.mkv`, undefined);
  expect(one.images.filter(({ boxes }) => boxes.length > 0).map(({ name }) => name)).toEqual(["b.mkv#1"]);
});

test("a video that records no times gives its boxes' figures, and no made-up rates", async (context) => {
  const { at, ffmpeg } = studio(context, { "a.csv": "frame,x,y,w,h\n0,1,1,5,5\n3,1,1,5,5\n", "r.txt": "[]" });
  ffmpeg("-f lavfi -i color=black:s=96x64:r=9:d=1 -f mjpeg a.mjpeg");
  const { boxes, videos, caveats } = await evaluatePredictions(at("r.txt"), at("a.mjpeg"));
  expect([boxes, videos, caveats]).toEqual([2, undefined, [expect.stringContaining("records no times: a.mjpeg")]]);
  await expect(evaluatePredictions(at("r.txt"), at("a.mjpeg"), { falseAlarms: 6 })).rejects.toThrow("labelled video");
});

test("results between sparse labels are tracked through, and footage with no target takes their classes", async (context) => {
  const rows = ["frame,x,y,w,h", "0,7,27,10,10", "10,17,27,10,10", "20,27,27,10,10"].join("\n");
  const [sparse, sky] = [studio(context, { "a.csv": rows }), studio(context)];
  for (const { film } of [sparse, sky])
    film(
      "a.mkv",
      FRAMES.map(() => []),
    );
  const entries = FRAMES.flatMap((frame) =>
    [droneAt(frame), BIRD].map(([x, y]) => ({
      image_id: `a#${frame}`,
      category_id: 1,
      bbox: [x, y, 4, 4],
      score: 0.9,
    })),
  );
  const results = `${folderWith({ "r.json": JSON.stringify(entries) })}/r.json`;
  expect(await evaluatePredictions(results, sparse.at(""))).toMatchObject({
    images: 3,
    alarms: { falseAlarms: 1, medianTimeToAlarm: expect.closeTo(0.3) },
  });
  const empty = await evaluatePredictions(results, sky.at(""), { unlabelled: "empty" });
  expect(empty).toMatchObject({ falseAlarms: 60, alarms: { falseAlarms: 2 } });

  sky.film("a.mkv", [[BIRD], []], "-y");
  const joined = await openForScoring([sparse.at(""), sky.at("")], undefined, undefined, { unlabelled: "empty" });
  expect(new Set(joined.images.map(({ clip }) => clip.name)).size).toBe(2);
});

describe("a watch", () => {
  const found = (box, label = 0) => ({ box, score: 0.9, label });
  const judging = { classes: ["drone", "bird"], threshold: 0.5 };
  const watch = (frames) => watchClip({ name: "a", frames }, judging);

  test("counts only labelled time, ignores crowds, and takes another class for a false alarm", () => {
    const figures = watch([
      { time: 0, detections: [found(BIRD)] },
      { time: 10, detections: [found(BIRD)], truth: [truth([70, 0, 90, 20], 0, true)] },
      { time: 20, detections: [found(BIRD, 1)], truth: [truth(BIRD)] },
      { time: 40, detections: [found(BIRD)] },
    ]);
    const expected = { seconds: 30, framesWithTarget: 1, detectionRate: 0, falseAlarmsPerMinute: 2 };
    expect(figures).toMatchObject({ ...expected, timeToFirstAlarm: null });
  });

  test.each([1, 5, 30])("labels on one frame in %i give the same rates of false alarms", (every) => {
    const frames = Array.from({ length: 1801 }, (_, frame) => ({
      time: frame / 30,
      detections: frame % 600 >= 540 ? [found(BIRD)] : [],
      truth: frame % every === 0 ? [] : undefined,
    }));
    const { tracksOffTarget, falseTracksPerMinute, falseAlarmsPerMinute } = watch(frames);
    expect([tracksOffTarget, falseTracksPerMinute]).toEqual([3, expect.closeTo(3, 2)]);
    expect(falseAlarmsPerMinute / 180).toBeCloseTo(1, 1);
  });

  const clip = (shownFrom, labelledUntil = 30) => ({
    name: "a",
    frames: FRAMES.map((frame) => ({
      time: frame / 10,
      detections: frame >= shownFrom ? [found(BIRD)] : [],
      truth: frame < labelledUntil ? [truth(BIRD)] : [],
    })),
  });

  test("an alarm is false unless most of its detections are on a target", () => {
    const alarms = (labelledUntil) => watchClips([clip(0, labelledUntil)], judging, null).alarms;
    expect(alarms(16)).toMatchObject({ clipsAlarmed: 1, falseAlarms: 0 });
    expect(alarms(15)).toMatchObject({ clipsAlarmed: 0, falseAlarms: 1 });
  });

  test("a bird that is found does not hide a drone that is not", () => {
    const both = [truth(BIRD, 1), truth(droneAt(0))];
    const figures = watch(FRAMES.map((frame) => ({ time: frame / 10, detections: [found(BIRD, 1)], truth: both })));
    expect(figures).toMatchObject({ detectionRate: 0.5, timeToFirstAlarm: null });
  });

  test("one drone that raised no alarm leaves the whole with no time to it", () => {
    expect(watchClips([clip(7), clip(17), clip(30, 0)], judging, null).timeToFirstAlarm).toBeCloseTo(2);
    expect(watchClips([clip(7), clip(30)], judging, null).timeToFirstAlarm).toBeNull();
  });
});

describe("detect's results", () => {
  const names = ["val/a/2.jpg", "val/b/2.jpg", "val/1.jpg", "x.mp4#3"];
  const split = splitOf(names.map((name) => ({ name })));

  test("are matched by path, and never by an id that only looks right", async () => {
    const entry = { image_id: 1, category_id: 9, bbox: [0, 0, 2, 2], score: 1, class: "class 1" };
    const entries = [
      { ...entry, source: "../data/val/1.jpg", frame: 0 },
      { ...entry, source: "x.mp4", frame: 3 },
      { ...entry, source: "x.mp4", frame: 4 },
      { ...entry, source: "b\\2.jpg", frame: 0 },
    ];
    const folder = folderWith({ "r.json": JSON.stringify(entries) });
    expect((await readPredictions(`${folder}/r.json`, split)).map(({ length }) => length)).toEqual([0, 1, 1, 1]);
  });

  test("are refused where a path is another file's, or could be two", () => {
    const find = imageFinder(split);
    expect(find("data/train/1.jpg", 0)).toBeUndefined();
    expect(() => find("2.jpg", 0)).toThrow("may be val/a/2.jpg or val/b/2.jpg");
    expect(find("one/x.mp4", 3)).toEqual({ index: 3 });
    expect(() => find("two/x.mp4", 3)).toThrow("both taken for x.mp4");
  });
});
