/** A data set's report as text. */
import { counted, firstFew } from "../../base/lists.js";
import { formatTable, indented } from "../../base/table.js";
import type { Size } from "../../vision/size.js";
import { describeProblems, isError } from "../problems.js";
import type { DataReport } from "./inspect.js";
import type { Bins, BoxStatistics, Histogram, Summary } from "./statistics.js";

const BAR_CELLS = 40;
const PROBLEMS_SHOWN = 20;

const short = (value: number) => `${Number(value.toFixed(1))}`;
const sizeText = ({ width, height }: Size) => `${short(width)}x${short(height)}`;
const table = (rows: Parameters<typeof formatTable>[0]) => indented(formatTable(rows));

function binNames({ start, step, length }: Bins): string[] {
  const decimals = step < 1 ? 1 : 0;
  return Array.from({ length }, (_, bin) => (start + bin * step).toFixed(decimals) + (bin === length - 1 ? "+" : ""));
}

function bars(histogram: Histogram): string[] {
  const { counts } = histogram;
  const lines = table(binNames(histogram).map((name, bin) => [name, counts[bin]!]));
  return lines.map((line, bin) =>
    `${line} ${"#".repeat(Math.ceil((BAR_CELLS * counts[bin]!) / Math.max(...counts)))}`.trimEnd(),
  );
}

function formatStatistics(statistics: BoxStatistics): string[] {
  const { width, height, aspect, perImage, smallest, largest, smallShare, heatMap } = statistics;
  const row = (name: string, { min, p5, median, mean, p95, max }: Summary, decimals = 1) => [
    name,
    ...[min, p5, median, mean, p95, max].map((value) => value.toFixed(decimals)),
  ];
  const mean = sizeText({ width: width.mean, height: height.mean });
  const cells = binNames(heatMap.heights).map((name, bin) => [
    name,
    ...heatMap.counts[bin]!.map((count) => count || "."),
  ]);
  return [
    "",
    `Targets, in pixels: smallest ${sizeText(smallest)}, mean ${mean}, largest ${sizeText(largest)}; ${short(100 * smallShare)}% are under 32x32`,
    ...table([
      ["", "min", "5%", "median", "mean", "95%", "max"],
      row("width", width),
      row("height", height),
      row("long/short", aspect, 2),
      row("an image", perImage),
    ]),
    "",
    "Sizes: width across, height down",
    ...table([["", ...binNames(heatMap.widths)], ...cells]),
    "",
    "Long side",
    ...bars(statistics.longSides),
    "",
    "Aspect ratio, long side over short",
    ...bars(statistics.aspects),
  ];
}

function formatProblems({ problems }: DataReport): string[] {
  if (problems.length === 0) return ["", "No problems."];
  const kinds = { warning: problems.filter((problem) => !isError(problem)), error: problems.filter(isError) };
  const lines = Object.entries(kinds).flatMap(([severity, own]) =>
    own.length > 0 ? ["", counted(own.length, severity), ...describeProblems(own, PROBLEMS_SHOWN)] : [],
  );
  const hints = new Set(problems.flatMap(({ hint }) => hint ?? []));
  if (problems.length > PROBLEMS_SHOWN) hints.add("--json lists every problem.");
  return [...lines, ...[...hints].map((hint) => `hint: ${hint}`)];
}

export function formatReport(report: DataReport): string {
  const { path, format, images, boxes, splits, classes, imageSizes, labelFiles, statistics, notes } = report;
  const rows = Object.entries(splits).map(([name, own]) => [name, own.images, own.emptyImages, own.boxes, own.crowds]);
  return [
    `${path}: ${format}, ${counted(images, report.synthetic ? "SYNTHETIC image" : "image")}, ${counted(boxes, "box", "boxes")}`,
    ...table([["split", "images", "empty", "boxes", "crowds"], ...rows]),
    `Classes: ${classes.map(({ name, boxes }) => `${name} (${boxes})`).join(", ") || "none"}`,
    `Image sizes: ${firstFew(imageSizes.map(({ size, images }) => `${size} (${images})`)) || "none"}`,
    ...(labelFiles.empty + labelFiles.missing > 0
      ? [`Label files: ${labelFiles.empty} empty, ${labelFiles.missing} missing`]
      : []),
    ...notes.map((note) => `note: ${note}`),
    ...(statistics ? formatStatistics(statistics) : []),
    ...formatProblems(report),
  ].join("\n");
}
