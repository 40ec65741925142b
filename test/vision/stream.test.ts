import { describe, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { stilled } from "../../src/training/augment/still.js";
import { movePoint } from "../../src/vision/camera.js";
import { frameDetector } from "../../src/vision/detector.js";
import { DEFAULT_SCALING } from "../../src/vision/scaling.js";
import { stackFrames } from "../../src/vision/stack.js";
import { openStream } from "../../src/vision/stream.js";
import { warp } from "../../src/vision/warp.js";
import { copyWindow } from "../../src/vision/window.js";
import { frameWith, rectangleModel } from "../support/rectangles.js";
import { ground, shoot } from "./scenes.js";

const size = { width: 128, height: 96 };
const area = size.width * size.height;
const input = { past: [0.1, 0.3], scaling: DEFAULT_SCALING };

/** Ten frames a second from a camera that pans and rolls. A drone crosses the frame at 8 px a frame. */
const clipOf = (scene, options = {}) =>
  [0, 1, 2, 3, 4].map((at) => {
    const pose = { right: 2.3 * at, down: at % 2, roll: 0.004 * at };
    return { frame: shoot(scene, pose, { ...size, drones: [[40 + 8 * at, 50, 2]], ...options }), time: at / 10 };
  });
const clip = clipOf(ground(1, 20));

const split = (data, length = area) => [0, 1, 2].map((plane) => data.slice(plane * length, (plane + 1) * length));
function planesIn(stack) {
  const into = new Float32Array(3 * area);
  copyWindow(stack, 0, 0, size, into);
  return split(into);
}
/** Where the past is brighter than the present, and the largest difference away from the drone's row. */
function changeOf(now, before, row = 50) {
  const changes = now.map((level, at) => before[at] - level);
  const still = changes.filter((_, at) => Math.abs(Math.floor(at / size.width) - row) > 12).map(Math.abs);
  return { x: changes.indexOf(Math.max(...changes)) % size.width, elsewhere: Math.max(...still) };
}

test.each([8, 16])("in earlier frames of %i bits the ground stands still, and the drone is where it was", (bits) => {
  const [now, near, far] = planesIn(stackFrames(input, bits === 8 ? clip : clipOf(ground(1, 20), { bits })));
  const changes = [changeOf(now, near), changeOf(now, far)];
  // It was at 64 and at 48, before the camera moved on to put those spots at 61.9 and 41.7.
  expect(changes.map(({ x }) => x)).toEqual([expect.toBeOneOf([61, 62]), 41]);
  for (const { elsewhere } of changes) expect(elsewhere).toBeLessThan(0.02);
  expect(changeOf(now, planesIn(stackFrames(input, [clip[1]]))[0]).elsewhere).toBeGreaterThan(0.1);
});

test("one warp serves the whole stack, and shows no change past the frame's edge", () => {
  const into = new Float32Array(3 * area);
  warp(stackFrames(input, clip), { matrix: [-0.7, 0, 0, 0.7], centre: [64, 50], size }, into);
  const [now, , far] = split(into);
  const { x, elsewhere } = changeOf(now, far, 48);
  expect([x, elsewhere < 0.02]).toEqual([Math.floor(64 - 0.7 * (41.5 - 64)), true]);
  expect(far.subarray(0, 10 * size.width)).toEqual(now.subarray(0, 10 * size.width));
});

test("a still image repeats itself, and a short past repeats its oldest frame", () => {
  const [still, ...past] = planesIn(stackFrames(input, [clip[4]]));
  expect(past).toEqual([still, still]);
  const [now, near, far] = planesIn(stackFrames(input, clip.slice(3)));
  expect([changeOf(now, near).x, far]).toEqual([61, near]);
});

test("`still` takes the motion out of its share of windows", () => {
  const stack = stackFrames(input, clip);
  const largestChanges = Array.from({ length: 40 }, (_, seed) => {
    const [now, , far] = planesIn(stilled(stack, [{ kind: "still", share: 0.5 }], new Random(seed)));
    return now.reduce((most, level, at) => Math.max(most, Math.abs(level - far[at])), 0);
  });
  const kinds = largestChanges.map((change) => (change === 0 ? "exact" : change < 0.1 ? "misaligned" : "moving"));
  expect(new Set(kinds)).toEqual(new Set(["exact", "misaligned", "moving"]));
  expect(Math.abs(kinds.filter((kind) => kind === "moving").length - 20)).toBeLessThan(10);
});

test("nothing is taken from before a cut", () => {
  const cut = [...clipOf(ground(2)).slice(0, 3), ...clip.slice(3)];
  expect(planesIn(stackFrames(input, cut))).toEqual(planesIn(stackFrames(input, clip.slice(3))));
});

describe("a stream", () => {
  function spy(facts = {}) {
    const inputs = [];
    const run = async ({ data }) => {
      inputs.push(split(data, data.length / 3));
      const none = { shape: [1, 1], data: Float32Array.of(0) };
      return { boxes: none, scores: none, labels: none };
    };
    return { inputs, stream: openStream({ ...rectangleModel(128, 96), ...input, ...facts, run }) };
  }

  test("gives the model what training does, though the caller fills one buffer and skips frames", async () => {
    const { inputs, stream } = spy();
    const buffer = { ...size, data: new Uint8Array(area) };
    const results = [];
    for (const [index, { frame, time }] of clip.entries()) {
      buffer.data.set(frame.data);
      if (index % 2) stream.skip(buffer, time);
      else results.push(await stream.push(buffer, time));
    }
    expect(inputs).toEqual([1, 3, 5].map((end) => planesIn(stackFrames(input, clip.slice(0, end)))));
    expect(results[0].motion).toBeUndefined();
    expect(movePoint(results[1].motion, [4.6, 0])).toEqual([expect.closeTo(0, 1), expect.closeTo(0, 1)]);
  });

  test("aligns whole frames before it cuts tiles", async () => {
    const { inputs, stream } = spy({ size: { width: 64, height: 96 } });
    for (const { frame, time } of clip) await stream.push(frame, time);
    const rightHalves = planesIn(stackFrames(input, clip)).map((plane) => plane.filter((_, at) => at % 128 >= 64));
    inputs.at(-1).forEach((plane, index) => {
      expect(Math.max(...plane.map((level, at) => Math.abs(level - rightHalves[index][at])))).toBeLessThan(1e-6);
    });
  });

  test.each([
    ["a reset", (stream) => stream.reset(), 0.1],
    ["a time that goes back", () => {}, -5],
    ["a frame of another size", (stream) => stream.push(frameWith(40, 30, []), 0.05), 0.1],
  ])("starts afresh after %s", async (_, between, time) => {
    const { inputs, stream } = spy();
    await stream.push(clip[0].frame, 0);
    await between(stream);
    expect((await stream.push(clip[1].frame, time)).motion).toBeUndefined();
    expect(inputs.at(-1)).toEqual(planesIn(stackFrames(input, [clip[1]])));
  });

  test("refuses a frame with no time", () => expect(spy().stream.push(clip[0].frame)).rejects.toThrow("seconds"));

  test("of a one-frame model follows the camera only when asked", async () => {
    for (const forTracking of [false, true]) {
      const stream = openStream(rectangleModel(128, 96), { forTracking });
      await stream.push(clip[0].frame, 0);
      expect((await stream.push(clip[1].frame, 0.1)).motion !== undefined).toBe(forTracking);
    }
  });

  test("says when a window had no room for more targets", async () => {
    const stream = frameDetector(rectangleModel(128, 96)).stream();
    const row = (count) =>
      frameWith(
        128,
        96,
        Array.from({ length: count }, (_, at) => [7 * at + 2, 9, 7 * at + 5, 12]),
      );
    expect([(await stream.push(row(15), 0)).isFull, (await stream.push(row(17), 1)).isFull]).toEqual([false, true]);
  });
});
