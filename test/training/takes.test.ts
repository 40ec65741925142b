import { expect, onTestFinished, test, vi } from "vitest";
import { groupBy } from "../../src/base/lists.js";
import { Random } from "../../src/base/random.js";
import { openDataset } from "../../src/data/open.js";
import { drawWindow } from "../../src/training/augment/index.js";
import { batchMaker } from "../../src/training/loading/batches.js";
import { openLoader } from "../../src/training/loading/loader.js";
import { scheduleOf } from "../../src/training/loading/takes.js";
import { DEFAULT_SCALING } from "../../src/vision/scaling.js";
import { folderWith, frameOf, target } from "../data/support.js";
import { studio } from "../support/studio.js";

const range = (length, first = 0) => Array.from({ length }, (_, index) => first + index);
const ONLINE = { kind: "online", transforms: [] };
const INPUT = { channels: 1, scaling: DEFAULT_SCALING, past: [] };
const [SIZE, FRAME_BYTES] = [{ width: 320, height: 256 }, 320 * 256];

/** Labels alone, of a clip that does not exist. */
function clipOf(frames) {
  const keyFrames = range(Math.ceil(frames / 50)).map((group) => 50 * group);
  const clip = { ...SIZE, times: range(frames).map((frame) => frame / 30), keyFrames };
  return range(frames).map((frame) => ({ ...SIZE, clip, frame, boxes: [] }));
}

function scheduleFor(images, framesHeld, augment = ONLINE) {
  const plan = { window: { width: 128, height: 128 }, augment };
  return scheduleOf({ ...INPUT, images, plan, seed: 3, poolBytes: framesHeld * FRAME_BYTES });
}

test.each([
  { set: "that fits", lengths: Array(40).fill(30), framesHeld: 1200, clipsIn: 38 },
  { set: "five times too large", lengths: Array(100).fill(100), framesHeld: 2000, clipsIn: 95 },
  { set: "of more clips than fit", lengths: Array(1000).fill(40), framesHeld: 400, clipsIn: 90 },
])("in a set $set, batches mix clips, memory is bounded and all clips get their share", (each) => {
  const { lengths, framesHeld, clipsIn } = each;
  const images = lengths.flatMap(clipOf);
  const { sampleAt, takeAt, held } = scheduleFor(images, framesHeld);
  const samples = range(100_000).map(sampleAt);
  const clipsAmong = (first, count) => new Set(samples.slice(first, first + count).map(({ image }) => image.clip)).size;
  for (const first of range(50).map((index) => 1600 * index)) {
    expect(clipsAmong(first, 16)).toBeGreaterThanOrEqual(10);
    expect(clipsAmong(first, 640)).toBeGreaterThanOrEqual(clipsIn);
  }

  expect(range(held + 2).flatMap((take) => takeAt(take) ?? []).length).toBeLessThanOrEqual(framesHeld);
  let newest = 0;
  expect(samples.filter(({ take }) => take <= (newest = Math.max(newest, take)) - held)).toEqual([]);
  expect(samples.slice(-500).filter(({ take, image }) => !takeAt(take).includes(image))).toEqual([]);

  const shown = [...groupBy(samples, ({ image }) => image.clip).values()].map(({ length }) => length);
  expect(shown.length).toBe(lengths.length);
  expect(Math.max(...shown) / (samples.length / lengths.length)).toBeLessThan(1.6);
});

test("an hour's clip is shown from end to end within a few steps, by takes that start at key frames", () => {
  const { sampleAt, takeAt } = scheduleFor(clipOf(108_000), 13_000);
  const minutes = range(320).map((sample) => Math.floor(sampleAt(sample).image.frame / 1800));
  expect(new Set(minutes).size).toBeGreaterThan(55);
  for (const take of range(300).map(takeAt)) {
    expect(take[0].frame % 50).toBeLessThan(10);
    expect(take.at(-1).frame - take[0].frame).toBeLessThan(450);
  }
});

test("long clips, short ones, stills and weighted copies each come as often as in an epoch, and every frame comes", () => {
  const [long, short, stills] = [clipOf(300), clipOf(30), range(110).map(() => ({ ...SIZE, boxes: [] }))];
  const augment = { kind: "weighted", transforms: [], ratio: 3, balance: [] };
  const samples = range(88_000).map(scheduleFor([...long, ...short, ...stills], 120, augment).sampleAt);
  const shareOf = (isCounted) => samples.filter(isCounted).length / samples.length;
  expect(shareOf(({ image }) => !image.clip)).toBeCloseTo(110 / 440, 2);
  expect(shareOf(({ image }) => image.clip === short[0].clip)).toBeCloseTo(30 / 440, 2);
  expect(shareOf(({ transformed }) => transformed)).toBeCloseTo(3 / 4, 1);
  expect(new Set(samples.map(({ image }) => image)).size).toBe(440);
});

