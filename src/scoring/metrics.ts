/** The figures that `eval` reports. docs/evaluation.md defines them. */
import { groupBy, mean, share, sumOf } from "../base/lists.js";
import type { Split } from "../data/dataset.js";
import type { Detection } from "../vision/model.js";
import { passes } from "../vision/search.js";
import { averagePrecision, IOU_LEVELS, MAX_DETECTIONS } from "./coco-ap.js";
import {
  isFalseAlarm,
  isMiss,
  verdictsOf,
  type Guess,
  type Located,
  type Reporting,
  type Verdicts,
} from "./verdicts.js";
import type { VideoMetrics } from "./watch.js";

/** Shares run from 0 to 1, and are null where there is nothing to divide by. */
export interface Metrics {
  readonly ap: number | null;
  readonly ap50: number | null;
  readonly ap70: number | null;
  readonly ap75: number | null;
  /** This and the next three are at each class's threshold and IoU 0.5. */
  readonly precision: number | null;
  readonly recall: number | null;
  readonly misses: number;
  readonly falseAlarms: number;
  /** The lowest of the classes'. */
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
  readonly threshold: number;
}

export interface Scoring {
  readonly split: Split;
  readonly verdicts: Verdicts;
  readonly metrics: Metrics;
  /** Of its clips, when it has any. */
  readonly watch?: VideoMetrics;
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

/** The figures of each part that has a target or a false alarm. A hit counts in its target's part, any other in its own. */
export function breakDown<Name>({ targets, guesses }: Verdicts, partOf: (item: Located) => Name) {
  const [sought, alarms] = [groupBy(targets, partOf), groupBy(guesses.filter(isFalseAlarm), partOf)];
  // What ranks below the last hit changes no AP, and that is most of the boxes.
  const leading = guesses.slice(0, guesses.findLastIndex(({ bestIou }) => bestIou >= IOU_LEVELS[0]!) + 1);
  const levels = IOU_LEVELS.map((_, level) => {
    const ranked = leading.filter(({ countsForAp, outcomes }) => countsForAp && outcomes[level] !== "ignored");
    const foundBy = ({ outcomes }: Guess) => (typeof outcomes[level] === "object" ? outcomes[level] : undefined);
    const parts = groupBy(ranked, (guess) => partOf(foundBy(guess) ?? guess));
    const apOf = (name: Name, label: number, count: number) => {
      const own = (parts.get(name) ?? []).filter((guess) => guess.label === label);
      return averagePrecision(own.map(foundBy).map(Boolean), count);
    };
    const classesIn = (name: Name) => [...groupBy(sought.get(name)!, ({ label }) => label)];
    const meanIn = (name: Name) => mean(classesIn(name).map(([label, own]) => apOf(name, label, own.length)))!;
    return new Map([...sought.keys()].map((name) => [name, meanIn(name)]));
  });
  return [...new Set([...sought.keys(), ...alarms.keys()])].map((name) => {
    const [own, aps] = [sought.get(name) ?? [], levels.flatMap((level) => level.get(name) ?? [])];
    const errors = { misses: own.filter(isMiss).length, falseAlarms: alarms.get(name)?.length ?? 0 };
    return { name, targets: own.length, aps, ap50: aps[0] ?? null, ap: mean(aps), ...errors };
  });
}

/** `detections` has one list, in any order, for each of the split's images. */
export function scoringOf(split: Split, detections: readonly (readonly Detection[])[], reporting: Reporting): Scoring {
  const { threshold, thresholds } = reporting;
  if (detections.length !== split.images.length) {
    throw new Error(`${detections.length} lists of detections for ${split.images.length} images`);
  }
  const ranked = detections.map((found) => worthScoring(found, threshold));
  const verdicts = verdictsOf(split.images, ranked, reporting);
  const rows = breakDown(verdicts, ({ label }) => label).sort((a, b) => a.name - b.name);
  const total = (field: "targets" | "misses" | "falseAlarms") => sumOf(rows, (row) => row[field]);
  const apAt = (iou: number) => {
    const level = IOU_LEVELS.findIndex((value) => Math.abs(value - iou) < 1e-9);
    return mean(rows.flatMap(({ aps }) => aps[level] ?? []));
  };
  const [boxes, misses, falseAlarms] = [total("targets"), total("misses"), total("falseAlarms")];
  const hits = boxes - misses;
  const metrics = {
    ap: mean(rows.flatMap(({ aps }) => aps)),
    ap50: apAt(0.5),
    ap70: apAt(0.7),
    ap75: apAt(0.75),
    precision: share(hits, hits + falseAlarms),
    recall: share(hits, boxes),
    misses,
    falseAlarms,
    threshold,
    images: split.images.length,
    boxes,
    classes: split.classes.map((name, label) => {
      const row = rows.find((each) => each.name === label);
      return { name, boxes: row?.targets ?? 0, ap50: row?.ap50 ?? null, threshold: thresholds?.[label] ?? threshold };
    }),
  };
  return { split, verdicts, metrics };
}
