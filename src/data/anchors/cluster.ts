/** K-means over box sizes. Two sizes are compared as boxes that share a centre. */
import { atWeight, sumOf } from "../../base/lists.js";
import { Random } from "../../base/random.js";
import type { Size } from "../../vision/size.js";

export interface WeightedSize extends Size {
  readonly weight: number;
}

/** Both put a box with the same anchor. They differ in where anchors go: `inverse` minds a poor fit more. */
export const DISTANCES = {
  /** Equation 3 of the GC-Faster-RCNN paper. */
  complement: (iou: number) => 1 - iou,
  /** Equation 19 of the lateral fusion paper. */
  inverse: (iou: number) => 1 / iou,
};
export type DistanceName = keyof typeof DISTANCES;

const RESTARTS = 12;
const KMEANS_ROUNDS = 20;
/** How many of the best restarts are refined. */
const REFINED = 3;
/** A refining move changes a side by this share of it, and by at least a pixel. */
const MOVE_SHARES = [0.2, 0.05, 0.015];
const DIRECTIONS = [-1, 0, 1]
  .flatMap((across) => [-1, 0, 1].map((down) => ({ across, down })))
  .filter(({ across, down }) => across !== 0 || down !== 0);
/** A move must save this share of the total. Smaller gains take long, and do not show in a mean IoU. */
const LEAST_GAIN = 1e-4;

/** Of two boxes with one centre. Making boxes for `iouOf` would slow the search fourfold. */
export function sizeIou(a: Size, b: Size): number {
  const shared = Math.min(a.width, b.width) * Math.min(a.height, b.height);
  return shared / (a.width * a.height + b.width * b.height - shared);
}

export function bestIou(size: Size, anchors: readonly Size[]): number {
  return anchors.reduce((best, anchor) => Math.max(best, sizeIou(size, anchor)), 0);
}

/** The language has no literal for a fraction of a pixel. */
export function inWholePixels({ width, height }: Size): Size {
  return { width: Math.max(1, Math.round(width)), height: Math.max(1, Math.round(height)) };
}

const isSame = (a: Size, b: Size) => a.width === b.width && a.height === b.height;

function medianSize(members: readonly WeightedSize[]): Size {
  const median = (side: keyof Size) =>
    atWeight(
      members.toSorted((a, b) => a[side] - b[side]),
      0.5,
    )![side];
  return inWholePixels({ width: median("width"), height: median("height") });
}

class Clustering {
  constructor(
    private readonly sizes: readonly WeightedSize[],
    private readonly distance: (iou: number) => number,
  ) {}

  /** `fewer` is the result for one anchor less. It is among the starts, so that one more never fits worse. */
  best(fewer: readonly Size[], random: Random): Size[] {
    const count = fewer.length + 1;
    const restarts = Array.from({ length: RESTARTS }, () => this.kMeans(this.spreadOut([], count, random)));
    const starts = [this.spreadOut(fewer, count, random), ...this.ranked(restarts).slice(0, REFINED)];
    return this.ranked(starts.map((anchors) => this.refine(anchors)))[0]!;
  }

  private ranked(solutions: readonly Size[][]): Size[][] {
    const costOf = (anchors: Size[]) =>
      sumOf(this.sizes, (size) => size.weight * this.distance(bestIou(size, anchors)));
    return solutions
      .map((anchors) => ({ anchors, cost: costOf(anchors) }))
      .sort((a, b) => a.cost - b.cost)
      .map(({ anchors }) => anchors);
  }

  /** Adds anchors as k-means++ does: the worse a size is fitted so far, the likelier it is drawn. */
  private spreadOut(first: readonly Size[], count: number, random: Random): Size[] {
    const anchors = [...first];
    while (anchors.length < count) {
      const chances = this.sizes.map(({ width, height, weight }) => {
        const size = inWholePixels({ width, height });
        return { size, weight: weight * (1 - bestIou(size, anchors)) };
      });
      anchors.push(atWeight(chances, random.next())!.size);
    }
    return anchors;
  }

  private kMeans(start: Size[]): Size[] {
    let anchors = start;
    for (let round = 0; round < KMEANS_ROUNDS; round++) {
      const clusters = anchors.map((): WeightedSize[] => []);
      for (const size of this.sizes) {
        const ious = anchors.map((anchor) => sizeIou(size, anchor));
        clusters[ious.indexOf(Math.max(...ious))]!.push(size);
      }
      const moved = clusters.map((members, index) => (members.length > 0 ? medianSize(members) : anchors[index]!));
      if (moved.every((anchor, index) => isSame(anchor, anchors[index]!))) break;
      anchors = moved;
    }
    return anchors;
  }

  /** A median minimises neither distance, so each anchor then moves for as long as that lowers the total. */
  private refine(start: readonly Size[]): Size[] {
    const anchors = [...start];
    for (let index = 0, settled = 0; settled < anchors.length; index = (index + 1) % anchors.length) {
      const moved = this.descend(anchors[index]!, anchors.toSpliced(index, 1));
      settled = isSame(moved, anchors[index]!) ? settled + 1 : 1;
      anchors[index] = moved;
    }
    return anchors;
  }

  private descend(start: Size, others: readonly Size[]): Size {
    const fitted = this.sizes.map((size) => bestIou(size, others));
    const costWith = (anchor: Size) =>
      sumOf(this.sizes, (size, index) => size.weight * this.distance(Math.max(fitted[index]!, sizeIou(size, anchor))));
    let best = { anchor: start, cost: costWith(start) };
    for (const share of MOVE_SHARES) {
      const stepped = (side: number, direction: number) => side + direction * Math.max(1, share * side);
      for (let from: Size | undefined; from !== best.anchor;) {
        from = best.anchor;
        for (const { across, down } of DIRECTIONS) {
          const anchor = inWholePixels({ width: stepped(from.width, across), height: stepped(from.height, down) });
          const cost = costWith(anchor);
          if (cost < best.cost * (1 - LEAST_GAIN)) best = { anchor, cost };
        }
      }
    }
    return best.anchor;
  }
}

/** The best anchors found for each count from 1 to `most`, smallest first. */
export function clusterSizes(
  sizes: readonly WeightedSize[],
  most: number,
  distance: DistanceName,
  seed: number,
): Size[][] {
  const clustering = new Clustering(sizes, DISTANCES[distance]);
  const solutions: Size[][] = [];
  for (let count = 1; count <= most; count++) {
    const anchors = clustering.best(solutions.at(-1) ?? [], new Random(seed, "anchors", count));
    solutions.push(anchors.sort((a, b) => a.width * a.height - b.width * b.height || a.width - b.width));
  }
  return solutions;
}