/** Three clips, in which a labelled square moves on a pixel a frame. */
async function filmed(context) {
  vi.stubEnv("SUAVC_CACHE", folderWith());
  onTestFinished(() => void vi.unstubAllEnvs());
  const rows = (y) => ["frame,class,x,y,w,h", ...range(24).map((frame) => `${frame},drone,${10 + frame},${y},4,4`)];
  const heights = [10, 25, 40];
  const { at, film } = studio(context, Object.fromEntries(heights.map((y) => [`train/${y}.csv`, rows(y).join("\n")])));
  const scene = (y) => range(24).map((frame) => [[10 + frame, y, 14 + frame, y + 4]]);
  for (const y of heights) film(`train/${y}.mkv`, scene(y), "-g 6");
  const images = Object.values((await openDataset(at(""))).splits).flatMap((split) => split.images);
  const plan = { batch: 4, window: { width: 96, height: 64 }, focus: 0, augment: ONLINE };
  return { ...INPUT, images, plan, seed: 1 };
}

/** The corner of the bright square in a plane of a batch's windows. */
function squareIn({ image }, plane) {
  const at = image.data.subarray(plane * 96 * 64).findIndex((level) => level > 0.5);
  return [at % 96, Math.floor(at / 96)];
}

test("batches from video show their labels' frames, whatever the workers and the first step", async (context) => {
  const source = { ...(await filmed(context)), poolBytes: 20 * 96 * 64 };
  const maker = batchMaker(source, 1);
  const loader = openLoader(source, 22, 2);
  onTestFinished(() => Promise.all([maker.close(), loader.close()]));
  // A take gives way to the next at step 24.
  for (const step of range(6, 22)) {
    const batch = await maker(step);
    const labelled = range(4).map((slot) => [...batch.truth_boxes.data.subarray(4 * slot, 4 * slot + 2)]);
    expect(range(4).map((slot) => squareIn(batch, slot))).toEqual(labelled);
    expect(Buffer.from((await loader.next()).image.data.buffer).equals(Buffer.from(batch.image.data.buffer))).toBe(
      true,
    );
  }
});

test.for([{ poolBytes: undefined }, { poolBytes: 40 * 96 * 64 }])(
  "earlier frames are the clip's own, labelled or not, and the first stands for those before it: %j",
  async ({ poolBytes }, context) => {
    const whole = await filmed(context);
    const images = whole.images.filter(({ frame }) => frame % 2 === 0);
    const maker = batchMaker({ ...whole, images, past: [0.1, 0.3], plan: { ...whole.plan, batch: 12 }, poolBytes }, 1);
    onTestFinished(maker.close);
    const batch = await maker(0);
    expect(batch.image.shape).toEqual([12, 3, 64, 96]);
    for (const slot of range(12)) {
      const [x, y] = batch.truth_boxes.data.subarray(4 * slot);
      const expected = [0, 1, 3].map((age) => [Math.max(10, x - age), y]);
      expect(range(3).map((plane) => squareIn(batch, 3 * slot + plane))).toEqual(expected);
    }
  },
);

test("focus seeks out labelled distractors as often as targets, and gives them no box", () => {
  const frame = frameOf(200, 200, (x, y) => (x >= 180 && x < 184 && y >= 180 && y < 184 ? 255 : 0));
  const distractors = [{ box: [180, 180, 184, 184] }];
  const recipe = { window: { width: 16, height: 16 }, focus: 1, transforms: [], distractors };
  const windows = range(400).map((seed) => {
    const into = new Float32Array(256);
    return { boxes: drawWindow(frame, [target([20, 20, 24, 24])], recipe, new Random(seed), into), into };
  });
  const onBird = windows.filter(({ into }) => into.filter((level) => level === 1).length === 16);
  expect(onBird.length / 400).toBeCloseTo(0.5, 1);
  expect(onBird.flatMap(({ boxes }) => boxes)).toEqual([]);
  expect(windows.filter(({ boxes }) => boxes.length === 1).length).toBe(400 - onBird.length);
});
