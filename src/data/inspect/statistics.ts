/** The sizes and shapes of a data set's targets, in each image's own pixels. Crowds do not count. */
import { mean } from "../../base/lists.js";
import { clipBox, sizeOf } from "../../vision/box.js";
import type { Size } from "../../vision/size.js";
import { targetsOf, type LabelledImage } from "../dataset.js";

/** A histogram has at most about this many bins, which fits a terminal. */
const BINS = 14;
/** Keeps a value that is on a bin's edge, but for rounding, in the bin that starts there. */
const BIN_EDGE = 1e-4;
/** COCO calls a box small below 32×32. */
const SMALL_AREA = 32 * 32;

export interface Summary {
  readonly min: number;
  readonly p5: number;
  readonly median: number;
  readonly mean: number;
  readonly p95: number;
  readonly max: number;
}

/** Bin i runs from `start + i·step` up to the next. The last also holds whatever is larger. */
export interface Bins {
  readonly start: number;
  readonly step: number;
  readonly length: number;
}

export interface Histogram extends Bins {
  readonly counts: readonly number[];
}

export interface BoxStatistics {
  readonly boxes: number;
  readonly width: Summary;
  readonly height: Summary;
  /** The long side over the short one, so never below 1. */
  readonly aspect: Summary;
  /** Among the images that have a target. */
  readonly perImage: Summary;
  /** By area. */
  readonly smallest: Size;
  readonly largest: Size;
  readonly smallShare: number;
  readonly longSides: Histogram;
  readonly aspects: Histogram;
  /** `counts` has a row for each bin of heights. */
  readonly heatMap: { readonly widths: Bins; readonly heights: Bins; readonly counts: readonly (readonly number[])[] };
}

/** Linear between neighbours, as NumPy's default is. */
function quantile(sorted: Float64Array, share: number): number {
  const at = share * (sorted.length - 1);
  const [below, above] = [sorted[Math.floor(at)]!, sorted[Math.ceil(at)]!];
  return below + (above - below) * (at % 1);
}

function summarise(values: readonly number[]): Summary {
  const sorted = Float64Array.from(values).sort();
  const at = (share: number) => quantile(sorted, share);
  return { min: at(0), p5: at(0.05), median: at(0.5), mean: mean(values)!, p95: at(0.95), max: at(1) };
}

/** Round steps from `finest` up, over all but the largest hundredth, so that one huge box does not flatten the rest. */
function binsFor(values: readonly number[], finest: number): Bins {
  const sorted = Float64Array.from(values).sort();
  const [low, high] = [sorted[0]!, sorted[Math.ceil(0.99 * (sorted.length - 1))]!];
  const least = Math.max(finest, (high - low) / BINS);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= least)!;
  const [first, last] = [low, high].map((value) => Math.floor(value / step + BIN_EDGE)) as [number, number];
  return { start: first * step, step, length: last - first + 1 };
}

function binOf({ start, step, length }: Bins, value: number): number {
  return Math.max(0, Math.min(length - 1, Math.floor((value - start) / step + BIN_EDGE)));
}

function countInto(bins: Bins, values: readonly number[]): number[] {
  const counts = new Array<number>(bins.length).fill(0);
  for (const value of values) counts[binOf(bins, value)]!++;
  return counts;
}

function histogram(values: readonly number[], finest: number): Histogram {
  const bins = binsFor(values, finest);
  return { ...bins, counts: countInto(bins, values) };
}

/** `undefined` when there are no targets. */
export function boxStatistics(images: readonly LabelledImage[]): BoxStatistics | undefined {
  const targets = images.map((image) => targetsOf(image).map(({ box }) => clipBox(box, image)));
  const sizes = targets.flat().map(sizeOf);
  if (sizes.length === 0) return undefined;

  const areaOf = ({ width, height }: Size) => width * height;
  const [widths, heights] = [sizes.map(({ width }) => width), sizes.map(({ height }) => height)];
  const longSides = sizes.map(({ width, height }) => Math.max(width, height));
  const aspects = sizes.map(({ width, height }) => Math.max(width / height, height / width));
  const [across, down] = [binsFor(widths, 1), binsFor(heights, 1)];
  const rows = Array.from({ length: down.length }, (_, row) =>
    widths.filter((_, box) => binOf(down, heights[box]!) === row),
  );
  return {
    boxes: sizes.length,
    width: summarise(widths),
    height: summarise(heights),
    aspect: summarise(aspects),
    perImage: summarise(targets.map(({ length }) => length).filter(Boolean)),
    smallest: sizes.reduce((a, b) => (areaOf(b) < areaOf(a) ? b : a)),
    largest: sizes.reduce((a, b) => (areaOf(b) > areaOf(a) ? b : a)),
    smallShare: sizes.filter((size) => areaOf(size) < SMALL_AREA).length / sizes.length,
    longSides: histogram(longSides, 1),
    aspects: histogram(aspects, 0.1),
    heatMap: { widths: across, heights: down, counts: rows.map((row) => countInto(across, row)) },
  };
}
