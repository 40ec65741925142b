import { expect } from "vitest";

/** Every value lies within `tolerance`, relative to the expected one where that is above 1. */
export function expectClose(actual, expected, tolerance: number, what = "") {
  expect(actual.length, what).toBe(expected.length);
  let worst = 0;
  for (let index = 0; index < expected.length; index++) {
    worst = Math.max(worst, Math.abs(actual[index] - expected[index]) / Math.max(1, Math.abs(expected[index])));
  }
  expect(worst, what).toBeLessThanOrEqual(tolerance);
}

/** ‖a - b‖ / ‖b‖ over all the tensors together. */
export function relativeDistance(a, b) {
  let [apart, length] = [0, 0];
  for (const name of Object.keys(b)) {
    const [ours, theirs] = [a[name].data, b[name].data];
    for (let index = 0; index < theirs.length; index++) {
      apart += (ours[index] - theirs[index]) ** 2;
      length += theirs[index] ** 2;
    }
  }
  return Math.sqrt(apart / length);
}

export const tensor = (values: number[], shape = [values.length]) => ({ shape, data: Float32Array.from(values) });
