/** Chooses which point of the frame a training window is centred on. */
import { clamp } from "../../base/lists.js";
import type { Random } from "../../base/random.js";
import { centreOf, type Box, type Point } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import { apply, invert, isIdentity, mappedRadii, type Matrix, type View } from "../../vision/view.js";

/** A rotated window's draw can miss its target. After this many, the window is moved onto it. */
const ATTEMPTS = 16;
const ROUNDING = 1e-9;

/** The centres that one axis of the frame allows. */
interface Span {
  readonly low: number;
  readonly high: number;
  /** How much of this axis the window covers. */
  readonly length: number;
}

/** Half the sides of the upright box around a mapped rectangle. */
function reachOf([a, b, c, d]: Matrix, [across, down]: Point): Point {
  return [Math.abs(a) * across + Math.abs(b) * down, Math.abs(c) * across + Math.abs(d) * down];
}

/** The upright box of the frame that a view reads. */
export function footprintOf({ matrix, centre: [x, y], size }: View): Box {
  const [across, down] = reachOf(invert(matrix), [size.width / 2, size.height / 2]);
  return [x - across, y - down, x + across, y + down];
}

/** The window stays inside a larger frame, and a smaller frame inside the window. */
function spansOf(frame: Size, matrix: Matrix, size: Size): Span[] {
  return reachOf(invert(matrix), [size.width / 2, size.height / 2]).map((reach, axis) => {
    const far = (axis === 0 ? frame.width : frame.height) - reach;
    // An untransformed small frame sits at the top left, as it does in detection.
    const low = isIdentity(matrix) ? reach : Math.min(reach, far);
    return { low, high: Math.max(reach, far), length: 2 * reach };
  });
}

/** Uniform from `low` to `high`. With `whole`, only where the window's edge meets a pixel's, so that nothing blurs. */
function drawBetween(low: number, high: number, span: Span, whole: boolean, random: Random): number {
  if (!whole) return random.between(low, high);
  const [first, last] = [Math.ceil(low - span.low - ROUNDING), Math.floor(high - span.low + ROUNDING)];
  return span.low + first + random.below(Math.max(1, last - first + 1));
}

/**
 * Places a window so that `target` is wholly inside, or else anywhere. Near the frame's edge a rotated window
 * cannot both hold the target and stay inside the frame; it then holds the target.
 */
export function placeWindow(frame: Size, matrix: Matrix, size: Size, target: Box | undefined, random: Random): View {
  const spans = spansOf(frame, matrix, size);
  const whole = matrix.every(Number.isInteger) && Math.abs(matrix[0]) === 1;
  const viewAt = ([x, y]: readonly number[]): View => ({ matrix, centre: [x!, y!], size });
  const drawWithin = (span: Span, low: number, high: number) => drawBetween(low, high, span, whole, random);

  if (!target) {
    // Among the windows that fit, few hold a border pixel. Drawing among all that touch the frame, and then
    // moving them inside, shows a corner as often as the middle.
    return viewAt(
      spans.map((span) =>
        clamp(drawWithin(span, span.low - span.length, span.high + span.length), span.low, span.high),
      ),
    );
  }

  const [inverse, middle, radii] = [invert(matrix), centreOf(target), mappedRadii(matrix, target)];
  // How far the target's middle may be from the window's. A target larger than the window covers it instead.
  const slack: Point = [Math.abs(size.width / 2 - radii[0]), Math.abs(size.height / 2 - radii[1])];
  const reach = reachOf(inverse, slack);
  for (let attempt = 1; ; attempt++) {
    const centre = spans.map((span, axis) => {
      const bound = (side: number) => clamp(middle[axis]! + side * reach[axis]!, span.low, span.high);
      return drawWithin(span, bound(-1), bound(1));
    });
    const [across, down] = apply(matrix, [middle[0] - centre[0]!, middle[1] - centre[1]!]);
    const held: Point = [clamp(across, -slack[0], slack[0]), clamp(down, -slack[1], slack[1])];
    if (whole || Math.hypot(held[0] - across, held[1] - down) < ROUNDING) return viewAt(centre);
    if (attempt === ATTEMPTS) return viewAt(apply(inverse, held).map((shift, axis) => middle[axis]! - shift));
  }
}
