/** Does on the host, once, the arithmetic on weights that other passes leave in a graph. */
import type { HostTensor } from "../../base/host-tensor.js";
import * as ir from "../ir/index.js";
import type { Program, Shape, Tensor } from "../ir/index.js";

type Values = HostTensor["data"];

/** Visits each element of `whole` in order, with the index that it broadcasts from in `part`. */
function eachPlace(whole: Shape, part: Shape, visit: (index: number, partIndex: number) => void): void {
  // Trailing axes that `part` lacks, or has in full, are one run.
  const follows = ir.elementCount(part) > 1 && part.at(-1) === whole.at(-1);
  const outer = whole.findLastIndex((size, axis) => (part[axis] ?? 1) !== (follows ? size : 1)) + 1;
  const run = ir.elementCount(whole.slice(outer));
  let index = 0;
  const walk = (axis: number, partIndex: number): void => {
    if (axis === outer) {
      for (let step = 0; step < run; step++) visit(index++, follows ? partIndex * run + step : partIndex);
      return;
    }
    const size = Number(part[axis]);
    for (let at = 0; at < Number(whole[axis]); at++) walk(axis + 1, partIndex * size + (size === 1 ? 0 : at));
  };
  walk(0, 0);
}

const ARITHMETIC = {
  add: (a: number, b: number) => a + b,
  sub: (a: number, b: number) => a - b,
  mul: (a: number, b: number) => a * b,
  div: (a: number, b: number) => a / b,
};

/** How to compute a node from its operands' values, where this pass can. */
function recipeFor(node: Tensor): ((valuesOf: (operand: Tensor) => Values) => Values) | undefined {
  const blank = () => new Float32Array(ir.elementCount(node.shape));
  switch (node.op) {
    case "reshape":
    case "stop_gradient":
      return (valuesOf) => valuesOf(node.inputs[0]);
    case "sqrt":
      return (valuesOf) => valuesOf(node.inputs[0]).map(Math.sqrt);
    case "add":
    case "sub":
    case "mul":
    case "div":
      return (valuesOf) => {
        const [a, b] = node.inputs;
        const [result, first, second, combine] = [blank(), valuesOf(a), valuesOf(b), ARITHMETIC[node.op]];
        if (first.length === result.length) result.set(first);
        else eachPlace(node.shape, a.shape, (index, from) => (result[index] = Number(first[from])));
        eachPlace(node.shape, b.shape, (index, from) => (result[index] = combine(result[index]!, second[from]!)));
        return result;
      };
    case "reduce_sum":
      return (valuesOf) => {
        const [result, terms] = [blank(), valuesOf(node.inputs[0])];
        eachPlace(node.inputs[0].shape, node.shape, (index, to) => (result[to]! += terms[index]!));
        return result;
      };
    case "concat":
      return (valuesOf) => {
        const [result, rows] = [blank(), ir.elementCount(node.shape.slice(0, node.attrs.axis))];
        for (let row = 0, at = 0; row < rows; row++) {
          for (const part of node.inputs.map(valuesOf)) {
            const length = part.length / rows;
            result.set(part.subarray(row * length, (row + 1) * length), at);
            at += length;
          }
        }
        return result;
      };
    default:
      return undefined;
  }
}

/** Each result is a new variable, named after the first weight in it. The weights returned are those still read. */
export function precomputeWeights(program: Program): Program {
  const weights = { ...program.weights };
  const valuesOf = (leaf: Tensor) => ir.storedValues({ ...program, weights }, leaf)!;

  // A layer that is applied to several maps is folded for each, and stored once.
  const known = new Map<string, Tensor>();
  const keyOf = (leaf: Tensor) => (leaf.op === "variable" ? leaf.attrs.name : [leaf.shape, [...valuesOf(leaf)]]);

  const computed = ir.rewrite(program, (node) => {
    const [recipe, operands] = [recipeFor(node), [...node.inputs]];
    const first = operands.find((operand) => operand.op === "variable");
    if (!recipe || !first || !operands.every(({ op }) => op === "variable" || op === "constant")) return node;
    return ir.remembered(known, JSON.stringify([node.op, node.attrs, operands.map(keyOf)]), () => {
      let name = first.attrs.name;
      for (let copy = 1; name in weights; copy++) name = `${first.attrs.name.replace(/:\d+$/, "")}:${copy}`;
      weights[name] = { shape: node.shape, data: recipe(valuesOf) };
      return ir.variable({ ...first.attrs, name, shape: node.shape });
    });
  });
  const read = ir.variablesOf(ir.rootsOf(computed));
  return { ...computed, weights: Object.fromEntries(read.map(({ name }) => [name, ir.named(weights, name)])) };
}
