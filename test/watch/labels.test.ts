import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openForScoring } from "../../src/data/use/for-scoring.js";
import { watch } from "../../src/index.js";
import { decodeImage, encodePng } from "../../src/media/images.js";
import { Picks } from "../../src/watch/outputs/picks.js";
import { frameWith } from "../support/rectangles.js";
import { collect, rectangleDetector, studio } from "../support/studio.js";

const square = (x) => [x, 20, x + 4, 24];

test("stills and the distinct frames of a video come back as clean, labelled data", async (context) => {
  const { at, film } = studio(context);
  film("hover.mkv", [...Array(40).fill([square(10)]), ...Array(40).fill([square(60)]), ...Array(20).fill([])]);
  for (const [folder, x] of Object.entries({ day: 30, night: 40 })) {
    mkdirSync(at(folder));
    writeFileSync(at(`${folder}/a.png`), await encodePng(frameWith(96, 64, [square(x)])));
  }
  const search = () =>
    collect(watch(rectangleDetector(), ["day", "night", "hover.mkv"].map(at), { labels: at("out") }));
  expect((await search())[0]).not.toHaveProperty("candidates");

  const { images } = await openForScoring(at("out"), "all", ["drone"]);
  const boxes = images.map(({ name, boxes }) => [name.split("/").at(-1), boxes.map(({ box }) => box)]);
  expect(Object.fromEntries(boxes)).toEqual({
    "a.png": [square(30)],
    "a-2.png": [square(40)],
    "hover_000000.png": [square(10)],
    "hover_000040.png": [square(60)],
    "hover_000080.png": [],
  });
  expect(readdirSync(at("out/images/default"))).toHaveLength(5);
  const { data } = await decodeImage(at("out/images/default/hover_000040.png"));
  expect(Buffer.from(data).equals(frameWith(96, 64, [square(60)]).data)).toBe(true);
  expect(readFileSync(at("out/annotations/instances_default.json"), "utf8")).toMatch("Model-labelled");
  await expect(search()).rejects.toThrow("not an empty folder");
});

test.for([1, 3])("a frame of %i channels keeps its 16-bit counts", async (channels, context) => {
  const frame = {
    width: 5,
    height: 3,
    channels,
    data: Uint16Array.from({ length: 15 * channels }, (_, at) => 7001 + 999 * at),
  };
  const file = studio(context).at("deep.png");
  writeFileSync(file, await encodePng(frame));
  expect(await decodeImage(file)).toEqual(frame);
});

test("of near copies the most doubtful stays, and past the limit the least worth goes", () => {
  const frame = (x, doubt) => ({ look: [0], doubt, detections: [{ box: square(x), class: "drone", score: 0.5 }] });
  const picks = new Picks(2);
  const frames = [frame(0, 0.2), frame(2, 0.9), frame(4, 0.5), frame(100, 0.1), frame(200, 0.6)];
  expect(frames.map((each) => frames.indexOf(picks.offer(each)))).toEqual([-1, 0, 2, -1, 3]);
  expect(picks.all).toEqual([frames[1], frames[4]]);
});
