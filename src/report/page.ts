/** Puts a report together as one file, with its plotting library inside it. */
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Markup, markup } from "../base/markup.js";
import { writeAtomically } from "../system/atomic-write.js";
import { packagePath } from "../system/paths.js";
import { SIZE_BINS } from "./analyse.js";
import type { ChartData } from "./charts.js";
import { confusionTable } from "./classes.js";
import {
  alarms,
  breakdowns,
  chart,
  mistakes,
  overview,
  thresholdAdvice,
  warnings,
  type Analysed,
  type Coloured,
} from "./sections.js";
import { STYLE } from "./style.js";
import type { RunView } from "./view.js";

/** One for each run. */
export const COLOURS = [
  "#4269d0",
  "#e8930c",
  "#3ca951",
  "#e0483a",
  "#a463f2",
  "#17a5a0",
  "#ee6fb0",
  "#9c6b4e",
  "#7b8494",
  "#1e293b",
];

/** The page can load nothing from anywhere. */
const POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

export const reportPath = (folder: string) => join(folder, "report.html");

/** A package's browser bundle, which lies beside its main file, with the licence that must go with every copy. */
async function library(name: string, bundle: string): Promise<Markup> {
  const folder = dirname(createRequire(import.meta.url).resolve(name));
  const [licence, code] = await Promise.all(
    ["../LICENSE", `../dist/${bundle}`].map((file) => readFile(join(folder, file), "utf8")),
  );
  return new Markup(`<script>/*\n${licence}*/\n${code}</script>\n`);
}

async function readScripts(): Promise<Markup> {
  const libraries = [await library("d3", "d3.min.js"), await library("@observablehq/plot", "plot.umd.min.js")];
  const charts = new Markup(await readFile(packagePath("dist/src/report/charts.js"), "utf8"));
  return markup`${libraries}<script type="module">${charts}</script>`;
}
let scripts: Markup | undefined;

function chartData(runs: readonly Coloured[], written: Date): Markup {
  const data: ChartData = {
    written: written.getTime(),
    isTraining: runs.length === 1 && runs[0]!.status === "training",
    runs: runs.map(({ name, colour, history, sizes, anchors, analysis }) => {
      const { curve = [], suggested, thresholds, alarms, byClass } = analysis ?? {};
      // One threshold for all would be a step back from one for each class.
      const best = thresholds ? undefined : suggested;
      return { name, colour, history, sizes, anchors, curve, suggested: best, alarms, classes: byClass?.classes };
    }),
  };
  return new Markup(JSON.stringify(data).replaceAll("<", "\\u003c"));
}

function body(runs: readonly Coloured[]): Markup {
  const compares = runs.length > 1;
  const analysed = runs.filter((run): run is Analysed => run.analysis !== undefined);
  const prefix = ({ name }: Coloured) => (compares ? `${name}: ` : "");
  const advice = analysed.map((run) => markup`${prefix(run)}${thresholdAdvice(run)}<br>`);
  const heatMaps = runs.map(
    (run, index) =>
      run.sizes &&
      chart(
        `sizes-${index}`,
        `${prefix(run)}Target sizes and anchors`,
        "Training targets, before augmentation. Each cross is an anchor.",
      ),
  );
  const curve =
    analysed.length > 0 &&
    chart(
      "curve",
      "Precision and recall at IoU 0.5",
      markup`${advice}A threshold that is picked on val flatters the figures there.`,
    );
  const classes = runs.flatMap(({ analysis }, index) => {
    if (!analysis?.byClass) return [];
    const name = prefix(runs[index]!);
    const curves = chart(
      `classes-${index}`,
      `${name}Precision and recall by class`,
      "Each dot is at the model's threshold.",
    );
    return [curves, confusionTable(analysis.byClass, `${name}Confusion`)];
  });
  const isScored = runs.some(({ history }) => history.scores.length > 0);

  return markup`${warnings(runs)}${overview(runs)}
<h2>Training</h2>
<label><input type="checkbox" id="by-time"> Plot against minutes</label>
<noscript><p class="warning">The charts need JavaScript.</p></noscript>
<div class="columns narrow">${chart("loss", "Loss")}${chart("rate", "Learning rate")}${isScored && chart("ap", compares ? "AP50 on val" : "AP on val")}</div>
${alarms(analysed, compares)}
${classes.length > 0 && markup`<h2>Classes</h2><div class="columns">${classes}</div>`}
${(curve || heatMaps.some(Boolean)) && markup`<h2>Targets</h2><div class="columns">${curve}${heatMaps}</div>`}
${
  analysed.length > 0 &&
  markup`<div class="columns ${compares && "wide"}">${breakdowns(analysed, compares, SIZE_BINS)}</div>
<p class="aside">A size is the square root of a box's area. Misses and false alarms are at the model's threshold and IoU 0.5.</p>
<h2>Mistakes</h2>
<p class="aside">The box in question is yellow. Labels are green, and detections dashed magenta. Point at a crop to hide them.</p>
${analysed.map((run) => mistakes(run, compares))}`
}`;
}

export async function writePage(path: string, views: readonly RunView[]): Promise<void> {
  const runs = views.map((view, index) => ({ ...view, colour: COLOURS[index]! }));
  const title = runs.length === 1 ? runs[0]!.name : `${runs.length} runs compared`;
  const written = new Date();
  scripts ??= await readScripts();
  const page = markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${title} · suavc</title>
<style>${new Markup(STYLE)}</style>
<h1>${title}</h1>
<p class="aside">As of <time id="written">${written.toUTCString()}</time></p>
${body(runs)}
<script type="application/json" id="data">${chartData(runs, written)}</script>
${scripts}
</html>
`;
  await writeAtomically(path, page.text);
}
