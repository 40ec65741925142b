/** A sweep's results: each figure's mean and spread over the seeds. */
import { formatTable } from "../../base/table.js";
import { describeScope, type Scope } from "../../data/scope.js";
import type { Ending, Figures } from "./runs.js";
import type { Variant } from "./variants.js";

export type RunState =
  | Ending
  /** These two are taken up by the next call. */
  | { readonly status: "failed"; readonly error: string; readonly hint?: string }
  | { readonly status: "waiting" };

export type SweepRun = RunState & { readonly seed: number; readonly run: string };

export interface Spread {
  readonly mean: number;
  /** The sample's standard deviation; null for a single run. */
  readonly deviation: number | null;
}

export interface VariantResult extends Variant {
  readonly folder: string;
  /** Over the finished runs. Null when there is none, or when one diverged: the others' mean would flatter it. */
  readonly val: Record<keyof Figures, Spread> | null;
  readonly runs: readonly SweepRun[];
}

export interface SweepResult extends Scope {
  readonly steps: number;
  readonly seeds: number;
  readonly data: string;
  readonly synthetic: boolean;
  /** Whether every run has finished or diverged. */
  readonly complete: boolean;
  readonly variants: readonly VariantResult[];
}

const COLUMNS: readonly { figure: keyof Figures; heading: string; scale: number }[] = [
  ...(["ap", "ap50", "ap70", "ap75"] as const).map((figure) => ({ figure, heading: figure.toUpperCase(), scale: 100 })),
  { figure: "misses", heading: "misses", scale: 1 },
  { figure: "falseAlarms", heading: "false alarms", scale: 1 },
];

function spreadOf(values: readonly number[]): Spread {
  const mean = values.reduce((sum, value) => sum + value) / values.length;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  return { mean, deviation: values.length > 1 ? Math.sqrt(squares / (values.length - 1)) : null };
}

export const hasDiverged = ({ status }: SweepRun) => status === "diverged";
const figuresOf = (runs: readonly SweepRun[]) => runs.flatMap((run) => (run.status === "finished" ? run.val : []));

export function summarize(runs: readonly SweepRun[]): VariantResult["val"] {
  const finished = figuresOf(runs);
  if (finished.length === 0 || runs.some(hasDiverged)) return null;
  const spreads = COLUMNS.map(({ figure }) => [figure, spreadOf(finished.map((figures) => figures[figure]))]);
  return Object.fromEntries(spreads) as VariantResult["val"];
}

function formatSpread({ mean, deviation }: Spread, scale: number): string {
  return (deviation === null ? [mean] : [mean, deviation]).map((value) => (scale * value).toFixed(1)).join(" ± ");
}

function notesOn({ name, runs }: VariantResult): string[] {
  const notes = runs.flatMap((run) => {
    if (!("error" in run)) return [];
    const hint = "hint" in run && run.hint ? [`  hint: ${run.hint}`] : [];
    return [`${name}, seed ${run.seed}, ${run.status}: ${run.error}`, ...hint];
  });
  return runs.some(hasDiverged) ? [...notes, `${name} is not comparable, since it diverged`] : notes;
}

export function formatSweep({ steps, seeds, data, synthetic, complete, variants, ...scope }: SweepResult): string {
  const rows = [
    ["variant", "runs", ...COLUMNS.map(({ heading }) => heading)],
    ...variants.map(({ name, val, runs }) => [
      name,
      `${figuresOf(runs).length}/${seeds}`,
      ...COLUMNS.map(({ figure, scale }) => (val ? formatSpread(val[figure], scale) : "-")),
    ]),
  ];
  const notes = [...variants.flatMap(notesOn), ...(complete ? [] : ["not complete: the same command carries on"])];
  return [
    `${data}${synthetic ? " (SYNTHETIC)" : ""}, val split, at step ${steps}: mean ± standard deviation of the finished runs`,
    ...describeScope(scope),
    "",
    ...formatTable(rows),
    ...(notes.length > 0 ? ["", ...notes] : []),
  ].join("\n");
}
