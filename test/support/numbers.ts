import { expect } from "vitest";
import { mapValues } from "../../src/graph/ir/index.js";

/** Every value lies within `tolerance`, relative to the expected one where that is above 1. */
export function expectClose(actual, expected, tolerance: number, what = "") {
  expect(actual.length, what).toBe(expected.length);
  let worst = 0;
  for (let index = 0; index < expected.length; index++) {
    worst = Math.max(worst, Math.abs(actual[index] - expected[index]) / Math.max(1, Math.abs(expected[index])));
  }
  expect(worst, what).toBeLessThanOrEqual(tolerance);
}

const lengthOf = (values: Float32Array) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));

/** a - b, for each tensor of `b`. */
export const differences = (a, b) =>
  mapValues(b, ({ data }, name) => ({ data: data.map((value, index) => a[name].data[index] - value) }));

const wholeLength = (tensors) => Math.hypot(...Object.values(tensors).map(({ data }) => lengthOf(data)));

/** ‖a - b‖ / ‖b‖ over all the tensors together. The largest hide the rest. */
export const relativeDistance = (a, b) => wholeLength(differences(a, b)) / wholeLength(b);

/**
 * The same for each tensor. One that should be zero, such as the gradient of a bias ahead of batch norm, holds only
 * the rounding of the others. So one that both sides put within the share `negligible` of the whole counts as equal.
 */
export function relativeDistances(a, b, negligible = 0): Record<string, number> {
  const least = negligible * wholeLength(b);
  return mapValues(differences(a, b), ({ data }, name) => {
    const [ours, theirs] = [lengthOf(a[name].data), lengthOf(b[name].data)];
    return Math.max(ours, theirs) <= least ? 0 : lengthOf(data) / theirs;
  });
}

/** A failure names those that are not, NaN among them. */
export function expectAllBelow(values: Record<string, number>, limit: number) {
  expect(Object.keys(values)).not.toEqual([]);
  expect(Object.entries(values).filter(([, value]) => !(value < limit))).toEqual([]);
}

export const tensor = (values: number[], shape = [values.length]) => ({ shape, data: Float32Array.from(values) });
