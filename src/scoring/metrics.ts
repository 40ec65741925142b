/** The figures that `eval` reports. docs/evaluation.md defines them. */
import { mean, share, sum } from "../base/lists.js";
import type { LabelledImage, Split } from "../data/dataset.js";
import type { Detection } from "../vision/model.js";
import { passes } from "../vision/search.js";
import { averagePrecision, IOU_LEVELS, judge, MAX_DETECTIONS } from "./coco-ap.js";

/** Shares run from 0 to 1, and are null where there is nothing to divide by. */
export interface Metrics {
  readonly ap: number | null;
  readonly ap50: number | null;
  readonly ap70: number | null;
  readonly ap75: number | null;
  /** This and the next three are at `threshold` and IoU 0.5. */
  readonly precision: number | null;
  readonly recall: number | null;
  readonly misses: number;
  readonly falseAlarms: number;
  readonly threshold: number;
  readonly images: number;
  /** True boxes, crowds apart. */
  readonly boxes: number;
  readonly classes: readonly ClassMetrics[];
}

export interface ClassMetrics {
  readonly name: string;
  readonly boxes: number;
  readonly ap50: number | null;
}

interface Searched {
  readonly image: LabelledImage;
  readonly detections: readonly Detection[];
}

/** Best first, without those that no figure depends on. */
export function worthScoring(detections: readonly Detection[], threshold: number): Detection[] {
  const seen = new Map<number, number>();
  return detections
    .toSorted((a, b) => b.score - a.score)
    .filter((detection) => {
      const rank = seen.get(detection.label) ?? 0;
      seen.set(detection.label, rank + 1);
      return rank < MAX_DETECTIONS || passes(detection, threshold);
    });
}

/** Equal scores rank in the order of their images' ids. */
function inIdOrder(searched: readonly Searched[]): Searched[] {
  const numeric = searched.every(({ image }) => typeof image.id === "number");
  const key = ({ image }: Searched) => (numeric ? image.id : String(image.id));
  return searched.toSorted((a, b) => Number(key(a) > key(b)) - Number(key(a) < key(b)));
}

function scoreClass(searched: readonly Searched[], label: number, threshold: number) {
  const own = <T extends { label: number }>(items: readonly T[]) => items.filter((item) => item.label === label);
  const boxes = sum(searched.map(({ image }) => own(image.boxes).filter(({ crowd }) => !crowd).length));
  const judged = searched.map(({ image, detections }) => judge(own(detections), own(image.boxes)));
  const ranked = judged.flatMap((list) => list.slice(0, MAX_DETECTIONS)).sort((a, b) => b.score - a.score);
  const atLevel = (level: number) => ranked.map(({ outcomes }) => outcomes[level]!);
  const reported = judged.flat().filter((detection) => passes(detection, threshold));
  return {
    boxes,
    /** One for each IoU level, or none for a class with nothing to find. */
    aps: boxes === 0 ? [] : IOU_LEVELS.map((_, level) => averagePrecision(atLevel(level), boxes)),
    hits: reported.filter(({ outcomes }) => outcomes[0] === "hit").length,
    falseAlarms: reported.filter(({ outcomes }) => outcomes[0] === "false alarm").length,
  };
}

/** `detections` has one list, in any order, for each of the split's images. */
export function scoreDetections(
  split: Split,
  detections: readonly (readonly Detection[])[],
  threshold: number,
): Metrics {
  if (detections.length !== split.images.length) {
    throw new Error(`${detections.length} lists of detections for ${split.images.length} images`);
  }
  const searched = inIdOrder(
    split.images.map((image, index) => ({ image, detections: worthScoring(detections[index]!, threshold) })),
  );
  const classes = split.classes.map((name, label) => ({ name, ...scoreClass(searched, label, threshold) }));
  const total = (field: "boxes" | "hits" | "falseAlarms") => sum(classes.map((scored) => scored[field]));
  const apAt = (iou: number) => {
    const level = IOU_LEVELS.findIndex((value) => Math.abs(value - iou) < 1e-9);
    return mean(classes.flatMap(({ aps }) => aps[level] ?? []));
  };
  const [boxes, hits, falseAlarms] = [total("boxes"), total("hits"), total("falseAlarms")];
  return {
    ap: mean(classes.flatMap(({ aps }) => aps)),
    ap50: apAt(0.5),
    ap70: apAt(0.7),
    ap75: apAt(0.75),
    precision: share(hits, hits + falseAlarms),
    recall: share(hits, boxes),
    misses: boxes - hits,
    falseAlarms,
    threshold,
    images: split.images.length,
    boxes,
    classes: classes.map(({ name, boxes, aps }) => ({ name, boxes, ap50: aps[0] ?? null })),
  };
}
