import { expect } from "vitest";
import { mapValues } from "../../src/graph/ir/index.js";

export { relativeDistance, relativeDistances } from "../../bench/gpu/distances.js";

/** Every value lies within `tolerance`, relative to the expected one where that is above 1. */
export function expectClose(actual, expected, tolerance: number, what = "") {
  expect(actual.length, what).toBe(expected.length);
  let worst = 0;
  for (let index = 0; index < expected.length; index++) {
    worst = Math.max(worst, Math.abs(actual[index] - expected[index]) / Math.max(1, Math.abs(expected[index])));
  }
  expect(worst, what).toBeLessThanOrEqual(tolerance);
}

/** a - b, for each tensor of `b`. */
export const differences = (a, b) =>
  mapValues(b, ({ data }, name) => ({ data: data.map((value, index) => a[name].data[index] - value) }));

/** A failure names those that are not, NaN among them. */
export function expectAllBelow(values: Record<string, number>, limit: number) {
  expect(Object.keys(values)).not.toEqual([]);
  expect(Object.entries(values).filter(([, value]) => !(value < limit))).toEqual([]);
}

export const tensor = (values: number[], shape = [values.length]) => ({ shape, data: Float32Array.from(values) });
