import { expect, test } from "vitest";
import { chooseOperatingPoint } from "../../src/scoring/choose.js";
import { spreadOf } from "../../src/vision/spread.js";
import { Lookout } from "../../src/watch/lookout.js";
import { splitOf, truth } from "../scoring/splits.js";
import { ground, shoot, sky } from "./scenes.js";

const SIZE = { width: 96, height: 48 };
const boxAt = (x) => [x - 10, 14, x + 10, 34];
/** The radius of a blob that beats four times a second. */
const beating = (time) => 3 + Math.sin(8 * Math.PI * time);

test("spread grows with the square of a target's size, whatever its sign, depth or sky", () => {
  const spread = (radius, options = {}, change = (frame) => frame) =>
    spreadOf(change(shoot(sky, {}, { ...SIZE, drones: [[30, 24, radius]], ...options })), boxAt(30));
  expect(spread(4) / spread(2)).toBeCloseTo(3.7, 0);
  expect(spread(3, { bits: 16 })).toBeCloseTo(spread(3), 1);
  expect(spread(3, {}, (frame) => ({ ...frame, data: frame.data.map((level) => 255 - level) }))).toBeCloseTo(spread(3));
});

test("clutter, empty sky and a box outside the frame have no spread", () => {
  expect(spreadOf(shoot(ground(1, 60), {}, SIZE), boxAt(30))).toBeUndefined();
  expect(spreadOf(shoot(sky, {}, { ...SIZE, noise: 2 }), boxAt(30))).toBeUndefined();
  expect(spreadOf(shoot(sky, {}, SIZE), boxAt(300))).toBeUndefined();
});

/** The left edges of what is confirmed, of a rigid blob and a beating one that a model scores alike. */
async function confirmed(rate, flutter) {
  const model = {
    ...{ size: SIZE, channels: 1, past: [], batch: 1, classes: ["drone"], threshold: 0.3, nmsIou: 0.3 },
    alarm: { scores: [0.5], seconds: 0.5, flutter },
    run: async () => ({
      boxes: { shape: [1, 2, 4], data: [...boxAt(24), ...boxAt(70)] },
      scores: { shape: [1, 2], data: [0.8, 0.8] },
      labels: { shape: [1, 2], data: [0, 0] },
    }),
  };
  const [lookout, edges] = [new Lookout(model, true), []];
  for (let time = 0; time < 3; time += 1 / rate) {
    const drones = [
      [24, 24, 3],
      [70, 24, beating(time)],
    ];
    const { events, detections } = await lookout.search(shoot(sky, {}, { ...SIZE, drones, noise: 1 }), time);
    expect(detections[0]).not.toHaveProperty("spread");
    edges.push(...events.map(({ box }) => box[0]));
  }
  return edges;
}

test.for([7.5, 9, 30])("at %d frames a second, a limit of flutter keeps out what beats its wings", async (rate) => {
  expect(await confirmed(rate, [0.125])).toEqual([14]);
  expect(await confirmed(rate, [null])).toEqual([14, 60]);
});

test("a class gets a limit of flutter only where that tells its targets from the rest", () => {
  const choose = (targetBeats, otherBeats) => {
    const frames = Array.from({ length: 40 }, (_, frame) => {
      const found = (x, beats) => ({
        box: boxAt(x),
        label: 0,
        score: 0.8,
        spread: beats ? beating(frame / 10) ** 2 : 9,
      });
      return {
        time: frame / 10,
        truth: [truth(boxAt(24))],
        detections: [found(24, targetBeats), found(70, otherBeats)],
      };
    });
    const played = { split: splitOf([]), detections: [], clips: [{ name: "clip", frames }] };
    return chooseOperatingPoint(played, { classes: ["drone"], threshold: 0.3 }, { isAuto: true }).alarm;
  };
  expect(choose(false, true).flutter).toEqual([expect.any(Number)]);
  expect(choose(true, false)).not.toHaveProperty("flutter");
  expect(choose(false, false)).not.toHaveProperty("flutter");
});
