/** The findings in words, for the terminal. */
import { formatTable, indented } from "../../base/table.js";
import { formatSize } from "../../vision/size.js";
import { percent, type Cause, type Findings, type Learnability, type MatcherReport, type Sides } from "./report.js";

const BOXES_SHOWN = 5;

const CAUSES: Record<Cause, string> = {
  unmatched: "no positive anchor",
  tooLarge: "too large for the window",
  tooSmall: "too small to see",
};

const pixels = (value: number) => String(Number(value.toFixed(1)));

export function verdictOf(name: string, { boxes, unlearnableShare, causes, matchers }: Findings): string {
  if (boxes === 0) return `${name} has no boxes to learn in this data`;
  const total = `${boxes.toLocaleString("en")} ${boxes === 1 ? "box" : "boxes"}`;
  const losses = (Object.keys(CAUSES) as Cause[]).flatMap((cause) =>
    causes[cause] > 0 ? `${CAUSES[cause]}: ${percent(causes[cause])}` : [],
  );
  const thresholds = matchers.flatMap(({ rule, thresholdShare, fallbackShare }) => {
    if (rule.kind !== "iou") return [];
    const fallback = rule.keepBest ? ` and ${percent(fallbackShare)} rely on keep_best` : "";
    return `${percent(thresholdShare)} reach IoU ${rule.positive}${fallback}`;
  });
  const learns = `${name} can learn ${percent(1 - unlearnableShare)} of ${total}`;
  const unchecked = matchers.length === 0 ? ["judged by size alone, as the loss matches no anchor grid"] : [];
  return [losses.length > 0 ? `${learns} (${losses.join(", ")})` : learns, ...thresholds, ...unchecked].join("; ");
}

function sizeTable({ sides, zoom }: Findings): string[] {
  if (!sides) return [];
  const row = (title: string, { smallest, fifthPercentile, median, largest }: Sides) => [
    `  ${title}`,
    ...[smallest, fifthPercentile, median, largest].map(pixels),
  ];
  const zoomed = (factor: number, scaled: Sides) =>
    factor === 1 ? [] : [row(`rescaled by ${Number(factor.toPrecision(3))}`, scaled)];
  return formatTable([
    ["Box size (√area, px)", "smallest", "5%", "median", "largest"],
    row("as labelled", sides.labelled),
    ...zoomed(zoom.low, sides.smallestZoom),
    ...(zoom.high === zoom.low ? [] : zoomed(zoom.high, sides.largestZoom)),
  ]);
}

function ruleName({ rule }: MatcherReport): string {
  if ("count" in rule) return `the ${rule.count} ${rule.kind === "nearest" ? "nearest" : "most alike"} anchors`;
  return rule.kind === "iou" ? "by IoU" : "the cells inside";
}

function matcherTable({ rule, thresholdShare, fallbackShare, unmatchedShare, levels }: MatcherReport): string[] {
  const row = (share: number, what: string) => [percent(share), what];
  const rows = [
    ...(rule.kind === "iou" ? [row(thresholdShare, `reach IoU ${rule.positive}`)] : []),
    ...(rule.kind === "iou" && rule.keepBest ? [row(fallbackShare, "rely on keep_best")] : []),
    ...("count" in rule ? [row(fallbackShare, "are learned by their nearest anchors")] : []),
    ...(rule.kind === "inside" ? [row(thresholdShare, "hold the centre of a cell that suits their size")] : []),
    row(unmatchedShare, "get no positive anchor"),
    ...levels.map(({ stride, share }, index) => row(share, `have a positive on level ${index} (stride ${stride})`)),
  ];
  return indented(formatTable(rows, [1]));
}

function lostBoxes({ unlearnable }: Findings): string[] {
  if (unlearnable.length === 0) return [];
  const shown = unlearnable.slice(0, BOXES_SHOWN).map(({ image, box: [x1, y1, x2, y2], cause }) => {
    return `  ${image}: ${pixels(x2 - x1)}x${pixels(y2 - y1)} at ${pixels(x1)}, ${pixels(y1)}: ${CAUSES[cause]}`;
  });
  const rest = unlearnable.length - shown.length;
  return ["Boxes lost in most windows", ...shown, ...(rest > 0 ? [`  and ${rest} more, which --json lists`] : [])];
}

export function formatLearnability(report: Learnability): string {
  const { verdict, boxes, matchers, window, suggestions } = report;
  if (boxes === 0) return verdict;
  const sections = [
    [verdict],
    sizeTable(report),
    ...matchers.map((matcher, index) => [
      `Matcher ${index + 1}: ${ruleName(matcher)}, in windows of ${formatSize(window)}`,
      ...matcherTable(matcher),
    ]),
    lostBoxes(report),
    suggestions.length > 0 ? ["What to change, each on its own", ...indented(suggestions)] : [],
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n");
}
