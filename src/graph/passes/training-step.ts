/** Turns loss terms into one program: forward, backward, the optimiser and running statistics. */
import * as ir from "../ir/index.js";
import type { Program, Tensor, Variable } from "../ir/index.js";
import type { Optimizer } from "../optimizer.js";
import { withAverages } from "./average.js";
import { differentiate } from "./differentiate.js";
import { optimize } from "./optimize.js";
import { isWideMatrix, orthogonalize } from "./orthogonalize.js";

/** The scalar input that takes each step's learning rate. */
export const RATE_INPUT = "rate";

const ADAM_EPSILON = 1e-8;
/** Keeps the clipping factor finite when every gradient is zero. */
const CLIP_EPSILON = 1e-6;

export type TrainingPrograms = { step: Program; update?: Program };

type Updates = Record<string, Tensor>;
/** Gives a weight's new value, and records its optimiser state in the step's updates. */
type UpdateRule = (weight: Variable, gradient: Tensor) => Tensor;

function optimizerState(name: string, shape: ir.Shape): Variable {
  // No spec can bind a name with a colon, so these never meet a layer's.
  return { name: `optimizer:${name}`, shape, role: "optimizer", initial: { kind: "constant", value: 0 } };
}

/** Reads a piece of optimiser state, records `next` of it, and returns that. */
function advance(updates: Updates, name: string, shape: ir.Shape, next: (old: Tensor) => Tensor): Tensor {
  const state = optimizerState(name, shape);
  return (updates[state.name] = next(ir.variable(state)));
}

function blend(old: Tensor, latest: Tensor, latestShare: number): Tensor {
  return ir.add(ir.mul(old, 1 - latestShare), ir.mul(latest, latestShare));
}

/** SGD and AdamW are PyTorch's. */
function updateRule(optimizer: Optimizer, rate: Tensor, updates: Updates): UpdateRule {
  const decays = (weight: Variable) => optimizer.weightDecay > 0 && weight.shape.length > 1;

  if (optimizer.kind === "sgd") {
    return (weight, gradient) => {
      const value = ir.variable(weight);
      const pull = decays(weight) ? ir.add(gradient, ir.mul(value, optimizer.weightDecay)) : gradient;
      const velocity = advance(updates, `velocity.${weight.name}`, weight.shape, (old) =>
        ir.add(ir.mul(old, optimizer.momentum), pull),
      );
      return ir.sub(value, ir.mul(velocity, rate));
    };
  }

  const { beta1, beta2 } = optimizer;
  // The same average of a constant 1 is 1 - betaᵗ, the bias that both moments start with.
  const firstBias = advance(updates, "first_bias", [], (old) => blend(old, ir.scalar(1), 1 - beta1));
  const secondBias = ir.sqrt(advance(updates, "second_bias", [], (old) => blend(old, ir.scalar(1), 1 - beta2)));
  const stepSize = ir.div(ir.mul(rate, secondBias), firstBias);
  const epsilon = ir.mul(secondBias, ADAM_EPSILON);
  const shrinkage = ir.sub(1, ir.mul(rate, optimizer.weightDecay));
  return (weight, gradient) => {
    const value = decays(weight) ? ir.mul(ir.variable(weight), shrinkage) : ir.variable(weight);
    if (optimizer.kind === "muon" && isWideMatrix(weight.shape)) {
      const toward = (old: Tensor) => blend(old, gradient, 1 - optimizer.momentum);
      const velocity = advance(updates, `velocity.${weight.name}`, weight.shape, toward);
      // Blending once more looks a step ahead, as Nesterov's momentum does.
      return ir.sub(value, ir.mul(orthogonalize(toward(velocity)), rate));
    }
    const first = advance(updates, `first.${weight.name}`, weight.shape, (old) => blend(old, gradient, 1 - beta1));
    const second = advance(updates, `second.${weight.name}`, weight.shape, (old) =>
      blend(old, ir.mul(gradient, gradient), 1 - beta2),
    );
    return ir.sub(value, ir.mul(ir.div(first, ir.add(ir.sqrt(second), epsilon)), stepSize));
  };
}

