/** The words, tables and crops of a report. They need no script; charts.ts fills in the charts. */
import { counted } from "../base/lists.js";
import { markup, type Markup } from "../base/markup.js";
import { describeScope } from "../data/scope.js";
import { formatAlarms } from "../scoring/format.js";
import { formatRoundedSize } from "../vision/size.js";
import type { Analysis, Crop, Row } from "./findings.js";
import { grouped } from "./spec/summary.js";
import type { RunView } from "./view.js";

export type Coloured = RunView & { readonly colour: string };
export type Analysed = Coloured & { readonly analysis: Analysis };

const percent = (share: number | null | undefined) => (typeof share === "number" ? (100 * share).toFixed(1) : "–");
const minutes = (seconds: number) => `${grouped(Math.round(seconds / 6) / 10)} min`;
const shipped = ({ threshold, thresholds }: Analysis) => thresholds?.join(", ") ?? threshold;
const runName = ({ name, colour }: Coloured) =>
  markup`<i class="swatch" style="background:${colour}"></i><bdi>${name}</bdi>`;
const cells = (tag: "td" | "th", values: readonly (string | number)[]) =>
  values.map((value) => markup`<${tag}>${value}</${tag}>`);

export function chart(id: string, title: Markup | string, caption: Markup | string = ""): Markup {
  return markup`<section><h3>${title}</h3><div class="chart" id="${id}"></div><p class="aside">${caption}</p></section>`;
}

export function warnings(runs: readonly Coloured[]): Markup[] {
  const lines = runs.flatMap(({ name, settings, analysis, failure }) => {
    const uses = [settings.synthetic && "trained", analysis?.synthetic && "scored"].filter(Boolean).join(" and ");
    return [
      uses && `${name} was ${uses} on SYNTHETIC data. Do not rely on it or its figures for real footage.`,
      failure && `${name}: ${failure}`,
      ...(analysis?.scope?.caveats ?? []).map((caveat) => `${name}: ${caveat}`),
    ];
  });
  if (new Set(runs.flatMap(({ analysis }) => analysis?.labelsDigest ?? [])).size > 1) {
    lines.push(
      "These runs were scored on different images or labels, so their APs cannot be compared. --data scores all on one set.",
    );
  }
  return lines.flatMap((line) => (line ? markup`<p class="warning">${line}</p>` : []));
}

export function overview(runs: readonly Coloured[]): Markup {
  const heads = ["detector", "parameters", "seed", "status", "steps", "time", "AP50", "AP", "threshold"];
  const rows = runs.map((run) => {
    const { detector, status, parameters, settings, steps, seconds, analysis } = run;
    const { length, seed } = settings;
    const [ofSteps, ofTime] =
      "steps" in length ? [` of ${grouped(length.steps)}`, ""] : ["", ` of ${minutes(length.seconds)}`];
    const progress =
      status === "finished"
        ? [grouped(steps), minutes(seconds)]
        : [grouped(steps) + ofSteps, minutes(seconds) + ofTime];
    const scores = [analysis?.overall.ap50, analysis?.overall.ap].map(percent);
    const values = [
      detector,
      grouped(parameters),
      seed,
      status,
      ...progress,
      ...scores,
      analysis ? shipped(analysis) : "–",
    ];
    // On a phone each cell stands on its own, under its heading.
    const own = values.map((value, index) => markup`<td title="${heads[index]}">${value}</td>`);
    return markup`<tr><th>${runName(run)}</th>${own}</tr>`;
  });
  const sources = runs.map(({ name, settings, analysis, status, note }) => {
    const unscored =
      note ?? (status === "training" ? "It has not been scored yet." : "It has not been scored on a val split.");
    const scored =
      analysis &&
      `Step ${grouped(analysis.step)} was scored on ${counted(analysis.images, "image")} with ${counted(analysis.overall.targets, "target")} from ${analysis.source}.`;
    const leftOut = describeScope({ leftOut: analysis?.scope?.leftOut });
    return markup`<p class="aside">${runs.length > 1 && `${name}: `}Trained on ${[settings.data].flat().join(" and ")}. ${[scored ?? unscored, ...leftOut].join(" ")}</p>`;
  });
  return markup`<table id="runs"><thead><tr>${cells("th", ["run", ...heads])}</tr></thead>${rows}</table>${sources}`;
}

export function thresholdAdvice({ analysis }: Analysed): string {
  const { suggested, thresholds, overall } = analysis;
  const hits = overall.targets - overall.misses;
  const share = (whole: number) => percent(whole === 0 ? null : hits / whole);
  const current = `The model's threshold of ${shipped(analysis)} gives precision ${share(hits + overall.falseAlarms)} and recall ${share(overall.targets)}.`;
  if (thresholds) return current;
  if (!suggested) return `${current} Nothing was found at any score, so none is suggested.`;
  return `${current} F1 peaks near a threshold of ${suggested.threshold}: precision ${percent(suggested.precision)}, recall ${percent(suggested.recall)}.`;
}

