/** Keeps chosen variables as they are in training. A batch norm whose statistics are kept normalises by them. */
import * as ir from "../ir/index.js";
import type { Tensor, Variable } from "../ir/index.js";

export function freeze(
  losses: Record<string, Tensor>,
  isFrozen: (variable: Variable) => boolean,
): Record<string, Tensor> {
  return ir.rewrite({ outputs: losses }, (node) => {
    if (node.op === "variable")
      return node.attrs.role === "weight" && isFrozen(node.attrs) ? ir.stopGradient(node) : node;
    if (node.op !== "batch_norm") return node;
    const { running, epsilon } = node.attrs;
    if (!running || !isFrozen(running.mean)) return node;
    return ir.frozenNorm(...node.inputs, ir.variable(running.mean), ir.variable(running.variance), epsilon);
  }).outputs;
}
