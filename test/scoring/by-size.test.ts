import { expect, test } from "vitest";
import { withOptions } from "../../src/models/operating.js";
import { sizeWeights } from "../../src/scoring/by-size.js";
import { alarmRuleFrom } from "../../src/scoring/choose.js";
import { Tracker } from "../../src/vision/track/tracker.js";
import { weightBySize } from "../../src/vision/track/weight.js";
import { splitOf, truth } from "./splits.js";

const square = (side, x = 0) => [x, 0, x + side, side];
const found = (side, score, x = 0) => ({ box: square(side, x), score, label: 0, class: "drone" });
const framesOf = (side, score, length = 30, others = []) =>
  Array.from({ length }, (_, frame) => ({
    time: frame / 10,
    truth: [truth(square(side))],
    detections: [found(side, score), ...others],
  }));
const JUDGING = { classes: ["drone"], threshold: 0.2 };

test("weights bring each size's usual score to the lowest, and never take over half", () => {
  expect(sizeWeights([...framesOf(20, 0.8), ...framesOf(10, 0.6)], 0)).toEqual([
    [10, 1],
    [20, 0.75],
  ]);
  expect(sizeWeights([...framesOf(20, 0.8), ...framesOf(10, 0.1)], 0)).toEqual([
    [10, 1],
    [20, 0.5],
  ]);
  expect(sizeWeights(framesOf(20, 0.8), 1)).toEqual([]);
  expect(alarmRuleFrom([{ frames: framesOf(20, 0.8, 59) }], [], JUDGING)).not.toHaveProperty("bySize");
});

test("a size between two is interpolated, and one beyond them takes the nearest", () => {
  const weights = [
    [10, 1],
    [20, 0.5],
  ] as const;
  expect([2, 15, 20, 500].map((side) => weightBySize(weights, square(side)))).toEqual([1, 0.75, 0.5, 0.5]);
  expect(weightBySize(undefined, square(5))).toBe(1);
});

test("a large thing of middling score raises no alarm, where a small target of a lower score does", () => {
  const helicopter = found(30, 0.55, 200);
  const clips = [{ frames: framesOf(8, 0.5) }, { frames: framesOf(30, 0.95, 30, [helicopter]) }];
  const stills = clips.flatMap(({ frames }) => frames);
  const split = splitOf(stills.map(({ truth }) => ({ boxes: truth })));
  const images = split.images.map((image, at) => ({ image, detections: stills[at].detections }));
  for (const alarm of [alarmRuleFrom(clips, [], JUDGING), alarmRuleFrom([], images, JUDGING)]) {
    const tracker = new Tracker({ ...JUDGING, alarm });
    const scene = [found(8, 0.5), helicopter, found(100, 0.95, 400)];
    const events = Array.from({ length: 100 }, (_, frame) => tracker.update(scene, frame / 10).events).flat();
    expect(events.map(({ box }) => box[0]).sort()).toEqual([0, 400]);
  }
});

test("a threshold that is asked for is a plain score, which a large target can reach", () => {
  const alarm = { scores: [0.3], seconds: 1, bySize: [[[20, 0.5]]] };
  const tracker = new Tracker(withOptions({ ...JUDGING, alarm }, undefined, { threshold: 0.6 }));
  const events = Array.from({ length: 30 }, (_, frame) => tracker.update([found(30, 0.9)], frame / 10).events).flat();
  expect(events).toMatchObject([{ event: "confirmed" }]);
});
