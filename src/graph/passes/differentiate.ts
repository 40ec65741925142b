/** Reverse-mode differentiation. A gradient is ordinary graph, so every back end can train. */
import * as ir from "../ir/index.js";
import type { Node, Op, Tensor } from "../ir/index.js";
import { rules } from "../ir/operators.js";

/** Undoes broadcasting. */
function sumTo(gradient: Tensor, shape: ir.Shape): Tensor {
  if (shape.length === 0) return ir.total(gradient);
  const repeated = [...shape.keys()].filter((axis) => shape[axis] !== gradient.shape[axis]);
  return ir.reduceSum(gradient, repeated);
}

function operandGradients<K extends Op>(node: Node<K>, dy: Tensor): readonly (Tensor | undefined)[] {
  const { gradient } = rules[node.op];
  if (gradient === "backward") throw new ir.GraphError(`${node.op} cannot be differentiated again`);
  return gradient === "blocked" ? [] : gradient(dy, node);
}

function isWeight(node: Tensor): node is Node<"variable"> {
  return node.op === "variable" && node.attrs.role === "weight";
}

/** The gradient of the scalar `loss` for each weight that it depends on, by the weight's name. */
export function differentiate(loss: Tensor): Record<string, Tensor> {
  ir.ensure(loss.shape.length === 0, "a loss must be a scalar", loss);
  const order = ir.topologicalOrder([loss]);

  const learnable = new Set<Tensor>();
  for (const node of order) {
    const passesGradient = rules[node.op].gradient !== "blocked";
    if (isWeight(node) || (passesGradient && node.inputs.some((operand) => learnable.has(operand))))
      learnable.add(node);
  }

  const accumulate = <Key>(sums: Map<Key, Tensor>, key: Key, term: Tensor) => {
    const earlier = sums.get(key);
    sums.set(key, earlier ? ir.add(earlier, term) : term);
  };
  const byNode = new Map<Tensor, Tensor>([[loss, ir.scalar(1)]]);
  const byWeight = new Map<string, Tensor>();
  for (const node of order.reverse()) {
    const dy = byNode.get(node);
    if (!dy) continue;
    if (isWeight(node)) accumulate(byWeight, node.attrs.name, dy);
    const gradients = operandGradients<Op>(node, dy);
    node.inputs.forEach((operand, index) => {
      const gradient = gradients[index];
      if (gradient && learnable.has(operand)) accumulate(byNode, operand, sumTo(gradient, operand.shape));
    });
  }
  return Object.fromEntries(byWeight);
}
