/** Which class each target was taken for, at the model's thresholds and IoU 0.5. */
import { groupBy } from "../base/lists.js";
import { iouOf } from "../vision/box.js";
import { isFalseAlarm, isMiss, type Guess, type Target, type Verdicts } from "./verdicts.js";

const SAME_OBJECT = 0.5;

/** A class's number, or null for the background: a miss has no `found`, and a false alarm no `truth`. */
export interface Confusion {
  readonly truth: number | null;
  readonly found: number | null;
  readonly count: number;
}

/** Each false alarm, best first, takes the missed target of another class that it overlaps most. */
function mistakenFor({ targets, guesses }: Verdicts): Map<Guess, Target> {
  const missed = groupBy(targets.filter(isMiss), ({ image }) => image);
  const [pairs, taken] = [new Map<Guess, Target>(), new Set<Target>()];
  for (const guess of guesses.filter(isFalseAlarm)) {
    const overlap = ({ box }: Target) => iouOf(box, guess.box);
    const [target] = (missed.get(guess.image) ?? [])
      .filter((each) => each.label !== guess.label && !taken.has(each) && overlap(each) >= SAME_OBJECT)
      .sort((a, b) => overlap(b) - overlap(a));
    if (!target) continue;
    pairs.set(guess, target);
    taken.add(target);
  }
  return pairs;
}

/** The cells that are not 0. A class's row sums to its targets, and its column to its hits and false alarms. */
export function confusionOf(verdicts: Verdicts): Confusion[] {
  const mistaken = mistakenFor(verdicts);
  const explained = new Set(mistaken.values());
  const pairs = [
    ...verdicts.targets
      .filter((target) => !explained.has(target))
      .map((target) => ({ truth: target.label, found: isMiss(target) ? null : target.label })),
    ...verdicts.guesses
      .filter(isFalseAlarm)
      .map((guess) => ({ truth: mistaken.get(guess)?.label ?? null, found: guess.label })),
  ];
  const cells = groupBy(pairs, ({ truth, found }) => `${truth} ${found}`);
  return [...cells.values()].map((own) => ({ ...own[0]!, count: own.length }));
}
