import { describe, expect, test } from "vitest";
import { cameraMotion } from "../../src/vision/align.js";
import { movePoint, NO_MOTION } from "../../src/vision/camera.js";
import { withChannels } from "../../src/vision/frame.js";
import { ground, seenAt, shoot, sky } from "./scenes.js";

const scene = ground(1);
const first = shoot(scene, {}, { noise: 2 });

/** The farthest that a corner of the frame lands from where it should, in pixels. */
function worstMiss(motion, pose, { width, height }) {
  const corners = [0, width].flatMap((x) => [0, height].map((y) => [x, y]));
  const misses = corners.map((corner) => seenAt(pose, movePoint(motion, corner)).map((at, axis) => at - corner[axis]));
  return Math.max(...misses.map((miss) => Math.hypot(...miss)));
}

test.each([
  {},
  { right: 0.2, down: -0.1 },
  { right: 3.4, down: -1.7, roll: 0.01 },
  { right: -9, down: 6.5, roll: -0.03, zoom: 1.02 },
  { right: 35.3, down: -22.8 },
])("follows %j to a tenth of a pixel, through noise and past drones", (pose) => {
  const later = shoot(scene, pose, {
    noise: 2,
    seed: 1,
    drones: [
      [100, 90, 4],
      [250, 200, 20],
    ],
  });
  expect(worstMiss(cameraMotion(first, later), pose, first)).toBeLessThan(0.1);
});

const pan = { right: 2.3, down: 1.4 };

test.each([
  ["counts of 16 bits", (pose) => shoot(scene, pose, { bits: 16 }), 0.1],
  ["colour", (pose) => withChannels(shoot(scene, pose), 3), 0.1],
  ["a small frame", (pose) => shoot(scene, pose, { width: 64, height: 48 }), 0.1],
  ["a change of brightness", (pose) => shoot((x, y) => scene(x, y) + 9 * (pose.right ?? 0), pose), 0.1],
  [
    "a strip of ground",
    (pose) => shoot((x, y) => (y > 215 ? scene : sky)(x, y), pose, { noise: 2, seed: pose.right }),
    0.6,
  ],
  [
    "faint cloud behind a drone that the camera follows",
    (pose) => shoot(ground(2, 8), pose, { drones: [[160, 128, 25]] }),
    0.2,
  ],
])("follows a pan with %s", (_, frameAt, limit) => {
  const [earlier, later] = [frameAt({}), frameAt(pan)];
  expect(worstMiss(cameraMotion(earlier, later), pan, earlier)).toBeLessThan(limit);
});

describe.each([
  ["a clean sky", sky, 0],
  ["a noisy sky", sky, 5],
  ["a straight horizon", (_, y) => 100 + 50 * Math.tanh((y - 180) / 3), 2],
])("on %s, it does not lock on to", (_, scene, noise) => {
  test.each([
    ["a small drone", [[100, 90, 3]]],
    ["a large drone", [[150, 100, 25]]],
    [
      "three in formation",
      [
        [50, 40, 5],
        [160, 110, 5],
        [270, 50, 5],
      ],
    ],
  ])("%s", (_, drones) => {
    const moved = drones.map(([x, y, radius]) => [x + 1.5, y, radius]);
    const motion = cameraMotion(
      shoot(scene, {}, { noise, drones }),
      shoot(scene, {}, { noise, drones: moved, seed: 1 }),
    );
    expect(worstMiss(motion, {}, first)).toBeLessThan(0.3);
    if (scene === sky) expect(motion).toBe(NO_MOTION);
  });
});

test("a cut, or a frame of another form, has no motion to give", () => {
  for (const other of [
    shoot(ground(3)),
    shoot(sky),
    shoot(scene, {}, { width: 300 }),
    shoot(scene, {}, { bits: 16 }),
  ]) {
    expect(cameraMotion(first, other)).toBeUndefined();
    expect(cameraMotion(other, first)).toBeUndefined();
  }
});

test.each([
  [1, 1],
  [7, 500],
  [500, 3],
  [9, 9],
])("a frame of %ix%i is too small to show motion", (width, height) => {
  expect(cameraMotion(shoot(scene, {}, { width, height }), shoot(scene, { right: 0.3 }, { width, height }))).toBe(
    NO_MOTION,
  );
});
