/** Checks what no single node's type rule can see, and that passes kept every rule. */
import { makeNode } from "./operators.js";
import { rootsOf, topologicalOrder, type Program } from "./program.js";
import { ANY_BATCH, ensure, formatType, type Op, type Tensor } from "./tensor.js";

export function verify(program: Program): void {
  const named = new Map<string, Tensor>();
  for (const node of topologicalOrder(rootsOf(program))) {
    const expected = makeNode<Op>(node.op, node.inputs, node.attrs);
    ensure(formatType(expected) === formatType(node), `${node.op} has the wrong type`, node, expected);
    const isSize = (size: number) => Number.isInteger(size) && (size > 0 || size === ANY_BATCH);
    ensure(node.shape.every(isSize), `${node.op} is empty or has a fractional size`, node);

    if (node.op !== "input" && node.op !== "variable") continue;
    const key = `${node.op} ${node.attrs.name}`;
    const first = named.get(key) ?? node;
    ensure(formatType(first) === formatType(node), `${key} has two types`, first, node);
    named.set(key, node);
  }
  for (const [name, value] of Object.entries(program.updates ?? {})) {
    const target = named.get(`variable ${name}`);
    ensure(target !== undefined, `${name} is updated but never read`, value);
    ensure(formatType(target) === formatType(value), `the update of ${name} changes its type`, target, value);
  }
}
