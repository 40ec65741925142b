/**
 * Finds the small things in a frame that stand out as a target would: birds, far aircraft, lamps. They have no
 * labels, and cover so few pixels that a random window seldom shows one.
 */
import type { Box } from "../../vision/box.js";
import { whiteOf, type ScaledFrame } from "../../vision/scaling.js";

export interface Spot {
  readonly box: Box;
  /** How far its peak lies beyond a ring around it, in units of that ring's own unevenness. */
  readonly strength: number;
}

/** Pixels a side. */
const CELL = 8;
/** In cells: a spot lies inside a square ring this far from its peak. */
const RINGS = [2, 4];
/** Added to a ring's unevenness, on a scale from 0 to 1, so that noise on a flat sky is no spot. */
const LEAST_UNEVENNESS = 0.02;
const LEAST_STRENGTH = 0.5;
const MOST_SPOTS = 4;

/** Each cell's highest level, and the negative of its lowest. Channels are averaged. */
function cellPeaks(frame: ScaledFrame, columns: number, rows: number): [Float32Array, Float32Array] {
  const { data, width, channels } = frame;
  const unit = 1 / (whiteOf(frame) * channels);
  const [bright, dark] = [new Float32Array(columns * rows).fill(-1), new Float32Array(columns * rows).fill(-1)];
  for (let y = 0; y < rows * CELL; y++) {
    const firstCell = Math.floor(y / CELL) * columns;
    for (let x = 0, at = y * width * channels; x < columns * CELL; x++) {
      let level = 0;
      for (let channel = 0; channel < channels; channel++) level += data[at++]! * unit;
      const cell = firstCell + Math.floor(x / CELL);
      if (level > bright[cell]!) bright[cell] = level;
      if (-level > dark[cell]!) dark[cell] = -level;
    }
  }
  return [bright, dark];
}

/** 0 when any cell up to the ring is higher. */
function strengthAt(peaks: Float32Array, columns: number, cell: number, ring: number): number {
  let [lowest, highest] = [Infinity, -Infinity];
  for (let down = -ring; down <= ring; down++) {
    for (let across = -ring; across <= ring; across++) {
      const peak = peaks[cell + down * columns + across]!;
      if (peak > peaks[cell]!) return 0;
      if (Math.abs(down) < ring && Math.abs(across) < ring) continue;
      lowest = Math.min(lowest, peak);
      highest = Math.max(highest, peak);
    }
  }
  return (peaks[cell]! - highest) / (highest - lowest + LEAST_UNEVENNESS);
}

export const touches = (a: Box, b: Box) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

const knownSpots = new WeakMap<ScaledFrame, readonly Spot[]>();

/** The strongest few, bright or dark, that do not touch each other. */
export function findSpots(frame: ScaledFrame): readonly Spot[] {
  const known = knownSpots.get(frame);
  if (known) return known;

  const [columns, rows] = [Math.floor(frame.width / CELL), Math.floor(frame.height / CELL)];
  const found: Spot[] = [];
  for (const peaks of cellPeaks(frame, columns, rows)) {
    for (const ring of RINGS) {
      for (let row = ring; row < rows - ring; row++) {
        for (let column = ring; column < columns - ring; column++) {
          const strength = strengthAt(peaks, columns, row * columns + column, ring);
          if (strength < LEAST_STRENGTH) continue;
          const [x, y, reach] = [(column + 0.5) * CELL, (row + 0.5) * CELL, (ring - 0.5) * CELL];
          found.push({ box: [x - reach, y - reach, x + reach, y + reach], strength });
        }
      }
    }
  }

  const spots: Spot[] = [];
  for (const spot of found.sort((a, b) => b.strength - a.strength)) {
    if (spots.length === MOST_SPOTS) break;
    if (!spots.some(({ box }) => touches(box, spot.box))) spots.push(spot);
  }
  knownSpots.set(frame, spots);
  return spots;
}
