/** The parts of a report that set a detector's classes side by side. */
import { sumOf } from "../base/lists.js";
import { markup, type Markup } from "../base/markup.js";
import { confusionOf } from "../scoring/confusion.js";
import { precisionRecall } from "../scoring/curve.js";
import type { Scoring } from "../scoring/metrics.js";
import type { ByClass } from "./findings.js";
import { grouped } from "./spec/summary.js";

/** More would neither fit a phone nor have a colour each. */
const MOST_CLASSES = 10;

/** Of more classes, those with the most mistakes are kept, and the rest count as one. */
export function byClass({ verdicts, metrics }: Scoring): ByClass {
  const cells = confusionOf(verdicts);
  const countWhere = (holds: (cell: (typeof cells)[number]) => boolean) =>
    sumOf(cells.filter(holds), ({ count }) => count);
  const mistakes = metrics.classes.map((_, label) =>
    countWhere(({ truth, found }) => (truth === label) !== (found === label)),
  );
  const labels = [...mistakes.keys()]
    .sort((a, b) => mistakes[b]! - mistakes[a]!)
    .slice(0, MOST_CLASSES)
    .sort((a, b) => a - b);
  const others = metrics.classes.length - labels.length;
  const background = labels.length + Math.sign(others);
  const placeOf = (label: number | null) =>
    label === null ? background : labels.includes(label) ? labels.indexOf(label) : labels.length;
  const confusion = Array.from({ length: background + 1 }, () => new Array<number>(background + 1).fill(0));
  for (const { truth, found, count } of cells) confusion[placeOf(truth)]![placeOf(found)]! += count;

  const classes = labels.map((label) => {
    const { name, threshold, boxes } = metrics.classes[label]!;
    const own = <T extends { label: number }>(items: readonly T[]) => items.filter((item) => item.label === label);
    const { curve } = precisionRecall({ targets: own(verdicts.targets), guesses: own(verdicts.guesses) });
    const hits = countWhere(({ truth, found }) => truth === label && found === label);
    const reported = countWhere(({ found }) => found === label);
    const shipped = boxes * reported > 0 ? { threshold, precision: hits / reported, recall: hits / boxes } : undefined;
    return { name, curve, shipped };
  });
  return { classes, others, confusion };
}

export function confusionTable({ classes, others, confusion }: ByClass, title: string): Markup {
  const names = [...classes.map(({ name }) => name), ...(others > 0 ? [`${others} others`] : []), "nothing"];
  const rows = confusion.map((counts, truth) => {
    const total = Math.max(1, sumOf(counts, Number));
    const cells = counts.map((count, found) => {
      const colour = `rgb(${truth === found ? "60 169 81" : "224 72 58"} / ${((0.6 * count) / total).toFixed(2)})`;
      return markup`<td style="background:${colour}">${count > 0 && grouped(count)}</td>`;
    });
    return markup`<tr><th><bdi>${names[truth]}</bdi></th>${cells}</tr>`;
  });
  const heads = names.map((name) => markup`<th><bdi>${name}</bdi></th>`);
  return markup`<section><h3>${title}</h3><table class="confusion"><tr><td></td>${heads}</tr>${rows}</table>
<p class="aside">A row is what was labelled, and a column what was reported there, at the model's thresholds and IoU 0.5.</p></section>`;
}
