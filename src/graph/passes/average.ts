/** A moving average of the weights and running statistics, which is deployed in their place. */
import type { HostTensors } from "../../base/host-tensor.js";
import * as ir from "../ir/index.js";
import type { Program, Variable } from "../ir/index.js";

const ZERO = { kind: "constant", value: 0 } as const;
const STEPS: Variable = { name: "optimizer:averaged_steps", shape: [], role: "optimizer", initial: ZERO };
/** No spec can bind a name with a colon, so these never meet a layer's. */
const TRAINING_STATE = /^(optimizer|average):/;

const averageName = (name: string) => `average:${name}`;
const averageOf = ({ name, shape }: Variable): Variable => ({
  name: averageName(name),
  shape,
  role: "average",
  initial: ZERO,
});

/**
 * `update` also moves the average of each of `variables`. Its horizon is the share `horizon` of the steps so far,
 * so it forgets the first weights at once, and needs no length: a run by the clock does not know its own.
 */
export function withAverages(update: Program, variables: readonly Variable[], horizon: number): Program {
  const steps = ir.add(ir.variable(STEPS), 1);
  const latestShare = ir.minimum(ir.div(1 / horizon, steps), 1);
  const updates = { ...update.updates, [STEPS.name]: steps };
  for (const variable of variables) {
    const [old, latest] = [ir.variable(averageOf(variable)), updates[variable.name] ?? ir.variable(variable)];
    updates[averageName(variable.name)] = ir.add(old, ir.mul(ir.sub(latest, old), latestShare));
  }
  return { ...update, updates };
}

/** `program` as it runs on `deployedWeights`, for an engine whose state is `variables`. */
export function onAverages(program: Program, variables: readonly Variable[]): Program {
  const names = new Set(variables.map(({ name }) => name));
  return ir.rewrite(program, (node) =>
    node.op === "variable" && names.has(averageName(node.attrs.name)) ? ir.variable(averageOf(node.attrs)) : node,
  );
}

/** What is scored, kept as best, exported and fine-tuned from: each weight's average where it has one, by its own name. */
export function deployedWeights(state: HostTensors): HostTensors {
  const hasAverages = Boolean(state[STEPS.name]?.data[0]);
  const own = Object.entries(state).filter(([name]) => !TRAINING_STATE.test(name));
  return Object.fromEntries(own.map(([name, latest]) => [name, (hasAverages && state[averageName(name)]) || latest]));
}
