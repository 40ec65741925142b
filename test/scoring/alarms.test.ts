import fc from "fast-check";
import { expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { alarmCurves, alarmsAt } from "../../src/scoring/alarms.js";
import { chooseAlarmRule, chooseOperatingPoint } from "../../src/scoring/choose.js";
import { poissonBound, ruleForRate } from "../../src/scoring/false-alarms.js";
import { watchClip } from "../../src/scoring/watch.js";
import { isCentredIn } from "../../src/vision/box.js";
import { Tracker } from "../../src/vision/track/tracker.js";
import { splitOf, truth } from "./splits.js";

const square = (x, y = 10) => [x, y, x + 6, y + 6];
const track = (isOnTarget, ...peaks) => ({ label: 0, isOnTarget, peaks });
const clip = (firstTarget, ...tracks) => ({ secondsWatched: 300, firstTargets: [firstTarget], tracks });
const CLIPS = [
  clip(1, track(true, [2, 0.5], [4, 0.8]), track(false, [9, 0.3])),
  clip(0, track(true, [2, 0.55]), track(true, [1, 0.4])),
  clip(null, track(false, [1, 0.2], [5, 0.6]), track(false, [3, 0.45])),
];

test("a worked example gives its alarms at each level", () => {
  expect(alarmsAt(CLIPS, [0.5])).toEqual({
    clipsWithTarget: 2,
    clipsAlarmed: 2,
    medianTimeToAlarm: 1.5,
    falseAlarms: 1,
    falseAlarmsPerHour: 4,
  });
  const [points] = alarmCurves(CLIPS, { seconds: 1 }).points;
  expect(points.map((at) => [at.score, at.falseAlarms, at.clipsAlarmed, at.medianTimeToAlarm])).toEqual([
    [0.7, 0, 1, 3],
    [0.5, 1, 2, 1.5],
    [0.375, 2, 2, 1],
    [0.2, 3, 2, 1],
  ]);
});

test("with no target above them, the highest level is just clear of the false tracks", () => {
  const [[highest]] = alarmCurves([clip(null, track(false, [1, 0.3]))], { seconds: 1 }).points;
  expect(highest).toMatchObject({ score: 0.32, falseAlarms: 0 });
});

test("video with no target raises the level that stills give only as far as its false tracks ask", () => {
  const images = Array.from({ length: 20 }, () => ({ boxes: [truth(square(0))] }));
  const detections = images.map(() => [{ box: square(0), label: 0, score: 0.9 }]);
  const ruleWith = (score) => {
    const found = [{ box: square(50), label: 0, score }];
    const frames = Array.from({ length: 100 }, (_, frame) => ({ time: frame / 10, truth: [], detections: found }));
    const played = { split: splitOf(images), detections, clips: [{ name: "sky", frames }] };
    return chooseOperatingPoint(played, { classes: ["drone"], threshold: 0.3 }, { isAuto: true }).alarm;
  };
  expect(ruleWith(0)).toEqual({ scores: [expect.closeTo(0.5, 1)], seconds: 1 });
  expect(ruleWith(0.5)).toEqual({ scores: [expect.closeTo(0.7, 1)], seconds: 1 });
});

test("a rate picks the lowest level that meets it, and says when the footage cannot support it", () => {
  const pick = (perHour) => {
    const lines = [];
    const { scores } = ruleForRate(alarmCurves(CLIPS, { seconds: 1 }), perHour, ["drone"], (line) => lines.push(line));
    return [scores[0], lines.join("\n")];
  };
  expect(pick(1)[0]).toBe(0.7);
  expect(pick(6)).toEqual([
    0.5,
    expect.stringMatching(/under 19\/h.*\n.*15 min .* too short to support 6\/h.* 30 min/),
  ]);
  expect(pick(13)).toEqual([0.2, expect.not.stringContaining("too short")]);
  expect(() => pick(NaN)).toThrow("above 0");
});

// Half of chi-squared's 95% point, with 2 * (count + 1) degrees of freedom.
test.for([
  [0, 2.9957],
  [1, 4.7439],
  [10, 16.9622],
])("%i events bound their mean by %d", ([count, bound]) => expect(poissonBound(count)).toBeCloseTo(bound, 3));

test("the chosen level sits in the middle of a gap, and does not chase one stray peak", () => {
  const choose = (drones, others) => {
    const clips = [
      ...drones.map((peak) => clip(0, track(true, [1, peak]))),
      clip(null, ...others.map((peak) => track(false, [1, peak]))),
    ];
    return chooseAlarmRule(() => clips, [{ targets: [], falses: [], fallback: 0.33 }]).scores[0];
  };
  expect(choose([0.8, 0.9], [0.2, 0.4])).toBeCloseTo(0.6, 1);
  expect(choose([0.8, 0.9], [0.2, 0.4, 0.81])).toBeCloseTo(0.6, 1);
  expect(choose([0.9], [])).toBeCloseTo(0.5, 1);
  expect(choose([], [0.7])).toBe(0.33);
});

test("on stills, each class gets its own threshold, and one that was never found keeps the default", () => {
  const images = [{ boxes: [truth(square(0), 0), truth(square(20), 1), truth(square(40), 2)] }];
  const found = (x, label, score) => ({ box: square(x), label, score });
  const detections = [[found(0, 0, 0.9), found(50, 0, 0.7), found(20, 1, 0.4), found(50, 1, 0.2)]];
  const split = splitOf(images, [1, 2, 3]);
  const choose = (isAuto) =>
    chooseOperatingPoint({ split, detections, clips: [] }, { classes: split.classes, threshold: 0.25 }, { isAuto });
  expect(choose(true)).toMatchObject({
    thresholds: [0.8, 0.3, 0.25],
    alarm: { scores: [expect.closeTo(0.8, 1), expect.closeTo(0.3, 1), 0.25] },
  });
  expect(choose(false)).toEqual({});
});

test("one pass gives the alarms that a tracker raises at any level", () => {
  const property = fc.property(fc.nat(), fc.integer({ min: 15, max: 80 }), (seed, percent) => {
    const random = new Random(seed, "flyers");
    const flyers = [0, 1, 2, 3].map((row) => ({
      y: 100 * row,
      mean: random.between(0.2, 0.8),
      from: random.below(20),
    }));
    const frames = Array.from({ length: 50 }, (_, frame) => ({
      time: frame / 10,
      truth: [truth(square(2 * frame, 0))],
      detections: flyers
        .filter(({ from }) => frame >= from && random.below(6) > 0)
        .map(({ y, mean }) => ({
          box: square(2 * frame, y),
          score: mean + random.between(-0.2, 0.2),
          label: 0,
          class: "a",
        })),
    }));
    const settings = (level) => ({ classes: ["a"], threshold: 0.3, alarm: { scores: [level], seconds: 0.5 } });
    const tracker = new Tracker(settings(percent / 100));
    const events = frames.flatMap(({ detections, time }) => tracker.update(detections, time).events);
    const raised = events.filter(({ event }) => event === "confirmed");
    const right = raised.filter(({ box }) => isCentredIn(box, [0, 0, 200, 6]));
    expect(alarmsAt([watchClip({ name: "", frames }, settings(0.99))], [percent / 100])).toMatchObject({
      falseAlarms: raised.length - right.length,
      medianTimeToAlarm: right[0]?.time ?? null,
    });
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});
