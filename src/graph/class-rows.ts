/**
 * Which rows of the last layers' weights serve which class. It follows each score back through whatever only moves or
 * bends values, so it holds for any head: several anchors a cell, a background column, boxes and classes in one layer.
 */
import { sumOf } from "../base/lists.js";
import * as ir from "./ir/index.js";
import type { Shape, Tensor } from "./ir/index.js";

export const NO_CLASS = -1;

/** A class for each value of a tensor. */
type Classes = Int32Array;

const strideOf = (shape: Shape, axis: number) => ir.elementCount(shape.slice(axis + 1));

/** Where a node's value at `at` lies in its operand number `which`, if it comes from there. */
function placeIn(node: Tensor, which: number): ((at: number) => number | undefined) | undefined {
  const operand = node.inputs[which]!;
  const indexOf = (at: number, axis: number) => Math.floor(at / strideOf(node.shape, axis)) % ir.dim(node, axis);
  const shifted = (axis: number, shift: number) => (at: number) => {
    const [inner, index] = [strideOf(node.shape, axis), indexOf(at, axis) + shift];
    if (index < 0 || index >= ir.dim(operand, axis)) return undefined;
    return (Math.floor(at / inner / ir.dim(node, axis)) * ir.dim(operand, axis) + index) * inner + (at % inner);
  };
  switch (node.op) {
    case "transpose":
      return (at) => sumOf(node.attrs.order, (from, axis) => indexOf(at, axis) * strideOf(operand.shape, from));
    case "slice":
      return shifted(node.attrs.axis, node.attrs.start);
    case "concat": {
      const { axis } = node.attrs;
      return shifted(axis, -sumOf(node.inputs.slice(0, which), (part) => ir.dim(part, axis)));
    }
    case "conv":
    case "matmul":
      return undefined;
    default:
      return node.op === "reshape" || ir.sameShape(node.shape, operand.shape) ? (at) => at : undefined;
  }
}

/** The variable that an operand merely rearranges. */
function variableIn(node: Tensor): ir.Variable | undefined {
  if (node.op === "variable") return node.attrs;
  return node.op === "transpose" || node.op === "reshape" ? variableIn(node.inputs[0]) : undefined;
}

/** For 1×A×classes `scores`: by variable's name, the class of each row along its first axis. */
export function classRows(scores: Tensor): Map<string, number[]> {
  const first = Int32Array.from({ length: ir.elementCount(scores.shape) }, (_, at) => at % ir.dim(scores, -1));
  const [reached, rows] = [new Map<Tensor, Classes>([[scores, first]]), new Map<string, number[]>()];
  for (const node of ir.topologicalOrder([scores]).reverse()) {
    const classes = reached.get(node);
    if (!classes) continue;
    // A map's channels, or else columns.
    const axis = node.shape.length === 4 ? 1 : node.shape.length - 1;
    const [width, stride] = [ir.dim(node, axis), strideOf(node.shape, axis)];
    node.inputs.forEach((operand, which) => {
      const variable = variableIn(operand);
      const move = variable ? undefined : placeIn(node, which);
      const into = variable
        ? variable.shape[0] === width && ir.remembered(rows, variable.name, () => Array<number>(width).fill(NO_CLASS))
        : move && ir.remembered(reached, operand, () => new Int32Array(ir.elementCount(operand.shape)).fill(NO_CLASS));
      if (!into) return;
      classes.forEach((label, at) => {
        const place = move ? move(at) : Math.floor(at / stride) % width;
        if (label !== NO_CLASS && place !== undefined) into[place] = label;
      });
    });
  }
  return rows;
}
