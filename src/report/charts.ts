/** Runs in the browser. Its compiled text is put into the page, so it may import nothing but types. */
import type * as PlotLibrary from "@observablehq/plot";
import type { AlarmFigures } from "../scoring/alarms.js";
import type { CurvePoint } from "../scoring/curve.js";
import type { Analysis, ByClass } from "./findings.js";
import type { Moment, RunView } from "./view.js";

interface ChartRun extends Pick<RunView, "name" | "history" | "sizes" | "anchors"> {
  readonly colour: string;
  readonly curve: readonly CurvePoint[];
  readonly suggested?: CurvePoint;
  readonly alarms?: Analysis["alarms"];
  readonly classes?: ByClass["classes"];
}

export interface ChartData {
  /** In milliseconds since 1970. */
  readonly written: number;
  readonly isTraining: boolean;
  readonly runs: readonly ChartRun[];
}

/** The little that is used of the browser. Its whole library of types would leak into the code for Node. */
interface PageElement {
  textContent: string;
  checked: boolean;
  onchange: () => void;
  readonly clientWidth: number;
  replaceChildren(child: unknown): void;
}
declare const document: { getElementById(id: string): PageElement | null };
declare const location: { hash: string; reload(): void };
declare const Plot: typeof PlotLibrary;

const RELOAD_MS = 15_000;
/** A page that is older than this belongs to a run that was killed. */
const STALE_MS = 3_600_000;
const BY_TIME = "#minutes";

const { runs, written, isTraining } = JSON.parse(document.getElementById("data")!.textContent) as ChartData;
const compares = runs.length > 1;
const byRun = {
  type: "categorical" as const,
  domain: runs.map(({ name }) => name),
  range: runs.map(({ colour }) => colour),
  legend: compares,
};

function draw(id: string, options: PlotLibrary.PlotOptions): void {
  const place = document.getElementById(id);
  const frame = {
    width: place?.clientWidth,
    height: 240,
    marginLeft: 52,
    marginBottom: 36,
    grid: true,
    style: "font-size: 11px",
  };
  place?.replaceChildren(Plot.plot({ ...frame, ...options }));
}

interface Sample extends Omit<Moment, "values"> {
  readonly series: string;
  readonly value: number | null;
}

const samplesOf = (moments: readonly Moment[], name: string, series = name): Sample[] =>
  moments.map(({ step, minutes, values }) => ({ step, minutes, series, value: values[name] ?? null }));
const everyValue = (moments: readonly Moment[]) =>
  Object.keys(moments[0]?.values ?? {}).flatMap((name) => samplesOf(moments, name));
const everyRun = (part: "totals" | "scores", name: string) =>
  runs.flatMap((run) => samplesOf(run.history[part], name, run.name));

function drawHistory(x: "step" | "minutes"): void {
  const end = Math.max(...runs.map(({ history }) => history.totals.at(-1)?.[x] ?? 1));
  const lines = (id: string, samples: Sample[], y: PlotLibrary.ScaleOptions, isByRun: boolean) => {
    const series = [...new Set(samples.map((sample) => sample.series))];
    const marker = samples.length < 20 * series.length ? "dot" : "none";
    draw(id, {
      x: { label: x, domain: [0, end], ticks: 5 },
      y: { label: null, ...y },
      color: isByRun ? { ...byRun, legend: true } : { domain: series, legend: true },
      marks: [Plot.line(samples, { x, y: "value", z: "series", stroke: "series", marker, tip: true })],
    });
  };
  const { terms, totals, scores } = runs[0]!.history;
  const parts = everyValue(terms);
  const sum = parts.length > terms.length ? samplesOf(totals, "loss", "sum of terms") : [];
  const losses = compares ? everyRun("totals", "loss") : [...sum, ...parts];
  // A term that is switched off is 0, which a log scale cannot show.
  const isPositive = losses.every(({ value }) => value === null || value > 0);
  lines("loss", losses, isPositive ? { type: "log", tickFormat: "~g", ticks: 6 } : {}, compares);
  lines("rate", everyRun("totals", "rate"), { zero: true, tickFormat: "~g", ticks: 6 }, true);
  lines("ap", compares ? everyRun("scores", "AP50") : everyValue(scores), { domain: [0, 100] }, compares);
}

interface Curve {
  readonly name: string;
  readonly curve: readonly CurvePoint[];
  readonly dot?: CurvePoint;
}

