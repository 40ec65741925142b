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

/** a - b, for each tensor of `b`. */
export const differences = (a, b) =>
  mapValues(b, ({ data }, name) => ({ data: data.map((value, index) => a[name].data[index] - value) }));

/** ‖a‖, ‖b‖ and ‖a - b‖ for each tensor of `b`, in one plain loop, as a backbone has millions of values. */
function lengths(a, b) {
  return mapValues(b, ({ data: theirs }, name) => {
    const ours = a[name].data;
    const sums = { ours: 0, theirs: 0, apart: 0 };
    for (let index = 0; index < theirs.length; index++) {
      sums.ours += ours[index] ** 2;
      sums.theirs += theirs[index] ** 2;
      sums.apart += (ours[index] - theirs[index]) ** 2;
    }
    return mapValues(sums, Math.sqrt);
  });
}

const whole = (each, side: string) => Math.hypot(...Object.values(each).map((sides) => sides[side]));

/** ‖a - b‖ / ‖b‖ over all the tensors together. The largest hide the rest. */
export function relativeDistance(a, b) {
  const each = lengths(a, b);
  return whole(each, "apart") / whole(each, "theirs");
}

/**
 * The same for each tensor. One that should be zero, such as the gradient of a bias ahead of batch norm, holds only
 * the rounding of the others. So one that both sides put within the share `negligible` of the whole counts as equal.
 */
export function relativeDistances(a, b, negligible = 0): Record<string, number> {
  const each = lengths(a, b);
  const least = negligible * whole(each, "theirs");
  return mapValues(each, ({ ours, theirs, apart }) => (Math.max(ours, theirs) <= least ? 0 : apart / theirs));
}

/** A failure names those that are not, NaN among them. */
export function expectAllBelow(values: Record<string, number>, limit: number) {
  expect(Object.keys(values)).not.toEqual([]);
  expect(Object.entries(values).filter(([, value]) => !(value < limit))).toEqual([]);
}

export const tensor = (values: number[], shape = [values.length]) => ({ shape, data: Float32Array.from(values) });
