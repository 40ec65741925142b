/** What to change in a spec so that it learns more. Each change to a matcher is tried on a sample of views first. */
import { quantile, spread } from "../../base/lists.js";
import { clusterSizes, inWholePixels } from "../../data/anchors/cluster.js";
import type { AnchorLevel } from "../../graph/boxes/geometry.js";
import type { IouThresholds } from "../../graph/boxes/match.js";
import type { Matcher } from "../../language/elaborate/detector.js";
import { sizeOf, type Box } from "../../vision/box.js";
import { formatSize, type Size } from "../../vision/size.js";
import { bestIou } from "./positives.js";
import { percent, type Findings, type MatcherReport } from "./report.js";
import { SHORTEST, THINNEST } from "./windows.js";

/** A smaller loss is left alone. */
const WORTH_MENDING = 0.01;
/** With more boxes than this at the threshold, the fallback is only a fallback. */
const ENOUGH_AT_THRESHOLD = 0.5;
/** A change must bring this many more of the boxes to the threshold. */
const LEAST_GAIN = 0.05;
/** Below it, positives overlap their box too little to be worth suggesting. */
const LOWEST_THRESHOLD = 0.2;
const SUGGESTED_SHAPES = 5;
const CLUSTERED_VIEWS = 300;
/** Crops are suggested in steps that suit the usual strides. */
const CROP_STEP = 32;

const finestOf = (levels: readonly AnchorLevel[]) => levels.reduce((a, b) => (b.stride < a.stride ? b : a));

function refined(levels: readonly AnchorLevel[], factor: number): AnchorLevel[] {
  const finer = ({ width, height }: Size) => ({ width: factor * width, height: factor * height });
  return levels.map(({ grid, stride, shapes }) => ({ grid: finer(grid), stride: stride / factor, shapes }));
}

function fittedShapes(views: readonly Box[]): Size[] {
  const sizes = spread(views, CLUSTERED_VIEWS).map((box) => inWholePixels(sizeOf(box)));
  const count = Math.min(SUGGESTED_SHAPES, new Set(sizes.map(formatSize)).size);
  const weighted = sizes.map((size) => ({ ...size, weight: 1 }));
  return clusterSizes(weighted, count, "complement", 0).at(-1)!;
}

function forThreshold(levels: readonly AnchorLevel[], rule: IouThresholds, views: readonly Box[]): string[] {
  const { positive, negative } = rule;
  const reaching = (tried: readonly AnchorLevel[], threshold = positive) =>
    views.filter((box) => bestIou(tried, box) >= threshold).length / views.length;
  const lines: string[] = [];
  const now = reaching(levels);
  /** Returns the share to beat from here on. */
  const offer = (change: string, share: number, before: number) => {
    if (share < before + LEAST_GAIN) return before;
    lines.push(`${change}: ${percent(share)} would reach the threshold.`);
    return share;
  };

  const ious = Float64Array.from(views, (box) => bestIou(levels, box)).sort();
  const lower = Math.max(LOWEST_THRESHOLD, Math.floor(20 * quantile(ious, 0.1)) / 20);
  const both = `\`positive: ${lower}\`${negative > lower ? ` and \`negative: ${lower}\`` : ""}`;
  offer(`Match with ${both}`, reaching(levels, lower), now);

  const finest = finestOf(levels);
  const factors = [2, 4].filter((factor) => finest.stride / factor >= 2);
  let best = now;
  for (const factor of factors) {
    const change = `Put the anchors on finer maps, from stride ${finest.stride / factor} in place of ${finest.stride}`;
    best = offer(change, reaching(refined(levels, factor)), best);
  }

  const shapes = fittedShapes(views);
  const reshaped = levels.map((level) => (level === finest ? { ...level, shapes } : level));
  const change = (stride: number) => `Use the anchors [${shapes.map(formatSize).join(", ")}] at stride ${stride}`;
  const atOwnStride = offer(change(finest.stride), reaching(reshaped), now);
  const factor = factors.at(-1);
  if (factor) offer(change(finest.stride / factor), reaching(refined(reshaped, factor)), Math.max(best, atOwnStride));
  return lines;
}

function forMatcher({ rule, levels }: Matcher, report: MatcherReport, views: readonly Box[]): string[] {
  if (views.length === 0) return [];
  const { stride } = finestOf(levels);
  const losesBoxes = report.unmatchedShare > WORTH_MENDING;
  const finer = `Put the anchors on a finer map than stride ${stride}, and look for boxes that are labelled twice`;
  const crowded = `${finer}: neighbours take all the anchors of some boxes.`;
  if ("count" in rule) return losesBoxes ? [crowded] : [];
  if (rule.kind === "inside") {
    const missed = "some boxes hold no centre of a cell that suits their size";
    return losesBoxes
      ? [`Use a finer map than stride ${stride}, other \`limits\`, or \`match_nearest\`: ${missed}.`]
      : [];
  }

  const lines: string[] = [];
  const touched = views.filter((box) => bestIou(levels, box) > 0).length / views.length;
  if (losesBoxes && !rule.keepBest)
    lines.push(`Match with \`keep_best: true\`: ${percent(touched)} would claim their best anchor.`);
  if (losesBoxes && touched < 1 - WORTH_MENDING) {
    const gaps = `${percent(1 - touched)} fall between the anchors and touch none`;
    lines.push(`Use \`match_nearest\`, or an anchor of at least ${stride}x${stride}: ${gaps}.`);
  } else if (losesBoxes && rule.keepBest) lines.push(crowded);
  const strained = losesBoxes || report.fallbackShare > 1 - ENOUGH_AT_THRESHOLD;
  return strained ? [...lines, ...forThreshold(levels, rule, views)] : lines;
}

function forSize({ unlearnable, window, zoom }: Findings): string[] {
  const sizesOf = (wanted: string) => unlearnable.filter(({ cause }) => cause === wanted).map(({ box }) => sizeOf(box));
  const [large, small] = [sizesOf("tooLarge"), sizesOf("tooSmall")];
  const lines: string[] = [];
  if (large.length > 0) {
    const side = (name: keyof Size) =>
      large.reduce((most, size) => Math.max(most, CROP_STEP * Math.ceil(size[name] / CROP_STEP)), window[name]);
    const crop = formatSize({ width: side("width"), height: side("height") });
    const scaled = zoom.low > 1 ? ", and let `rescale` go down to 1" : "";
    lines.push(`Train with \`crop = ${crop}\`${scaled}: that holds every box at its own scale.`);
  }
  if (small.length > 0) {
    const needs = Float64Array.from(small, ({ width, height }) =>
      Math.max(SHORTEST / Math.max(width, height), THINNEST / Math.min(width, height)),
    );
    const need = Math.ceil(10 * quantile(needs.sort(), 0.9)) / 10;
    lines.push(
      need <= 1
        ? `Let \`rescale\` reach ${need} or more: it shrinks boxes to under ${SHORTEST} px.`
        : `Check the smallest labels; if they are right, enlarge frames ${need} times for training and detection.`,
    );
  }
  return lines;
}

/** `views` are boxes as windows showed them. */
export function suggest(findings: Findings, matchers: readonly Matcher[], views: readonly Box[]): string[] {
  // One matcher may leave to another the boxes that do not suit it.
  const isCovered = matchers.length > 1 && findings.causes.unmatched <= WORTH_MENDING;
  const matching = matchers.flatMap((matcher, index) =>
    forMatcher(matcher, findings.matchers[index]!, isCovered ? [] : views).map((line) =>
      matchers.length > 1 ? `Matcher ${index + 1}. ${line}` : line,
    ),
  );
  return [...forSize(findings), ...matching];
}
