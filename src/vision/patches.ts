/** A frame as a pyramid of grey pictures, and the small patches by which two frames are compared. */
import type { Frame } from "./frame.js";
import type { Size } from "./size.js";

/** The side of a patch, in its level's pixels. */
const PATCH = 6;
/** Along each axis. The cost of a comparison does not grow with the frame. */
const MOST_PATCHES = 18;
/** The finest level is half the frame, which averages noise away, unless that leaves a longer side below this. */
const FINEST_SIDE = 100;
/** The coarsest level is the first whose longer side is at most this. */
const COARSEST_SIDE = 48;

export interface Level extends Size {
  /** The frame's pixels to one of the level's. */
  readonly scale: number;
  /** In the frame's own grey levels or counts. */
  readonly data: Float32Array;
}

/** Means of `factor` by `factor` pixels, over all their channels. */
function shrink({ width, height, data }: Frame | Level, channels: number, factor: number, scale: number): Level {
  const [columns, rows] = [Math.floor(width / factor), Math.floor(height / factor)];
  const means = new Float32Array(columns * rows);
  const [run, rowLength, unit] = [factor * channels, width * channels, 1 / (factor * factor * channels)];
  const below = (factor - 1) * rowLength;
  for (let row = 0, to = 0; row < rows; row++) {
    for (let column = 0, from = row * factor * rowLength; column < columns; column++) {
      let total = 0;
      for (const end = from + run; from < end; from++) total += data[from]! + data[from + below]!;
      means[to++] = (total * unit * factor) / 2;
    }
  }
  return { width: columns, height: rows, scale, data: means };
}

/** Coarsest first. */
export function pyramidOf(frame: Frame): Level[] {
  const longerSide = ({ width, height }: Size) => Math.max(width, height);
  const factor = longerSide(frame) >= 2 * FINEST_SIDE ? 2 : 1;
  const levels = [shrink(frame, frame.channels, factor, factor)];
  while (longerSide(levels[0]!) > COARSEST_SIDE) levels.unshift(shrink(levels[0]!, 1, 2, 2 * levels[0]!.scale));
  return levels;
}

export interface Patch {
  readonly left: number;
  readonly top: number;
  /** Its centre, in the frame's pixels. */
  readonly x: number;
  readonly y: number;
  /** Its mean gradient. A shift along an even slope looks just like a change of brightness. */
  readonly slopeX: number;
  readonly slopeY: number;
  /** The covariance of its gradients: how firmly it fixes a shift in each direction. */
  readonly xx: number;
  readonly xy: number;
  readonly yy: number;
}

function patchAt({ data, width, scale }: Level, left: number, top: number): Patch {
  let [sumX, sumY, xx, xy, yy] = [0, 0, 0, 0, 0];
  for (let row = top; row < top + PATCH; row++) {
    for (let at = row * width + left, end = at + PATCH; at < end; at++) {
      const across = (data[at + 1]! - data[at - 1]!) / 2;
      const down = (data[at + width]! - data[at - width]!) / 2;
      sumX += across;
      sumY += down;
      xx += across * across;
      xy += across * down;
      yy += down * down;
    }
  }
  const count = PATCH * PATCH;
  const [slopeX, slopeY] = [sumX / count, sumY / count];
  return {
    left,
    top,
    x: (left + PATCH / 2) * scale,
    y: (top + PATCH / 2) * scale,
    slopeX,
    slopeY,
    xx: xx / count - slopeX * slopeX,
    xy: xy / count - slopeX * slopeY,
    yy: yy / count - slopeY * slopeY,
  };
}

/** An even grid, row by row. It keeps off the outermost pixels, which have no gradient. */
export function patchesOf(level: Level): Patch[] {
  const startsAlong = (side: number) => {
    const count = Math.max(0, Math.min(MOST_PATCHES, Math.floor((side - 2) / PATCH)));
    return Array.from(
      { length: count },
      (_, index) => 1 + Math.floor(((index + 0.5) * (side - 2)) / count - PATCH / 2),
    );
  };
  const lefts = startsAlong(level.width);
  return startsAlong(level.height).flatMap((top) => lefts.map((left) => patchAt(level, left, top)));
}

/** Of the later pixels less the patch's own. */
export interface Mismatch {
  readonly patch: Patch;
  readonly offset: number;
  /** About the offset, so that a change of brightness does not count. */
  readonly variance: number;
  /** The covariances with the patch's gradients, which point the way to a better shift. */
  readonly alongX: number;
  readonly alongY: number;
}

/** Compares a patch of `earlier` with `later`, shifted by so many of the level's pixels. Nothing if it leaves the frame. */
export function mismatchOf(
  patch: Patch,
  earlier: Level,
  later: Level,
  right: number,
  down: number,
): Mismatch | undefined {
  const { data: own, width, height } = earlier;
  const { data } = later;
  const [columns, rows] = [Math.floor(right), Math.floor(down)];
  const [left, top] = [patch.left + columns, patch.top + rows];
  if (!(left >= 0 && top >= 0 && left + PATCH < width && top + PATCH < height)) return undefined;
  const [partX, partY, moved] = [right - columns, down - rows, rows * width + columns];
  let [total, squares, alongX, alongY] = [0, 0, 0, 0];
  for (let row = patch.top; row < patch.top + PATCH; row++) {
    let at = row * width + patch.left;
    let before = data[at + moved]! + (data[at + moved + width]! - data[at + moved]!) * partY;
    for (const end = at + PATCH; at < end; at++) {
      const after = data[at + moved + 1]! + (data[at + moved + width + 1]! - data[at + moved + 1]!) * partY;
      const difference = before + (after - before) * partX - own[at]!;
      before = after;
      total += difference;
      squares += difference * difference;
      alongX += difference * (own[at + 1]! - own[at - 1]!);
      alongY += difference * (own[at + width]! - own[at - width]!);
    }
  }
  const count = PATCH * PATCH;
  const offset = total / count;
  return {
    patch,
    offset,
    variance: squares / count - offset * offset,
    alongX: alongX / (2 * count) - patch.slopeX * offset,
    alongY: alongY / (2 * count) - patch.slopeY * offset,
  };
}