function drawCurves(id: string, curves: readonly Curve[], color: PlotLibrary.ScaleOptions): void {
  const points = curves.flatMap(({ name, curve }) => curve.map((point) => ({ name, ...point })));
  const dots = curves.flatMap(({ name, dot }) => (dot ? { name, ...dot } : []));
  const at = { x: "recall", y: "precision" };
  const label = {
    ...at,
    text: ({ threshold }: CurvePoint) => `threshold ${threshold}`,
    dx: -10,
    dy: 14,
    textAnchor: "end" as const,
  };
  draw(id, {
    height: 380,
    marginTop: 28,
    x: { domain: [0, 100], percent: true },
    y: { domain: [0, 100], percent: true },
    color,
    marks: [
      Plot.line(points, { ...at, z: "name", stroke: "name", channels: { threshold: "threshold" }, tip: true }),
      Plot.dot(dots, { ...at, fill: "name", stroke: "white", r: 6 }),
      Plot.text(curves.length > 1 ? [] : dots, { ...label, fill: "currentColor", stroke: "white" }),
    ],
  });
}

function drawClasses({ classes = [] }: ChartRun, index: number): void {
  const curves = classes.map(({ shipped, ...own }) => ({ ...own, dot: shipped }));
  drawCurves(`classes-${index}`, curves, { domain: classes.map(({ name }) => name), legend: true });
}

function drawAlarms(id: string, label: string, valueOf: (figures: AlarmFigures) => number | null): void {
  const place = (figures: AlarmFigures) => ({ x: figures.falseAlarmsPerHour, y: valueOf(figures) });
  const points = runs.flatMap(({ name: run, alarms }) =>
    (alarms?.curves.points ?? []).flatMap((own, index) => {
      const name = alarms!.classes[index]!;
      return own.map((point) => ({ run, name, series: `${run} ${name}`, level: point.score, ...place(point) }));
    }),
  );
  const chosen = runs.flatMap(({ name: run, alarms }) => (alarms ? { run, ...place(alarms) } : []));
  const at = { x: "x", y: "y" };
  draw(id, {
    marginTop: 28,
    x: { type: "sqrt", zero: true, label: "false alarms an hour" },
    y: { zero: true, label },
    color: byRun,
    marks: [
      Plot.line(points, {
        ...at,
        z: "series",
        stroke: "run",
        marker: "dot",
        channels: { level: "level", class: "name" },
        tip: true,
      }),
      Plot.dot(chosen, { ...at, fill: "run", stroke: "white", r: 6 }),
    ],
  });
}

function drawSizes({ sizes = [], anchors }: ChartRun, index: number): void {
  const cells = sizes.map(({ box: [x1, y1, x2, y2], count }) => ({ x1, y1, x2, y2, targets: count }));
  const sides = [...sizes.flatMap(({ box }) => box), ...anchors.flatMap(({ width, height }) => [width, height])];
  const [low, high] = [
    Math.floor(Math.log2(Math.min(...sides) / 1.05)),
    Math.ceil(Math.log2(1.05 * Math.max(...sides))),
  ];
  const ticks = Array.from({ length: high - low + 1 }, (_, octave) => 2 ** (low + octave));
  const axis = { type: "log" as const, base: 2, domain: [2 ** low, 2 ** high], ticks, tickFormat: "~g" };
  const crosses = { x: "width", y: "height", symbol: "times", r: 6 };
  draw(`sizes-${index}`, {
    height: 340,
    marginTop: 28,
    x: { ...axis, label: "width, px" },
    y: { ...axis, label: "height, px" },
    color: { type: "sqrt", scheme: "YlGnBu", zero: true, range: [0.1, 0.9], legend: true, label: "targets" },
    marks: [
      Plot.rect(cells, { x1: "x1", y1: "y1", x2: "x2", y2: "y2", fill: "targets", tip: true }),
      Plot.dot(anchors, { ...crosses, stroke: "white", strokeWidth: 5 }),
      Plot.dot(anchors, { ...crosses, stroke: "#dc2626", strokeWidth: 2.5 }),
    ],
  });
}

// The choice of axis is kept in the address, so that it outlives a reload.
const byTime = document.getElementById("by-time")!;
byTime.checked = location.hash === BY_TIME;
byTime.onchange = () => {
  location.hash = byTime.checked ? BY_TIME : "#steps";
  drawHistory(byTime.checked ? "minutes" : "step");
};
drawHistory(byTime.checked ? "minutes" : "step");
drawCurves(
  "curve",
  runs.map((run) => ({ ...run, dot: run.suggested })),
  byRun,
);
runs.forEach(drawClasses);
drawAlarms("alarmed", "% of clips with a target", (at) => (100 * at.clipsAlarmed) / at.clipsWithTarget);
drawAlarms("wait", "seconds", (at) => at.medianTimeToAlarm);
runs.forEach((run, index) => run.sizes && drawSizes(run, index));
document.getElementById("written")!.textContent = new Date(written).toLocaleString();
if (isTraining && Date.now() - written < STALE_MS) setTimeout(() => location.reload(), RELOAD_MS);
