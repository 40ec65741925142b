/** Says which of a split's boxes a spec can learn, by matching them in windows drawn as training draws them. */
import { UserError } from "../../base/errors.js";
import { Random } from "../../base/random.js";
import type { LabelledImage, Split } from "../../data/dataset.js";
import type { CompiledDetector, Matcher } from "../../language/elaborate/detector.js";
import { areaOf, type Box } from "../../vision/box.js";
import { verdictOf } from "./format.js";
import { positivesOf, type Claim } from "./positives.js";
import { quantile, type Cause, type Learnability, type MatcherReport, type UnlearnableBox } from "./report.js";
import { suggest } from "./suggest.js";
import { isTooSmall, targetsOf, windowsOver, zoomOf, type Target, type Window, type Zoom } from "./windows.js";

/** Views of boxes in all. This many put a share within about half a point. */
const VIEWS = 40_000;
const [FEWEST_VIEWS_A_BOX, MOST_VIEWS_A_BOX] = [3, 1000];
/** About how many views the suggested changes are tried on. */
const TRIAL_VIEWS = 4000;

/** Sums, over boxes, the share of each one's views that ended in some way. */
class Tally {
  private readonly counts = new Map<Target, number>();
  total = 0;

  add(target: Target): void {
    this.counts.set(target, (this.counts.get(target) ?? 0) + 1);
  }

  /** Once the target has all its views. Returns its own share. */
  settle(target: Target): number {
    const share = (this.counts.get(target) ?? 0) / target.views;
    this.counts.delete(target);
    this.total += share;
    return share;
  }
}

class MatcherTally {
  private readonly threshold = new Tally();
  private readonly fallback = new Tally();
  private readonly unmatched = new Tally();
  private readonly levels: Tally[];

  constructor(readonly matcher: Matcher) {
    this.levels = matcher.levels.map(() => new Tally());
  }

  add(target: Target, positives: readonly Claim[]): void {
    if (positives.length === 0) return this.unmatched.add(target);
    (positives.some(({ enough }) => enough) ? this.threshold : this.fallback).add(target);
    this.levels.forEach((tally, index) => positives.some(({ level }) => level === index) && tally.add(target));
  }

  settle(target: Target): void {
    for (const tally of [this.threshold, this.fallback, this.unmatched, ...this.levels]) tally.settle(target);
  }

  report(boxes: number): MatcherReport {
    const shareOf = ({ total }: Tally) => total / Math.max(1, boxes);
    return {
      rule: this.matcher.rule,
      thresholdShare: shareOf(this.threshold),
      fallbackShare: shareOf(this.fallback),
      unmatchedShare: shareOf(this.unmatched),
      levels: this.matcher.levels.map(({ stride }, index) => ({ stride, share: shareOf(this.levels[index]!) })),
    };
  }
}

function sidesOf(boxes: readonly Box[], zoom: Zoom): Learnability["sides"] {
  if (boxes.length === 0) return undefined;
  const sides = Float64Array.from(boxes, (box) => Math.sqrt(areaOf(box))).sort();
  const at = (factor: number) => {
    const side = (share: number) => factor * quantile(sides, share);
    return { smallest: side(0), fifthPercentile: side(0.05), median: side(0.5), largest: side(1) };
  };
  return { labelled: at(1), smallestZoom: at(zoom.low), largestZoom: at(zoom.high) };
}

/** Needs no engine and opens no image. The same spec and labels always give the same figures. */
export function assessLearnability(detector: CompiledDetector, split: Split): Learnability {
  const { name, plan } = detector;
  if (!plan) throw new UserError(`${name} has no \`train\` section, so it learns nothing from data`);
  const matchers = detector.matchers();
  const zoom = zoomOf(plan.augment);
  const targetsByImage = split.images.map(targetsOf);
  const labelled = targetsByImage.flat().map(({ box }) => box);
  const boxes = labelled.length;
  const wanted = Math.min(MOST_VIEWS_A_BOX, Math.max(FEWEST_VIEWS_A_BOX, Math.ceil(VIEWS / boxes)));

  const random = new Random(0, "learnability");
  const tallies = matchers.map((matcher) => new MatcherTally(matcher));
  const unmatched = new Tally();
  const trial: Box[] = [];
  const count = ({ targets, boxes: seen, counted }: Window) => {
    const positives = matchers.map((matcher) => positivesOf(matcher, seen));
    targets.forEach((target, row) => {
      if (!counted[row] || isTooSmall(target.box, zoom)) return;
      tallies.forEach((tally, index) => tally.add(target, positives[index]![row]!));
      if (matchers.length > 0 && positives.every((own) => own[row]!.length === 0)) unmatched.add(target);
      if (random.chance(TRIAL_VIEWS / (boxes * wanted))) trial.push(seen[row]!);
    });
  };

  const lost = { unmatched: 0, tooLarge: 0, tooSmall: 0 };
  const unlearnable: UnlearnableBox[] = [];
  const settle = (image: LabelledImage, target: Target) => {
    let [cause, share]: [Cause, number] = ["unmatched", 1];
    if (isTooSmall(target.box, zoom)) cause = "tooSmall";
    else if (target.views === 0) cause = "tooLarge";
    else {
      for (const tally of tallies) tally.settle(target);
      share = unmatched.settle(target);
    }
    lost[cause] += share;
    if (share <= 0.5) return;
    const { box, label } = image.boxes[target.index]!;
    unlearnable.push({ image: image.path, imageId: image.id, box, class: split.classes[label]!, cause, share });
  };

  split.images.forEach((image, index) => {
    const targets = targetsByImage[index]!;
    for (const window of windowsOver(image, targets, plan, wanted, random)) count(window);
    for (const target of targets) settle(image, target);
  });

  const shareOf = (total: number) => total / Math.max(1, boxes);
  const findings = {
    boxes,
    window: plan.window,
    zoom,
    sides: sidesOf(labelled, zoom),
    matchers: tallies.map((tally) => tally.report(boxes)),
    unlearnableShare: shareOf(lost.unmatched + lost.tooLarge + lost.tooSmall),
    causes: { unmatched: shareOf(lost.unmatched), tooLarge: shareOf(lost.tooLarge), tooSmall: shareOf(lost.tooSmall) },
    unlearnable,
  };
  return { verdict: verdictOf(name, findings), ...findings, suggestions: suggest(findings, matchers, trial) };
}
