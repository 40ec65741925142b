/** Works out a report's findings from a run's data. */
import { groupBy } from "../base/lists.js";
import type { Split } from "../data/dataset.js";
import { scopeOf } from "../data/scope.js";
import { precisionRecall } from "../scoring/curve.js";
import { breakDown, type Scoring } from "../scoring/metrics.js";
import { isFalseAlarm, type Located, type Verdicts } from "../scoring/verdicts.js";
import { areaOf } from "../vision/box.js";
import { byClass } from "./classes.js";
import { worstMistakes, type Viewer } from "./crops.js";
import type { Analysis, SizeCell } from "./findings.js";
import { clipsOf, placesOf } from "./places.js";

/** A table keeps its rows with the most mistakes. */
const MOST_ROWS = 200;
/** The heat map's cells grow by a constant factor, as anchors do. */
const CELLS_AN_OCTAVE = 4;
/** In pixels, of the square root of a box's area. COCO calls all below 32 small, and that is nearly every drone. */
const SIZE_EDGES = [4, 8, 12, 16, 24, 32, 64];

export const SIZE_BINS = [
  `under ${SIZE_EDGES[0]} px`,
  ...SIZE_EDGES.slice(1).map((edge, index) => `${SIZE_EDGES[index]} to ${edge} px`),
  `${SIZE_EDGES.at(-1)} px and more`,
];

const sizeBinOf = ({ box }: Located) => SIZE_BINS[SIZE_EDGES.findLastIndex((edge) => areaOf(box) >= edge * edge) + 1]!;

export function sizeCells({ images }: Split): SizeCell[] {
  const cellOf = (side: number) => Math.round(CELLS_AN_OCTAVE * Math.log2(side));
  const edge = (cell: number) => 2 ** (cell / CELLS_AN_OCTAVE);
  const boxes = images.flatMap((image) => image.boxes.filter(({ crowd }) => !crowd));
  const cells = boxes.map(({ box: [x1, y1, x2, y2] }) => [cellOf(x2 - x1), cellOf(y2 - y1)] as const);
  return [...groupBy(cells, String).values()].map((own) => {
    const [x, y] = own[0]!;
    return { box: [edge(x - 0.5), edge(y - 0.5), edge(x + 0.5), edge(y + 0.5)], count: own.length };
  });
}

function worstFirst(verdicts: Verdicts, by: string, partOf: (item: Located) => string) {
  const ranked = breakDown(verdicts, partOf).sort((a, b) => b.misses + b.falseAlarms - (a.misses + a.falseAlarms));
  return { by, rows: ranked.slice(0, MOST_ROWS), omitted: Math.max(0, ranked.length - MOST_ROWS) };
}

export async function analyse(step: number, scoring: Scoring, viewer: Viewer): Promise<Analysis> {
  const { source, labelsDigest, synthetic, images, classes } = scoring.split;
  const { threshold, boxes: targets, ap50, ap, misses, falseAlarms } = scoring.metrics;
  const { verdicts } = scoring;
  const thresholds = scoring.metrics.classes.map((own) => own.threshold);
  const clips = clipsOf(images);
  const places = placesOf(images, clips);

  const sizes = breakDown(verdicts, sizeBinOf).sort((a, b) => SIZE_BINS.indexOf(a.name) - SIZE_BINS.indexOf(b.name));
  const tables = [{ by: "target size", rows: sizes, omitted: 0 }];
  if (places) tables.push(worstFirst(verdicts, places.by, ({ image }) => places.names.get(image)!));
  if (classes.length > 1) tables.push(worstFirst(verdicts, "class", ({ label }) => classes[label]!));
  return {
    step,
    source,
    labelsDigest,
    synthetic,
    images: images.length,
    scope: scopeOf(scoring.split),
    threshold,
    thresholds: new Set(thresholds).size > 1 ? thresholds : undefined,
    alarms: scoring.watch && { ...scoring.watch.alarms, classes },
    overall: { name: "all", targets, ap50, ap, misses, falseAlarms },
    nearTargets: verdicts.guesses.filter((guess) => isFalseAlarm(guess) && guess.bestIou > 0).length,
    ...precisionRecall(verdicts),
    byClass: classes.length > 1 ? byClass(scoring) : undefined,
    tables,
    ...(await worstMistakes(verdicts, clips, viewer)),
  };
}
