import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import sharp from "sharp";
import { afterAll, expect, test } from "vitest";
import { analyse, sizeCells } from "../../src/report/analyse.js";
import { byClass } from "../../src/report/classes.js";
import { precisionRecall } from "../../src/scoring/curve.js";
import { clipsOf, placesOf } from "../../src/report/places.js";
import { viewOf } from "../../src/report/view.js";
import { breakDown, scoringOf as score } from "../../src/scoring/metrics.js";

const folder = mkdtempSync(join(tmpdir(), "suavc test "));
afterAll(() => rmSync(folder, { recursive: true }));
const path = join(folder, "frame.png");
const pixels = new Uint8Array(100 * 80).map((_, at) => (at === 12 * 100 + 93 ? 255 : 10));
await sharp(pixels, { raw: { width: 100, height: 80, channels: 1 } }).toFile(path);

const classes = ["drone", "bird"];
const square = (x, y, side) => [x, y, x + side, y + side];
const target = (box, label = 0, crowd = false) => ({ box, label, crowd });
const guess = (box, score, label = 0) => ({ box, score, label });
const imageOf = (boxes, id, more = {}) => ({ id, name: `${id}.png`, path, width: 100, height: 80, boxes, ...more });

function scoringOf(images, detections, threshold = 0.5) {
  const split = { source: "val.json", labelsDigest: "", synthetic: false, classes, images };
  return score(split, detections, { threshold });
}

const worked = scoringOf(
  [
    imageOf([target(square(90, 10, 6)), target(square(10, 10, 20))], 1, { scene: "coast" }),
    imageOf([target(square(40, 40, 7)), target(square(70, 40, 20))], 2, { scene: "hill" }),
  ],
  [
    [guess(square(10, 10, 20), 0.9), guess(square(50, 50, 6), 0.7)],
    // The second is a hit on a 7-pixel target, though it is in the next bin itself.
    [guess(square(70, 40, 10), 0.8), guess(square(40, 40, 8), 0.3)],
  ],
);

test("a worked example gives its tables, crops and reasons", async () => {
  const { tables, misses, falseAlarms, nearTargets } = await analyse(7, worked, { classes, channels: 1 });
  const [sizes, scenes] = tables.map(({ rows }) =>
    rows.map((row) => [row.name, row.targets, row.ap50, row.misses, row.falseAlarms]),
  );
  // Recall one half takes 51 of AP's 101 levels.
  const half = (precision) => expect.closeTo((precision * 51) / 101, 9);
  expect(sizes).toEqual([
    ["4 to 8 px", 2, half(0.5), 2, 1],
    ["8 to 12 px", 0, null, 0, 1],
    ["16 to 24 px", 2, half(1), 1, 0],
  ]);
  expect(scenes).toEqual([
    ["hill", 2, half(0.5), 2, 1],
    ["coast", 2, half(1), 1, 1],
  ]);
  expect(misses.map(({ reason }) => reason)).toEqual(["not seen", "scored only 0.30", "box off, IoU 0.25"]);
  expect(falseAlarms.map(({ reason }) => reason)).toEqual(["score 0.70, no target", "score 0.80, IoU 0.25"]);
  expect(nearTargets).toBe(1);

  expect(misses[0].window).toEqual([68, 0, 100, 32]);
  const crop = await sharp(Buffer.from(misses[0].png, "base64")).greyscale().raw().toBuffer();
  expect(crop.indexOf(255)).toBe(12 * 32 + (93 - 68));
});

test("a confusion counts once, between its two classes, and each class has its own curve", async () => {
  const boxes = [
    target(square(0, 0, 8)),
    target(square(20, 0, 8)),
    target(square(40, 0, 8), 1),
    target(square(60, 0, 8), 1),
  ];
  const found = [
    guess(square(0, 0, 8), 0.9),
    guess(square(40, 0, 8), 0.8),
    guess(square(41, 0, 8), 0.7),
    guess(square(60, 0, 8), 0.3, 1),
  ];
  const { byClass, falseAlarms } = await analyse(1, scoringOf([imageOf(boxes, 1)], [found]), { classes, channels: 1 });
  expect(byClass.confusion).toEqual([
    [1, 0, 1],
    [1, 0, 1],
    [1, 0, 0],
  ]);
  expect(byClass.classes.map(({ shipped, curve }) => [shipped, curve.at(-1)])).toEqual([
    [
      { threshold: 0.5, precision: 1 / 3, recall: 0.5 },
      { threshold: 0.7, precision: 1 / 3, recall: 0.5 },
    ],
    [undefined, { threshold: 0.3, precision: 1, recall: 0.5 }],
  ]);
  expect(falseAlarms[0].reason).toBe("score 0.80, labelled bird");
});