/** Nothing unless some run was scored on video. */
export function alarms(runs: readonly Analysed[], compares: boolean): Markup | false {
  const lines = runs.flatMap(({ name, analysis }) =>
    analysis.alarms ? markup`<p>${compares && `${name}: `}${formatAlarms(analysis.alarms)}.</p>` : [],
  );
  const caption = "Each point is a level of evidence. The large dot is the model's own rule, over all its classes.";
  const charts = [chart("alarmed", "Clips alarmed", caption), chart("wait", "Median time to alarm")];
  return lines.length > 0 && markup`<h2>Alarms</h2>${lines}<div class="columns">${charts}</div>`;
}

function tableRow(row: Row, run: Coloured, head: Markup | false, compares: boolean): Markup {
  const bar = markup`<td class="bar"><i style="width:${100 * (row.ap50 ?? 0)}%;background:${run.colour}"></i></td>`;
  const figures = cells("td", [
    percent(row.ap50),
    percent(row.ap),
    ...[row.targets, row.misses, row.falseAlarms].map(grouped),
  ]);
  return markup`<tr>${head}${compares && markup`<th>${runName(run)}</th>`}${bar}${figures}</tr>`;
}

/** A table for each way of parting the val split, with a line for each part and run. */
export function breakdowns(runs: readonly Analysed[], compares: boolean, sizeOrder: readonly string[]): Markup[] {
  const tables = runs.flatMap((run) => run.analysis.tables.map((table) => ({ run, ...table })));
  return [...new Set(tables.map(({ by }) => by))].map((by) => {
    const own = tables.filter((table) => table.by === by);
    const lines = own.flatMap(({ run, rows }) => rows.map((row) => ({ run, row })));
    const names = [...new Set(lines.map(({ row }) => row.name))].sort(
      (a, b) => sizeOrder.indexOf(a) - sizeOrder.indexOf(b),
    );
    const bodies = names.map((name) => {
      const same = lines.filter(({ row }) => row.name === name);
      const head = markup`<th rowspan="${same.length}"><bdi>${name}</bdi></th>`;
      return markup`<tbody>${same.map(({ run, row }, index) => tableRow(row, run, index === 0 && head, compares))}</tbody>`;
    });
    const heads = markup`${cells("th", [by, ...(compares ? ["run"] : [])])}<th class="bar"></th>${cells("th", ["AP50", "AP", "targets", "misses", "false alarms"])}`;
    const omitted = Math.max(...own.map((table) => table.omitted));
    const note = omitted > 0 && markup`<p class="aside">${omitted} more, with fewer mistakes, are left out.</p>`;
    return markup`<section><h3>AP by ${by}</h3><div class="scroll"><table><thead><tr>${heads}</tr></thead>${bodies}</table></div>${note}</section>`;
  });
}

function figure({ image, className, reason, box, window, png, targets, detections }: Crop): Markup {
  const sides = ([x1, y1, x2, y2]: Crop["box"]) =>
    [x1, y1, x2 - x1, y2 - y1].map((side) => Math.round(100 * side) / 100);
  const place = (corners: Crop["box"]) => {
    const [x, y, width, height] = sides(corners);
    return markup`x="${x}" y="${y}" width="${width}" height="${height}"`;
  };
  const outlines = (kind: string, boxes: readonly Crop["box"][]) =>
    boxes.map((each) => markup`<rect class="${kind}" ${place(each)}/>`);
  const [x, y, width, height] = sides(box).map(Math.round) as [number, number, number, number];
  return markup`<figure><svg viewBox="${sides(window).join(" ")}" role="img" aria-label="${reason}">
<image ${place(window)} preserveAspectRatio="none" href="data:image/png;base64,${png}"/>${outlines("marked", [box])}${outlines("target", targets)}${outlines("detection", detections)}</svg>
<figcaption><b>${reason}</b><br><bdi>${className}</bdi>, ${formatRoundedSize({ width, height })} at ${x}, ${y}<br><bdi>${image}</bdi></figcaption></figure>`;
}

export function mistakes(run: Analysed, compares: boolean): Markup {
  const { misses, falseAlarms, overall, nearTargets } = run.analysis;
  const gallery = (title: string, crops: readonly Crop[], total: number, aside = "") =>
    markup`<h3>${compares && markup`${runName(run)}: `}${title}</h3>
<p class="aside">${total === 0 ? "None" : `${crops.length} of ${grouped(total)}`} at threshold ${shipped(run.analysis)}. ${aside}</p><div class="crops">${crops.map(figure)}</div>`;
  const loose =
    nearTargets > 0
      ? `Of all of them, ${grouped(nearTargets)} overlap a target, but fit it badly or find it twice.`
      : "";
  return markup`${gallery("Worst misses", misses, overall.misses)}${gallery("Worst false alarms", falseAlarms, overall.falseAlarms, loose)}`;
}