function clipped(gradients: Record<string, Tensor>, limit: number): Record<string, Tensor> {
  if (limit === 0) return gradients;
  const norm = ir.sqrt(sum(Object.values(gradients).map((gradient) => ir.total(ir.mul(gradient, gradient)))));
  const factor = ir.minimum(ir.div(limit, ir.add(norm, CLIP_EPSILON)), 1);
  return ir.mapValues(gradients, (gradient) => ir.mul(gradient, factor));
}

/** A batch norm that is applied several times moves its averages once for each, in order. */
function updateRunningStatistics(loss: Tensor, updates: Updates): void {
  for (const node of ir.topologicalOrder([loss])) {
    if (node.op !== "batch_norm" || !node.attrs.running) continue;
    for (const of of ["mean", "variance"] as const) {
      const average = node.attrs.running[of];
      const old = updates[average.name] ?? ir.variable(average);
      updates[average.name] = blend(old, ir.batchStatistic(node, of), node.attrs.running.momentum);
    }
  }
}

export function sum(terms: readonly Tensor[]): Tensor {
  return terms.reduce((total, term) => ir.add(total, term));
}

function applyGradients(
  weights: readonly Variable[],
  gradients: Record<string, Tensor>,
  optimizer: Optimizer,
  updates: Updates,
): void {
  const limited = clipped(gradients, optimizer.clip);
  const update = updateRule(optimizer, ir.input(RATE_INPUT, []), updates);
  for (const weight of weights) {
    const gradient = limited[weight.name];
    if (!gradient) continue;
    const [old, moved, rates] = [ir.variable(weight), update(weight, gradient), optimizer.rowRates?.[weight.name]];
    const byRow =
      rates &&
      ir.constant(
        rates,
        weight.shape.map((size, axis) => (axis === 0 ? size : 1)),
      );
    updates[weight.name] = byRow ? ir.add(old, ir.mul(ir.sub(moved, old), byRow)) : moved;
  }
}

/** The outputs are the loss terms, measured before the update. */
export function trainingStep(losses: Record<string, Tensor>, optimizer: Optimizer): Program {
  const loss = sum(Object.values(losses));
  const updates: Updates = {};
  applyGradients(ir.variablesOf([loss]), differentiate(loss), optimizer, updates);
  updateRunningStatistics(loss, updates);
  return { outputs: losses, updates };
}

/**
 * `step` runs once for each of a batch's `parts`. With more than one, it only adds its gradients to
 * a stored mean, and `update` then moves the weights by that mean and clears it.
 */
function stepInParts(losses: Record<string, Tensor>, optimizer: Optimizer, parts: number): TrainingPrograms {
  const loss = sum(Object.values(losses));
  const gradients = differentiate(ir.div(loss, parts));
  const weights = ir.variablesOf([loss]).filter(({ name }) => gradients[name]);

  const [gathering, applying, means]: [Updates, Updates, Updates] = [{}, {}, {}];
  for (const { name, shape } of weights) {
    const mean = optimizerState(`gradient.${name}`, shape);
    means[name] = ir.variable(mean);
    gathering[mean.name] = ir.add(ir.variable(mean), ir.named(gradients, name));
    const single = shape.map(() => 1);
    applying[mean.name] = ir.broadcast(ir.constant([0], single), shape);
  }
  updateRunningStatistics(loss, gathering);
  applyGradients(weights, means, optimizer, applying);
  // An engine runs only what an output needs, so there must be one.
  return {
    step: { outputs: losses, updates: gathering },
    update: { outputs: { done: ir.scalar(1) }, updates: applying },
  };
}

/** `horizon` is that of the weights' average, or 0 for none. */
export function trainingPrograms(
  terms: Record<string, Tensor>,
  optimizer: Optimizer,
  parts: number,
  horizon = 0,
): TrainingPrograms {
  const losses = optimize({ outputs: terms }, "losses").outputs;
  const programs: TrainingPrograms =
    parts === 1 ? { step: trainingStep(losses, optimizer) } : stepInParts(losses, optimizer, parts);
  if (horizon === 0) return programs;
  const { step, update } = programs;
  const updates = { ...step.updates, ...update?.updates };
  const moving = ir.variablesOf(Object.values(updates)).filter((each) => ir.isOfNetwork(each) && updates[each.name]);
  return { ...programs, [update ? "update" : "step"]: withAverages(update ?? step, moving, horizon) };
}
