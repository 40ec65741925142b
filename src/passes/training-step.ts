/** Turns loss terms into one program: forward, backward, the optimiser and running statistics. */
import * as ir from "../ir/index.js";
import type { Program, Tensor, Variable } from "../ir/index.js";
import type { Optimizer } from "../plan.js";
import { differentiate } from "./differentiate.js";

/** The scalar input that takes each step's learning rate. */
export const RATE_INPUT = "rate";

const ADAM_EPSILON = 1e-8;
/** Keeps the clipping factor finite when every gradient is zero. */
const CLIP_EPSILON = 1e-6;

type Updates = Record<string, Tensor>;
/** Gives a weight's new value, and records its optimiser state in the step's updates. */
type UpdateRule = (weight: Variable, gradient: Tensor) => Tensor;

/** Reads a piece of optimiser state, records `next` of it, and returns that. */
function advance(
  updates: Updates,
  name: string,
  shape: ir.Shape,
  start: number,
  next: (old: Tensor) => Tensor,
): Tensor {
  // No spec can bind a name with a colon, so these never meet a layer's.
  const state: Variable = {
    name: `optimizer:${name}`,
    shape,
    role: "optimizer",
    initial: { kind: "constant", value: start },
  };
  return (updates[state.name] = next(ir.variable(state)));
}

function blend(old: Tensor, latest: Tensor, latestShare: number): Tensor {
  return ir.add(ir.mul(old, 1 - latestShare), ir.mul(latest, latestShare));
}

/** Both rules are PyTorch's. */
function updateRule(optimizer: Optimizer, rate: Tensor, updates: Updates): UpdateRule {
  const decays = (weight: Variable) => optimizer.weightDecay > 0 && weight.shape.length > 1;

  if (optimizer.kind === "sgd") {
    return (weight, gradient) => {
      const value = ir.variable(weight);
      const pull = decays(weight) ? ir.add(gradient, ir.mul(value, optimizer.weightDecay)) : gradient;
      const velocity = advance(updates, `velocity.${weight.name}`, weight.shape, 0, (old) =>
        ir.add(ir.mul(old, optimizer.momentum), pull),
      );
      return ir.sub(value, ir.mul(velocity, rate));
    };
  }

  const { beta1, beta2 } = optimizer;
  // The same average of a constant 1 is 1 - betaᵗ, the bias that both moments start with.
  const firstBias = advance(updates, "first_bias", [], 0, (old) => blend(old, ir.scalar(1), 1 - beta1));
  const secondBias = ir.sqrt(advance(updates, "second_bias", [], 0, (old) => blend(old, ir.scalar(1), 1 - beta2)));
  const stepSize = ir.div(ir.mul(rate, secondBias), firstBias);
  const epsilon = ir.mul(secondBias, ADAM_EPSILON);
  const shrinkage = ir.sub(1, ir.mul(rate, optimizer.weightDecay));
  return (weight, gradient) => {
    const first = advance(updates, `first.${weight.name}`, weight.shape, 0, (old) => blend(old, gradient, 1 - beta1));
    const second = advance(updates, `second.${weight.name}`, weight.shape, 0, (old) =>
      blend(old, ir.mul(gradient, gradient), 1 - beta2),
    );
    const value = decays(weight) ? ir.mul(ir.variable(weight), shrinkage) : ir.variable(weight);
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

/** The outputs are the loss terms, measured before the update. */
export function trainingStep(losses: Record<string, Tensor>, optimizer: Optimizer): Program {
  const loss = sum(Object.values(losses));
  const gradients = clipped(differentiate(loss), optimizer.clip);
  const updates: Updates = {};
  const update = updateRule(optimizer, ir.input(RATE_INPUT, []), updates);
  for (const weight of ir.variablesOf([loss])) {
    const gradient = gradients[weight.name];
    if (gradient) updates[weight.name] = update(weight, gradient);
  }
  updateRunningStatistics(loss, updates);
  return { outputs: losses, updates };
}
