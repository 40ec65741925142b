/** AP within parts of a split: by target size, class or place. */
import { groupBy, mean } from "../base/lists.js";
import { averagePrecision, IOU_LEVELS, type Outcome } from "../scoring/coco-ap.js";
import { isFalseAlarm, isMiss, type Located, type Verdicts } from "../scoring/verdicts.js";
import { areaOf } from "../vision/box.js";
import type { Row } from "./findings.js";

/** In pixels, of the square root of a box's area. COCO calls all below 32 small, and that is nearly every drone. */
const SIZE_EDGES = [4, 8, 12, 16, 24, 32, 64];

export const SIZE_BINS = [
  `under ${SIZE_EDGES[0]} px`,
  ...SIZE_EDGES.slice(1).map((edge, index) => `${SIZE_EDGES[index]} to ${edge} px`),
  `${SIZE_EDGES.at(-1)} px and more`,
];

export function sizeBinOf({ box }: Located): string {
  const area = areaOf(box);
  return SIZE_BINS[SIZE_EDGES.findLastIndex((edge) => area >= edge * edge) + 1]!;
}

/** The targets of one class in one part, and for each IoU level the outcomes that count there, best first. */
interface Tally {
  readonly targets: number;
  readonly levels: Outcome[][];
}

function talliesOf(targets: readonly Located[]): Map<number, Tally> {
  const classes = [...groupBy(targets, ({ label }) => label)];
  return new Map(classes.map(([label, own]) => [label, { targets: own.length, levels: IOU_LEVELS.map(() => []) }]));
}

/** A row for each part with a target or a false alarm. A hit counts in its target's part, a false alarm in its own. */
export function breakDown({ targets, guesses }: Verdicts, partOf: (item: Located) => string): Row[] {
  const sought = groupBy(targets, partOf);
  const tallies = new Map([...sought].map(([name, own]) => [name, talliesOf(own)]));
  const tallyOf = (item: Located) => tallies.get(partOf(item))?.get(item.label);
  for (const guess of guesses.filter(({ countsForAp }) => countsForAp)) {
    const own = tallyOf(guess);
    guess.outcomes.forEach((outcome, level) => {
      const found = guess.found[level];
      (found ? tallyOf(found) : own)?.levels[level]!.push(outcome);
    });
  }

  const falseAlarms = groupBy(guesses.filter(isFalseAlarm), partOf);
  return [...new Set([...sought.keys(), ...falseAlarms.keys()])].map((name) => {
    const [own, classes] = [sought.get(name) ?? [], [...(tallies.get(name)?.values() ?? [])]];
    const aps = classes.map(({ targets, levels }) => levels.map((ranked) => averagePrecision(ranked, targets)));
    const errors = { misses: own.filter(isMiss).length, falseAlarms: falseAlarms.get(name)?.length ?? 0 };
    return { name, targets: own.length, ap50: mean(aps.map(([at50]) => at50!)), ap: mean(aps.flat()), ...errors };
  });
}
