import { existsSync, linkSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import sharp from "sharp";
import { expect, test } from "vitest";
import { framesOf } from "../../src/media/sources.js";
import { loadDetector } from "../../src/models/open.js";
import { packagePath } from "../../src/system/paths.js";
import { detectFiles } from "../../src/watch/files.js";
import { Lookout } from "../../src/watch/lookout.js";
import { csvOutput, idsByName } from "../../src/watch/outputs/tables.js";
import { folderWith } from "../data/support.js";
import { thermal, writeWide } from "../data/thermal.js";
import { frameWith } from "../support/rectangles.js";
import { collect, rectangleDetector, studio } from "../support/studio.js";

const detect = (inputs, options) => collect(detectFiles(rectangleDetector(), inputs, options));
const flight = (frame) => [10 + 5 * frame, 30, 14 + 5 * frame, 34];

test("a tracked video gives one result a frame, and the same in CSV, COCO and a video with its times", async (context) => {
  const { at, film } = studio(context);
  // Five frames at 10 a second, and then an empty sky at 2.
  const frames = [0, 1, 2, 3, 4].map((frame) => [flight(frame)]).concat([[], [], []]);
  film("clip.mkv", frames, "-vf setpts=N+4*max(0\\,N-4) KEEP_TIMES");
  const times = [0, 0.1, 0.2, 0.3, 0.4, 0.9, 1.4, 1.9];
  const options = { track: true, csv: at("out/a.csv"), coco: at("out/a.json"), video: at("out/a.mp4") };
  const results = await detect([at("clip.mkv")], options);

  expect(results.map(({ frame, time }) => [frame, time])).toEqual(times.map((time, frame) => [frame, time]));
  expect(results.map(({ events }) => events.map(({ event }) => event).join()).join()).toBe(",,,confirmed,,,,lost");
  const rows = parse(readFileSync(options.csv), { columns: true, cast: true });
  const sighting = { source: at("clip.mkv"), frame: 4, class: "drone", score: 0.75 };
  expect(rows.map(({ track }) => track)).toEqual(["", "", "", 1, 1]);
  expect(rows[4]).toEqual({ ...sighting, time: 0.4, clock: "", x1: 30, y1: 30, x2: 34, y2: 34, track: 1 });
  const entries = JSON.parse(readFileSync(options.coco, "utf8"));
  expect(entries).toHaveLength(5);
  expect(entries[4]).toEqual({ ...sighting, image_id: "clip#4", category_id: 1, bbox: [30, 30, 4, 4] });

  const drawn = await collect(framesOf(options.video));
  expect(drawn.map(({ time }) => time)).toEqual(times);
  const { data, width } = drawn[0].pixels;
  const [target, outline] = [84, 66].map((x) => data.subarray(3 * (224 * width + x)));
  expect(target[0]).toBeGreaterThan(240);
  expect(outline[1]).toBeGreaterThan(outline[0] + 50);

  // A later call may replace these outputs, since they can be made again from the clip.
  const again = detectFiles(rectangleDetector(), [at("clip.mkv")], options);
  await again.next();
  expect(JSON.parse(readFileSync(options.coco, "utf8"))).toHaveLength(1);
  await again.return();
});

test("a video drawn into the input folder is no input of the next call, and footage there is never replaced", async (context) => {
  const { at, film } = studio(context);
  film("clip.mkv", [[]]);
  const draw = (name) => collect(detectFiles(rectangleDetector(), [at("")], { video: at(name) }));
  await draw("drawn.mkv");
  expect((await draw("drawn.mkv")).map(({ source }) => source)).toEqual([at("clip.mkv")]);
  expect((await draw("other.mp4")).map(({ source }) => source)).toEqual([at("clip.mkv")]);
  await expect(draw("clip.mkv")).rejects.toThrow("would replace the input");
});

test("no text starts a formula, wherever a spreadsheet splits the row", async () => {
  const path = join(folderWith({ "a.csv": "" }), "a.csv");
  const output = csvOutput({ create: async () => path });
  const names = ["=1+1", "+1", "-1", " @SUM(A1)", "a;=1", "a\n=1", 'a,"b"', "é-1"];
  await output.write({
    source: "=x.png",
    frame: 0,
    detections: names.map((name) => ({ box: [0, 1, 2, 3], score: 1, class: name })),
  });
  output.close();
  const rows = parse(readFileSync(path), { columns: true });
  expect(rows[0].source).toBe("'=x.png");
  expect(rows.map((row) => row.class)).toEqual([
    "'=1+1",
    "'+1",
    "'-1",
    "' @SUM(A1)",
    "a;'=1",
    "a\n'=1",
    'a,"b"',
    "é-1",
  ]);
});

async function stills(count) {
  const folder = folderWith();
  for (let frame = 0; frame < count; frame++) {
    const { data, ...raw } = frameWith(96, 64, [flight(frame)]);
    await sharp(data, { raw }).toFile(join(folder, `${frame}.png`));
  }
  return (name = "") => join(folder, name);
}

test("images are tracked only at a stated rate", async () => {
  const at = await stills(3);
  await expect(detect([at()], { track: true })).rejects.toThrow("--track needs each frame's time");
  const results = await detect([at()], { track: true, fps: 5 });
  expect(results.map(({ time, detections }) => [time, detections[0].track])).toEqual([
    [0, undefined],
    [0.2, undefined],
    [0.4, 1],
  ]);
});

test("frames too far apart to confirm anything are refused, or say so once", async (context) => {
  const { at, film } = studio(context);
  film("lapse.mkv", Array(5).fill([flight(0)]), "-vf setpts=N*6/TB KEEP_TIMES");
  const events = (await detect(at("lapse.mkv"), { track: true })).flatMap(({ events }) => events);
  expect(events).toEqual([{ event: "slow", time: 12, cause: expect.stringContaining("over 5 s apart") }]);
  await expect(detect((await stills(1))(), { track: true, fps: 0.19 })).rejects.toThrow("too slow for --track");
});

test("a frame with more targets than the model keeps is marked", async (context) => {
  const { at, film } = studio(context);
  const swarm = Array.from({ length: 20 }, (_, index) => [2 + 4 * index, 9, 4 + 4 * index, 11]);
  film("swarm.mkv", [swarm.slice(0, 15), swarm]);
  const results = await detect(at("swarm.mkv"));
  expect(results.map(({ detections, truncated }) => [detections.length, truncated])).toEqual([
    [15, undefined],
    [16, true],
  ]);
});

test("a run keeps as many boxes as it is asked to", async () => {
  const detector = await loadDetector(packagePath("test/fixtures/run-format-1"), {
    threshold: 0,
    nmsIou: 1,
    keep: 150,
  });
  const [{ detections, truncated }] = await collect(detectFiles(detector, (await stills(1))()));
  await detector.close();
  expect([detections.length >= 150, truncated]).toEqual([true, true]);
});

test("a file of the wrong depth is named, and the next is searched", async () => {
  const at = await stills(1);
  await writeWide(thermal(), at("raw.png"));
  const [error, next] = await collect(detectFiles({ ...rectangleDetector(), depth: 8 }, [at("raw.png"), at("0.png")]));
  expect([error.message, next.source]).toEqual([expect.stringMatching(/raw.png: .* 8-bit/), at("0.png")]);
});

test("a model of motion sees a video's past, but none across an outage or between images", async () => {
  const seen = [];
  const model = { ...rectangleDetector(), past: [0.1] };
  model.run = ({ data }) => {
    const [present, past] = [data.subarray(0, 96 * 64), data.subarray(96 * 64)];
    seen.push(past.some((level, at) => level !== present[at]));
    return rectangleDetector().run({ shape: [1, 1, 64, 96], data: present });
  };
  const lookout = new Lookout(model, false);
  const search = (frame, time?) => lookout.search(frameWith(96, 64, [flight(frame)]), time);
  await search(0, 0);
  await search(1, 0.1);
  lookout.interrupt({ event: "offline", time: 0.15 });
  await search(2, 0.2);
  await search(3);
  await search(4);
  expect(seen).toEqual([false, true, false, false, false]);
});

test("drawn pictures are no inputs of a later call", async () => {
  const at = await stills(2);
  await detect(at(), { pictures: at("drawn") });
  expect((await detect(at())).map(({ source }) => source)).toEqual([at("0.png"), at("1.png")]);
});

test.each([
  [
    ["007.png", "a.png"],
    [7, "a"],
  ],
  [
    ["007.png", "7.png"],
    ["007.png", "7.png"],
  ],
  [
    ["a.png", "a.jpg"],
    ["a.png", "a.jpg"],
  ],
  [
    ["day/a.png", "night/a.png"],
    ["day/a.png", "night/a.png"],
  ],
  [
    ["a.mp4", "a.avi"],
    ["a.mp4#0", "a.avi#0"],
  ],
])("the COCO ids of %j are %j", (files, ids) => {
  expect(files.map((file) => idsByName(files).image(file, 0))).toEqual(ids);
});

test("no output replaces an input under any name, or a file that detect did not write", async () => {
  const at = await stills(2);
  const [image, labels] = [readFileSync(at("0.png")), '{"images": []}'];
  symlinkSync(at("0.png"), at("link.csv"));
  linkSync(at("0.png"), at("hard.mp4"));
  linkSync(at("0.png"), at("1.png.detections.png"));
  writeFileSync(at("labels.json"), labels);
  writeFileSync(at("footage.mp4"), "footage");
  for (const [options, message] of [
    [{ coco: at("0.png") }, "would replace the input"],
    [{ csv: at("link.csv") }, "would replace the input"],
    [{ video: at("hard.mp4"), fps: 1 }, "would replace the input"],
    [{ pictures: at() }, "would replace the input"],
    [{ coco: at("labels.json") }, "is not such an output of detect"],
    [{ video: at("footage.mp4"), fps: 1 }, "is not such an output of detect"],
    [{ csv: at("new"), coco: at("new") }, "named for two outputs"],
    [{ csv: at() }, "is not a file"],
  ])
    await expect(detect([at("0.png"), at("1.png")], options)).rejects.toThrow(message);
  expect([readFileSync(at("0.png")), readFileSync(at("labels.json"), "utf8")]).toEqual([image, labels]);
  expect(existsSync(at("new"))).toBe(false);
});
