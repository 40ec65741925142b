/** The table of a detector's own layers: what each is, gives and costs in deployment. */
import * as ir from "../../graph/ir/index.js";
import { formatSize } from "../../vision/size.js";
import type { LayerSummary } from "./detector.js";
import { bindingsIn } from "./flatten.js";
import type { Instance } from "./instance.js";
import { valuesWithin } from "./run.js";
import { gridOf, isTensor, widthOf, type TensorValue, type Value } from "./values.js";
import { isWithin } from "./weights.js";

const knownWithin = (values: readonly Value[]) => valuesWithin(values, (part) => part.known);

function kindOf(value: Value | undefined, path: string): string {
  const counts = new Map<string, number>();
  for (const part of knownWithin(value ? [value] : [])) {
    // No other scalar has a weight at its own path.
    const name = part.kind === "scalar" ? "Learned" : part.kind === "layer" && part.place.owner === path && part.name;
    if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  return [...counts].map(([name, count]) => (count === 1 ? name : `${count} x ${name}`)).join(", ");
}

function shapeOf(value: TensorValue): string {
  if (value.kind === "rows") return `${ir.dim(value.tensor, 1)} rows of ${widthOf(value)}`;
  if (value.kind !== "map") return String(widthOf(value));
  return `${formatSize(gridOf(value))}x${widthOf(value)}${value.stride ? ` /${value.stride}` : ""}`;
}

/** Each weight is used once for each cell, or row, of the result. */
function costOf(node: ir.Tensor): { weight: string; flops: number }[] {
  if (node.op !== "conv" && node.op !== "matmul") return [];
  const cells = ir.elementCount(node.op === "conv" ? node.shape.slice(2) : node.shape.slice(1, -1));
  return ir
    .variablesOf([node.inputs[1]])
    .map(({ name, shape }) => ({ weight: name, flops: 2 * cells * ir.elementCount(shape) }));
}

export function summarizeLayers(instance: Instance, roots: readonly ir.Tensor[]): LayerSummary[] {
  const nodes = new Set(ir.topologicalOrder(roots));
  const weights = ir.variablesOf(roots).filter(({ role }) => role === "weight");
  const costs = [...nodes].flatMap(costOf);
  return bindingsIn(instance.detector.top).flatMap(({ path }) => {
    const own = weights.filter(({ name }) => isWithin(name, path));
    if (own.length === 0) return [];
    const results = instance.run.applied.filter(({ owner }) => owner === path).map(({ result }) => result);
    const given = knownWithin(results).filter(isTensor);
    return {
      name: path,
      kind: kindOf(instance.valueOf(path), path),
      outputs: given.filter(({ tensor }) => nodes.has(tensor)).map(shapeOf),
      parameters: own.reduce((sum, { shape }) => sum + ir.elementCount(shape), 0),
      flops: costs.reduce((sum, { weight, flops }) => sum + (isWithin(weight, path) ? flops : 0), 0),
    };
  });
}
