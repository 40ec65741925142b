/** Refuses a program that cannot fit in memory, before the machine starts to swap or kill. */
import { totalmem } from "node:os";
import { UserError } from "../base/errors.js";
import { sumOf } from "../base/lists.js";
import * as ir from "../graph/ir/index.js";

const BYTES_PER_VALUE = 4;
/** These give an existing buffer another name. */
const VIEWS = ["variable", "reshape", "transpose", "stop_gradient"];

/** A lower bound: the state, and the forward values that the backward pass reads, or else the largest value. */
function leastBytes(step: ir.Program): number {
  const forward = new Set(ir.topologicalOrder(Object.values(step.outputs)));
  const nodes = ir.topologicalOrder(ir.rootsOf(step));
  const read = new Set(nodes.filter((node) => !forward.has(node)).flatMap((node) => [...node.inputs]));
  const kept = [...read].filter((node) => forward.has(node) && !VIEWS.includes(node.op));
  const valuesIn = (tensors: readonly { shape: ir.Shape }[]) => sumOf(tensors, ({ shape }) => ir.elementCount(shape));
  const largest = nodes.reduce((most, { shape }) => Math.max(most, ir.elementCount(shape)), 0);
  return BYTES_PER_VALUE * (valuesIn(ir.variablesOf(ir.rootsOf(step))) + Math.max(valuesIn(kept), largest));
}

export function requireMemory(program: ir.Program, what: string, hint: string): void {
  // A container's limit, where there is one; 0 or a huge number where there is none.
  const available = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  const needed = leastBytes(program);
  if (needed <= available) return;
  const gigabytes = (bytes: number) => `${(bytes / 1e9).toFixed(1)} GB`;
  throw new UserError(
    `${what} needs at least ${gigabytes(needed)} of memory, and this machine has ${gigabytes(available)}`,
    hint,
  );
}
