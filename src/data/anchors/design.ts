/** Anchors for a set of boxes, and how well each number of them fits. */
import { UsageError, UserError } from "../../base/errors.js";
import { formatTable } from "../../base/table.js";
import { formatSize, type Size } from "../../vision/size.js";
import { bestIou, clusterSizes, inWholePixels, type DistanceName, type WeightedSize } from "./cluster.js";

/** The lateral fusion paper's choice. */
const DEFAULT_COUNT = 5;
const MOST_ANCHORS = 30;
/** The elbow depends on where the curve ends, so it is always sought up to here. */
const ELBOW_RANGE = 10;
/** The search takes no more sizes than this, so that its time does not grow with the data. */
const MOST_SEARCHED = 1500;
/** On a log scale: sides within 1% of each other. */
const FINEST_CELL = 0.01;

export interface AnchorOptions {
  /** How many anchors. */
  readonly k?: number;
  readonly distance?: DistanceName;
  /** `count` weighs every box alike; `size`, every distinct size in whole pixels. */
  readonly by?: "count" | "size";
  readonly seed?: number;
}

export interface AnchorFit {
  readonly k: number;
  /** Width and height, smallest first. */
  readonly anchors: readonly (readonly [number, number])[];
  /** Of every box with its best anchor, whatever the clustering weighed. */
  readonly meanIou: number;
}

export interface AnchorDesign extends AnchorFit {
  /** To paste into a spec. */
  readonly line: string;
  readonly curve: readonly AnchorFit[];
  readonly elbow: number;
  readonly boxes: number;
  readonly distinctSizes: number;
}

/** The weighted mean of each group of sizes with one key, in an order that does not depend on the file's. */
function merged(sizes: readonly WeightedSize[], keyOf: (size: Size) => string): WeightedSize[] {
  const groups = new Map<string, { width: number; height: number; weight: number }>();
  for (const size of sizes) {
    const key = keyOf(size);
    const group = groups.get(key) ?? { width: 0, height: 0, weight: 0 };
    group.weight += size.weight;
    group.width += (size.weight / group.weight) * (size.width - group.width);
    group.height += (size.weight / group.weight) * (size.height - group.height);
    groups.set(key, group);
  }
  return [...groups.values()].sort((a, b) => a.width - b.width || a.height - b.height);
}

function thinned(sizes: WeightedSize[]): WeightedSize[] {
  let kept = sizes;
  for (let cell = FINEST_CELL; kept.length > MOST_SEARCHED; cell *= 1.25) {
    const cellOf = (side: number) => Math.round(Math.log(side) / cell);
    kept = merged(sizes, ({ width, height }) => `${cellOf(width)} ${cellOf(height)}`);
  }
  return kept;
}

/** The count, from 1, whose mean IoU is furthest above the straight line between the curve's ends. */
export function elbowOf(meanIous: readonly number[]): number {
  if (meanIous.length < 3) return meanIous.length;
  const slope = (meanIous.at(-1)! - meanIous[0]!) / (meanIous.length - 1);
  const heights = meanIous.map((iou, index) => iou - slope * index);
  return heights.indexOf(Math.max(...heights)) + 1;
}

/** `boxes` is not empty. */
export function designAnchors(boxes: readonly Size[], options: AnchorOptions = {}): AnchorDesign {
  const { distance = "complement", by = "count", seed = 0 } = options;
  const counted = merged(
    boxes.map(({ width, height }) => ({ width, height, weight: 1 })),
    formatSize,
  );
  const distinct = merged(counted, (size) => formatSize(inWholePixels(size))).map((size) => ({
    ...inWholePixels(size),
    weight: 1,
  }));

  const { k = Math.min(DEFAULT_COUNT, distinct.length) } = options;
  if (!(Number.isInteger(k) && k >= 1 && k <= MOST_ANCHORS))
    throw new UsageError(`the number of anchors must be from 1 to ${MOST_ANCHORS}`);
  if (k > distinct.length) {
    throw new UserError(
      `${k} anchors need as many distinct sizes, and these boxes have ${distinct.length}`,
      `ask for -k ${distinct.length} or fewer`,
    );
  }

  const most = Math.min(Math.max(k, ELBOW_RANGE), distinct.length);
  const solutions = clusterSizes(thinned(by === "count" ? counted : distinct), most, distance, seed);
  const curve = solutions.map((anchors) => ({
    k: anchors.length,
    anchors: anchors.map(({ width, height }) => [width, height] as const),
    meanIou: counted.reduce((sum, size) => sum + size.weight * bestIou(size, anchors), 0) / boxes.length,
  }));
  return {
    ...curve[k - 1]!,
    line: `boxes = [${solutions[k - 1]!.map(formatSize).join(", ")}]`,
    curve,
    elbow: elbowOf(curve.slice(0, ELBOW_RANGE).map(({ meanIou }) => meanIou)),
    boxes: boxes.length,
    distinctSizes: distinct.length,
  };
}

export function formatDesign({ k, meanIou, line, curve, elbow, boxes, distinctSizes }: AnchorDesign): string {
  const rows = curve.map((fit) => [fit.k, fit.meanIou.toFixed(3), fit.k === elbow ? "elbow" : ""]);
  return [
    `boxes: ${boxes}; distinct sizes: ${distinctSizes}`,
    "",
    ...formatTable([["K", "mean IoU", ""], ...rows], [2]),
    "",
    `For K = ${k}, with a mean IoU of ${meanIou.toFixed(3)}, give these to anchor_grid:`,
    line,
  ].join("\n");
}
