/** How far two sets of tensors lie apart. */
import { mapValues } from "../../dist/src/graph/ir/index.js";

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

const whole = (each, side) => Math.hypot(...Object.values(each).map((sides) => sides[side]));

/** ‖a - b‖ / ‖b‖ over all the tensors together. The largest hide the rest. */
export function relativeDistance(a, b) {
  const each = lengths(a, b);
  return whole(each, "apart") / whole(each, "theirs");
}

/**
 * The same for each tensor. One that should be zero, such as the gradient of a bias ahead of batch norm, holds only
 * the rounding of the others. So one that both sides put within the share `negligible` of the whole counts as equal.
 */
export function relativeDistances(a, b, negligible = 0) {
  const each = lengths(a, b);
  const least = negligible * whole(each, "theirs");
  return mapValues(each, ({ ours, theirs, apart }) => (Math.max(ours, theirs) <= least ? 0 : apart / theirs));
}
