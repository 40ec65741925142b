/** Checks on the weights that a detector's graphs read. */
import * as ir from "../../graph/ir/index.js";
import { rules } from "../../graph/ir/operators.js";
import type { TrainingPlan } from "../plan.js";
import { bindingsIn } from "./flatten.js";
import type { Instance } from "./instance.js";
import type { Site } from "./run.js";

export const isWithin = (name: string, layer: string): boolean => name.startsWith(`${layer}.`);

export const isFrozen = (name: string, { freeze }: TrainingPlan) => freeze.some((layer) => isWithin(name, layer));

export function weightsOf(roots: readonly ir.Tensor[]): ir.Variable[] {
  return ir.variablesOf(roots).filter(({ role }) => role === "weight");
}

/** The names of the weights that a gradient of `loss` arrives at. */
function trainedBy(loss: ir.Tensor): string[] {
  const reached = new Set([loss]);
  for (const node of reached) {
    if (rules[node.op].gradient === "blocked") continue;
    for (const operand of node.inputs) if (operand.dtype === "float32") reached.add(operand);
  }
  return [...reached].flatMap((node) =>
    node.op === "variable" && node.attrs.role === "weight" ? node.attrs.name : [],
  );
}

export function siteOfWeight(name: string, instance: Instance): Site {
  return instance.siteOf(bindingsIn(instance.detector.top).find(({ path }) => isWithin(name, path))?.path ?? "output");
}

/** Two graphs of `output` must hold the same weights. A loss's graph need agree only on those they share. */
export function checkSameWeights(
  expected: readonly ir.Variable[],
  found: readonly ir.Variable[],
  extent: "all" | "shared",
  instance: Instance,
): void {
  const differing = (these: readonly ir.Variable[], those: readonly ir.Variable[]) => {
    const shapes = new Map(those.map(({ name, shape }) => [name, shape]));
    return these.find(({ name, shape }) => {
      const other = shapes.get(name);
      return other ? !ir.sameShape(shape, other) : extent === "all";
    });
  };
  const culprit = differing(expected, found) ?? differing(found, expected);
  if (culprit) siteOfWeight(culprit.name, instance).error("size-dependent-weights", culprit.name);
}

export function checkTraining(
  deployed: readonly ir.Variable[],
  losses: Readonly<Record<string, ir.Tensor>>,
  plan: TrainingPlan,
  instance: Instance,
): void {
  const read = weightsOf(Object.values(losses));
  checkSameWeights(deployed, read, "shared", instance);

  const trained = new Set<string>();
  for (const [name, term] of Object.entries(losses)) {
    const reached = trainedBy(term);
    if (reached.length === 0 && term.op !== "constant") instance.siteOfTerm(name).error("constant-loss", name);
    for (const weight of reached) trained.add(weight);
  }
  if (instance.run.report.failed) return;
  if ([...trained].every((name) => isFrozen(name, plan)))
    return void instance.siteOf(trained.size > 0 ? "train.freeze" : "train.loss").error("constant-loss", "train.loss");

  const named = { "train.init": plan.init.map(({ layer }) => layer), "train.freeze": plan.freeze };
  for (const [path, layers] of Object.entries(named)) {
    const idle = layers.filter((layer) => !read.some(({ name }) => isWithin(name, layer)));
    for (const layer of idle) instance.siteOf(path).error("no-weights", layer);
  }
  const untrained = deployed.find(({ name }) => !trained.has(name));
  if (untrained) siteOfWeight(untrained.name, instance).error("untrained-weights", untrained.name);
}
