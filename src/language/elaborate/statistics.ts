/** Warnings of statistics that are not the same in deployment as in training, or that nothing ever sets. */
import { groupBy } from "../../base/lists.js";
import * as ir from "../../graph/ir/index.js";
import { printProgram } from "../../graph/ir/print.js";
import { formatSize } from "../../vision/size.js";
import type { Report } from "../syntax/diagnostics.js";
import type { Examination } from "./examine.js";
import { isWithin, siteOfWeight } from "./weights.js";

const layerOf = ({ name }: ir.Variable) => name.slice(0, name.lastIndexOf("."));

function warnOfPooledCrops({ deployed: { run }, output, plan }: Examination, report: Report): void {
  if (!output || !run.input || !plan?.window) return;
  const [crop, frame] = [formatSize(plan.window), formatSize(run.input.size)];
  const read = new Set(ir.topologicalOrder([output.boxes, output.scores]));
  const pooling = run.poolings.find(({ result }) => read.has(result));
  if (pooling && crop !== frame) report.add(pooling.site.location(), "pooled-crop", crop, frame);
}

function warnOfSharedNorms({ deployed, losses }: Examination, report: Report): void {
  const uses = ir.topologicalOrder(Object.values(losses)).flatMap((node) => {
    return node.op === "batch_norm" && node.attrs.running ? { map: node.inputs[0], ...node.attrs.running } : [];
  });
  for (const [layer, own] of groupBy(uses, ({ mean }) => layerOf(mean))) {
    if (own.length === 1) continue;
    // A spec may compute one map twice.
    const maps = new Set(own.map(({ map }) => printProgram({ outputs: { map } })));
    if (maps.size > 1) report.add(siteOfWeight(`${layer}.`, deployed).location(), "shared-norm", layer, maps.size);
  }
}

/** In training, only a frozen norm reads its statistics. */
function warnOfUnloadedNorms({ deployed, losses, plan }: Examination, report: Report): void {
  const isLoaded = (name: string) => plan?.init?.some(({ layer }) => isWithin(name, layer));
  const unset = ir
    .variablesOf(Object.values(losses))
    .filter(({ name, role }) => role === "statistic" && !isLoaded(name));
  const [first, ...others] = new Set(unset.map(layerOf));
  if (first) report.add(siteOfWeight(`${first}.`, deployed).location(), "frozen-unloaded", first, others.length);
}

/** For a detector that evaluates without error. */
export function warnOfStatistics(examination: Examination, report: Report): void {
  for (const warn of [warnOfPooledCrops, warnOfSharedNorms, warnOfUnloadedNorms]) warn(examination, report);
}