test("past ten classes, those with the fewest mistakes count as one", () => {
  const names = Array.from({ length: 13 }, (_, label) => `class ${label}`);
  const boxes = names.map((_, label) => target(square(7 * label, 0, 6), label));
  const found = boxes.slice(0, 3).map(({ box, label }) => guess(box, 0.9, label));
  const { classes, others, confusion } = byClass(
    score({ classes: names, images: [imageOf(boxes, 1)] }, [found], { threshold: 0.5 }),
  );
  expect([classes[0].name, others, confusion[0].at(-1), confusion[10][10]]).toEqual(["class 3", 3, 1, 3]);
});

const side = fc.integer({ min: 4, max: 9 });
const box = fc.tuple(fc.nat(6), fc.nat(6), side).map(([x, y, length]) => square(x, y, length));
const frames = fc.array(
  fc.tuple(
    fc.array(fc.record({ box, label: fc.nat(1), crowd: fc.nat(5).map((value) => value === 0) }), { maxLength: 4 }),
    fc.array(fc.record({ box, label: fc.nat(1), score: fc.integer({ min: 1, max: 40 }).map((n) => n / 41) })),
  ),
  { minLength: 1, maxLength: 5 },
);

test("the whole split as one part, and the suggested threshold, give the figures of eval", () => {
  const property = fc.property(frames, (drawn) => {
    const images = drawn.map(([boxes], id) => imageOf(boxes, id));
    const detections = drawn.map(([, found]) => found.toSorted((a, b) => b.score - a.score));
    const scoring = scoringOf(images, detections);
    const { ap, ap50, boxes, misses, falseAlarms } = scoring.metrics;
    fc.pre(boxes > 0);
    const { verdicts } = scoring;
    expect(breakDown(verdicts, () => "all")).toMatchObject([
      { name: "all", targets: boxes, ap: expect.closeTo(ap, 9), ap50: expect.closeTo(ap50, 9), misses, falseAlarms },
    ]);
    const { suggested } = precisionRecall(verdicts);
    expect(suggested === undefined).toBe(ap50 === 0);
    if (suggested) expect(scoringOf(images, detections, suggested.threshold).metrics).toMatchObject(suggested);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test.for([
  [0.9, 0.1, 0.5],
  [0.9992, 0.9988, 0.999],
])("a hit at %d and a false alarm at %d suggest %d", ([hit, alarm, threshold]) => {
  const found = [guess(square(0, 0, 8), hit), guess(square(50, 0, 8), alarm)];
  const { suggested } = precisionRecall(scoringOf([imageOf([target(square(0, 0, 8))], 1)], [found]).verdicts);
  expect(suggested).toEqual({ threshold, precision: 1, recall: 1 });
});

test.for([
  [["a.mp4#1", "a.mp4#2", "b.mp4#1", "b.mp4#9"], "clip", ["a.mp4", "b.mp4"]],
  [
    ["val/Hill_3_010.jpg", "val/Hill_3_011.jpg", "val/Hill_4_010.jpg", "val/Hill_4_200.jpg"],
    "clip",
    ["val/Hill_3_*", "val/Hill_4_*"],
  ],
  [["day/owl.jpg", "day/kite.jpg", "night/moon.jpg"], "folder", ["day", "night"]],
  [["val/1.jpg", "val/2.jpg"], undefined, []],
])("without scenes, %j are parted by %s", ([names, by, expected]) => {
  const images = names.map((name) => ({ name }));
  const places = placesOf(images, clipsOf(images));
  expect([places?.by, [...new Set(places?.names.values())]]).toEqual([by, expected]);
});

test("the heat map counts targets by width and height, and no crowds", () => {
  const boxes = [target([0, 0, 16, 8]), target([5, 5, 21.5, 13]), target(square(0, 0, 50), 0, true)];
  const edges = [14.67, 7.34, 17.45, 8.72].map((edge) => expect.closeTo(edge, 2));
  expect(sizeCells({ images: [imageOf(boxes, 1)] })).toEqual([{ box: edges, count: 2 }]);
});

test("a long run's curves are means that end on its last step, and keep every scoring", () => {
  const records = Array.from({ length: 3001 }, (_, at) => ({
    step: at + 1,
    loss: at,
    terms: { cls: at },
    rate: 1,
    seconds: at,
  }));
  records[1234].val = { ap50: 0.5, ap: 0.25, ap75: null };
  const { history, status } = viewOf({ settings: { length: { steps: 4000 } } }, records, {}, false);
  expect(history.terms).toHaveLength(273);
  expect([history.terms[0].values, history.terms.at(-1).step, status]).toEqual([{ cls: 5 }, 3001, "unfinished"]);
  expect(history.scores).toMatchObject([{ step: 1235, values: { AP50: 50, AP: 25, AP75: null } }]);
});
