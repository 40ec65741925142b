/** Which image each training sample shows. Samples are numbered from the start of the run. */
import { groupBy, sum } from "../../base/lists.js";
import { Random } from "../../base/random.js";
import { targetsOf, type LabelledImage } from "../../data/dataset.js";
import type { Augmentation, BalanceBins, TrainingPlan } from "../../language/plan.js";
import type { Box } from "../../vision/box.js";

export interface Sample {
  readonly image: LabelledImage;
  readonly transformed: boolean;
}

type Weighted = Extract<Augmentation, { kind: "weighted" }>;

/** Keeps a value that is on a bin's edge, but for rounding, in the bin that starts there. */
const BIN_EDGE = 1e-6;

export function samplesPerEpoch(images: readonly LabelledImage[], { augment }: Pick<TrainingPlan, "augment">): number {
  return images.length + (augment.kind === "weighted" ? Math.round(images.length * augment.ratio) : 0);
}

/** 1 / (L·n) for each box, with L the number of bins in use and n the boxes in its own. These sum to 1. */
function rarities(boxes: readonly Box[], { feature, step }: BalanceBins): number[] {
  const bins = boxes.map(([x1, y1, x2, y2]) => {
    const value = feature === "width" ? x2 - x1 : (x2 - x1) / (y2 - y1);
    return Math.floor(value / step + BIN_EDGE);
  });
  const groups = groupBy(bins, (bin) => bin);
  return bins.map((bin) => 1 / (groups.size * groups.get(bin)!.length));
}

/**
 * How many transformed copies of each image an epoch holds on average. Of N boxes, each weighs
 * N·(K+1)·(its mean rarity) − 1, and at least 0: equation 15 of the lateral fusion paper. An image takes its
 * boxes' mean weight, and one without any takes K. Clamping and averaging change the total, so it is scaled back.
 */
export function copiesPerImage(images: readonly LabelledImage[], { ratio, balance }: Weighted): number[] {
  if (balance.length === 0 || ratio === 0) return images.map(() => ratio);
  const targets = images.map((image) => image.boxes.filter(({ crowd }) => !crowd).map(({ box }) => box));
  const boxes = targets.flat();
  const features = balance.map((bins) => rarities(boxes, bins));
  const boxWeights = boxes.map((_, index) => {
    const rarity = sum(features.map((feature) => feature[index]!)) / features.length;
    return Math.max(0, boxes.length * (ratio + 1) * rarity - 1);
  });

  let taken = 0;
  const weights = targets.map(({ length }) => sum(boxWeights.slice(taken, (taken += length))) / Math.max(1, length));
  const scale = (ratio * targets.filter(({ length }) => length > 0).length) / sum(weights);
  return weights.map((weight, index) => (targets[index]!.length > 0 ? weight * scale : ratio));
}

/** `count` draws at even steps along the weights, so that each image gets its share rounded up or down. */
export function drawEvenly(weights: readonly number[], count: number, random: Random): number[] {
  const [stride, start] = [sum(weights) / count, random.next()];
  let [index, reach] = [0, weights[0]!];
  return Array.from({ length: count }, (_, draw) => {
    while (reach <= (start + draw) * stride && index < weights.length - 1) reach += weights[++index]!;
    return index;
  });
}

export function shuffle<T>(items: T[], random: Random): T[] {
  for (let last = items.length - 1; last > 0; last--) {
    const other = random.below(last + 1);
    [items[last], items[other]] = [items[other]!, items[last]!];
  }
  return items;
}

/** Returns a pure function from a sample's number to what it shows. Each epoch is shuffled afresh. */
export function sampleOrder(
  images: readonly LabelledImage[],
  augment: Augmentation,
  seed: number,
): (sample: number) => Sample {
  const length = samplesPerEpoch(images, { augment });
  const byBoxes = augment.kind === "online" ? augment.byBoxes : undefined;
  const weights =
    augment.kind === "weighted"
      ? copiesPerImage(images, augment)
      : images.map((image) => Math.max(1, targetsOf(image).length) ** (byBoxes ?? 0));
  const listEpoch = (epoch: number): Sample[] => {
    const random = new Random(seed, "order", epoch);
    const once = byBoxes ? [] : images.map((image) => ({ image, transformed: augment.kind === "online" }));
    const copies = drawEvenly(weights, length - once.length, random);
    return shuffle([...once, ...copies.map((index) => ({ image: images[index]!, transformed: true }))], random);
  };

  let listed: { epoch: number; samples: Sample[] } | undefined;
  return (sample) => {
    const epoch = Math.floor(sample / length);
    if (listed?.epoch !== epoch) listed = { epoch, samples: listEpoch(epoch) };
    return listed.samples[sample % length]!;
  };
}
