/** A graph with named roots, and the ways to walk and rebuild one. */
import type { HostTensor, HostTensors } from "../../base/host-tensor.js";
import { makeNode } from "./operators.js";
import type { Variable } from "./ops/sources.js";
import { GraphError, type Node, type Op, type Operands, type Tensor } from "./tensor.js";

/** One engine call. Every read of a variable sees its value from before the call's updates. */
export interface Program {
  readonly outputs: Readonly<Record<string, Tensor>>;
  /** New values, by variable name. The graph must also read each of these variables. */
  readonly updates?: Readonly<Record<string, Tensor>>;
  /** The variables' values, in a program that is deployed with them. */
  readonly weights?: HostTensors;
}

/** The values of a constant, or of a deployed program's variable. */
export function storedValues({ weights }: Program, node: Tensor): HostTensor["data"] | undefined {
  return node.op === "constant"
    ? node.attrs.data
    : node.op === "variable"
      ? weights?.[node.attrs.name]?.data
      : undefined;
}

export function rootsOf({ outputs, updates = {} }: Program): Tensor[] {
  return [...Object.values(outputs), ...Object.values(updates)];
}

/** Everything that `roots` reach, operands first. Iterative, as graphs outgrow the call stack. */
export function topologicalOrder(roots: readonly Tensor[]): Tensor[] {
  const done = new Set<Tensor>();
  const pending = roots.toReversed();
  for (let node = pending.at(-1); node; node = pending.at(-1)) {
    const missing = node.inputs.filter((operand) => !done.has(operand));
    if (missing.length > 0) pending.push(...missing.reverse());
    else {
      done.add(node);
      pending.pop();
    }
  }
  return [...done];
}

/** Computes a `T` for every node from its operands' `T`s, and returns the look-up. */
export function foldGraph<T>(
  roots: readonly Tensor[],
  visit: <K extends Op>(node: Node<K>, operands: Operands<K, T>) => T,
): (node: Tensor) => T {
  const results = new Map<Tensor, T>();
  const resultOf = (node: Tensor): T => {
    const result = results.get(node);
    if (result === undefined) throw new GraphError(`a ${node.op} node lies outside the graph`);
    return result;
  };
  for (const node of topologicalOrder(roots)) {
    results.set(node, visit<Op>(node, node.inputs.map(resultOf) as unknown as Operands<Op, T>));
  }
  return resultOf;
}

/** An entry that the graph's construction guarantees. */
export function named<T>(record: Readonly<Record<string, T>>, name: string): T {
  const value = record[name];
  if (value === undefined) throw new GraphError(`nothing is named ${name}`);
  return value;
}

export function remembered<Key, Value>(known: Map<Key, Value>, key: Key, compute: () => Value): Value {
  if (!known.has(key)) known.set(key, compute());
  return known.get(key)!;
}

export function mapValues<From, To>(
  record: Readonly<Record<string, From>>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/** The same operator and settings, on as many other operands. */
export function withOperands(node: Tensor, operands: readonly Tensor[]): Tensor {
  const unchanged = operands.every((operand, index) => operand === node.inputs[index]);
  return unchanged ? node : makeNode<Op>(node.op, operands as Tensor["inputs"], node.attrs);
}

/** Rebuilds a program from the leaves up. `replace` sees each node with its new operands, and as it was. */
export function rewrite(program: Program, replace: (node: Tensor, original: Tensor) => Tensor): Program {
  const rebuilt = foldGraph<Tensor>(rootsOf(program), (node, operands) =>
    replace(withOperands(node as Tensor, operands), node as Tensor),
  );
  return {
    ...program,
    outputs: mapValues(program.outputs, rebuilt),
    updates: mapValues(program.updates ?? {}, rebuilt),
  };
}

/** Who reads each node. A root counts as one of its own readers, since the caller reads it. */
export function readersIn(program: Program): (node: Tensor) => readonly Tensor[] {
  const roots = rootsOf(program);
  const readers = new Map(topologicalOrder(roots).map((node) => [node, new Array<Tensor>()]));
  for (const node of readers.keys()) for (const operand of new Set(node.inputs)) readers.get(operand)?.push(node);
  for (const root of roots) readers.get(root)?.push(root);
  return (node) => readers.get(node) ?? [];
}

/** The variables that `roots` read, each once, in order of use. */
export function variablesOf(roots: readonly Tensor[]): Variable[] {
  const read = topologicalOrder(roots).filter((node) => node.op === "variable");
  return [...new Map(read.map(({ attrs }) => [attrs.name, attrs])).values()];
}

/** The inputs that `roots` need, each once. */
export function inputsOf(roots: readonly Tensor[]): Node<"input">[] {
  const fed = topologicalOrder(roots).filter((node) => node.op === "input");
  return [...new Map(fed.map((node) => [node.attrs.name, node])).values()];
}
