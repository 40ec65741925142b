/** Says which of a split's boxes a spec can learn, by matching them in windows drawn as training draws them. */
import { UserError } from "../../base/errors.js";
import { groupBy, quantile, sum } from "../../base/lists.js";
import { Random } from "../../base/random.js";
import type { Split } from "../../data/dataset.js";
import type { CompiledDetector, Matcher } from "../../language/elaborate/detector.js";
import { sideOf, type Box } from "../../vision/box.js";
import { verdictOf } from "./format.js";
import { misfitsOf } from "./misfit.js";
import { positivesOf, type Claim } from "./positives.js";
import { type Cause, type Learnability, type UnlearnableBox } from "./report.js";
import { suggest } from "./suggest.js";
import { isTooSmall, targetsOf, windowsOver, zoomOf, type Window, type Zoom } from "./windows.js";

/** Views of boxes in all. This many put a share within about half a point. */
const VIEWS = 40_000;
const [FEWEST_VIEWS_A_BOX, MOST_VIEWS_A_BOX] = [3, 1000];
/** About how many views the suggested changes are tried on. */
const TRIAL_VIEWS = 4000;

/** Sums, over boxes, the share of each one's views that a matcher ends in each way. */
function tallyOf({ rule, levels }: Matcher) {
  const tests: ((positives: readonly Claim[]) => boolean)[] = [
    (positives) => positives.some(({ enough }) => enough),
    (positives) => positives.length > 0 && !positives.some(({ enough }) => enough),
    (positives) => positives.length === 0,
    ...levels.map((_, index) => (positives: readonly Claim[]) => positives.some(({ level }) => level === index)),
  ];
  let totals = tests.map(() => 0);
  return {
    /** `views` has one box's positives in each window. */
    add(views: readonly Claim[][]) {
      totals = totals.map((total, index) => total + views.filter(tests[index]!).length / views.length);
    },
    report(shareOf: (total: number) => number) {
      const [thresholdShare = 0, fallbackShare = 0, unmatchedShare = 0, ...shares] = totals.map(shareOf);
      const perLevel = levels.map(({ stride }, index) => ({ stride, share: shares[index]! }));
      return { rule, thresholdShare, fallbackShare, unmatchedShare, levels: perLevel };
    },
  };
}

function sidesOf(boxes: readonly Box[], zoom: Zoom): Learnability["sides"] {
  if (boxes.length === 0) return undefined;
  const sides = Float64Array.from(boxes, sideOf).sort();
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
  const trial: Box[] = [];
  const viewsIn = (window: Window) => {
    const seen = window.map(({ box }) => box);
    const positives = matchers.map((matcher) => positivesOf(matcher, seen));
    return window.flatMap(({ target, box, counted }, row) => {
      if (!counted || isTooSmall(target.box, zoom)) return [];
      if (random.chance(TRIAL_VIEWS / (boxes * wanted))) trial.push(box);
      return { target, positives: positives.map((own) => own[row]!) };
    });
  };

  const tallies = matchers.map(tallyOf);
  const lost = { unmatched: 0, tooLarge: 0, tooSmall: 0 };
  const unlearnable: UnlearnableBox[] = [];
  split.images.forEach((image, index) => {
    const targets = targetsByImage[index]!;
    const all = Array.from(windowsOver(image, targets, plan, wanted, random), viewsIn).flat();
    const viewsOf = groupBy(all, ({ target }) => target);
    for (const target of targets) {
      const views = viewsOf.get(target)?.map(({ positives }) => positives);
      if (views) tallies.forEach((tally, matcher) => tally.add(views.map((view) => view[matcher]!)));
      const missed = views?.filter((view) => view.length > 0 && view.every(({ length }) => length === 0));
      const cause: Cause = views ? "unmatched" : isTooSmall(target.box, zoom) ? "tooSmall" : "tooLarge";
      const share = views ? missed!.length / views.length : 1;
      lost[cause] += share;
      if (share <= 0.5) continue;
      const { box, label } = image.boxes[target.index]!;
      unlearnable.push({
        image: image.clip ? `${image.path}#${image.frame}` : image.path,
        imageId: image.id,
        box,
        class: split.classes[label]!,
        cause,
        share,
      });
    }
  });

  const shareOf = (total: number) => total / Math.max(1, boxes);
  const findings = {
    boxes,
    window: plan.window,
    zoom,
    sides: sidesOf(labelled, zoom),
    matchers: tallies.map((tally) => tally.report(shareOf)),
    unlearnableShare: shareOf(sum(Object.values(lost))),
    causes: { unmatched: shareOf(lost.unmatched), tooLarge: shareOf(lost.tooLarge), tooSmall: shareOf(lost.tooSmall) },
    unlearnable,
  };
  const misfits = misfitsOf(detector, matchers, split, findings);
  const concerns = misfits.length > 0 ? `; but ${misfits.map(({ concern }) => concern).join(", and ")}` : "";
  const suggestions = [...suggest(findings, matchers, trial), ...misfits.map(({ suggestion }) => suggestion)];
  return { verdict: verdictOf(name, findings) + concerns, ...findings, suggestions };
}
