/**
 * TensorFlow runs a node as soon as it can. Arithmetic on state alone, such as a decayed velocity or a transformed
 * filter, would all run at the start of a step and hold its memory to the end. So it waits for what it is combined with.
 */
import { controlInputs } from "./graph.js";
import type { NodeDef, SignatureDef } from "./schema.js";

/** These take no memory of their own. */
const VIEWS = ["Const", "Placeholder", "VarHandleOp", "ReadVariableOp", "Reshape", "Identity", "NoOp"];

/**
 * Where the large values meet the batch. It must not be every operator: TensorFlow merges a convolution with its
 * BiasAdd, and a bias that waited for the convolution would then wait for ever.
 */
const MEETINGS = ["AddV2", "Sub", "BatchMatMulV2"];

const nodeOf = (ref: string) => ref.replace(/^\^|:\d+$/g, "");

function isBatch({ op, attr: { shape } }: NodeDef): boolean {
  return op === "Placeholder" && shape !== undefined && "shape" in shape && shape.shape.dim.length > 0;
}

/** `nodes` are in running order. */
export function postponeStateArithmetic(nodes: readonly NodeDef[], signatures: readonly SignatureDef[]): NodeDef[] {
  // The place of each node that needs the batch. A scalar input, such as the rate, is there from the start.
  const places = new Map<string, number>();
  // Arithmetic on constants alone is left for TensorFlow to fold.
  const stateful = new Set<string>();
  nodes.forEach((node, place) => {
    if (node.op === "ReadVariableOp" || node.input.some((ref) => stateful.has(nodeOf(ref)))) stateful.add(node.name);
    if (isBatch(node) || node.input.some((ref) => places.has(nodeOf(ref)))) places.set(node.name, place);
  });

  const users = new Map<string, Set<SignatureDef>>();
  const use = (ref: string, by: Iterable<SignatureDef>) =>
    users.set(nodeOf(ref), new Set([...(users.get(nodeOf(ref)) ?? []), ...by]));
  for (const signature of signatures) for (const { name } of Object.values(signature.outputs)) use(name, [signature]);

  // For each other node, the earliest that reads both it and the batch. What that one reads cannot depend on it.
  const meetings = new Map<string, number>();
  for (const { name, input } of nodes.toReversed()) {
    const meeting = places.get(name) ?? meetings.get(name) ?? Infinity;
    for (const operand of input.map(nodeOf)) {
      use(operand, users.get(name) ?? []);
      if (!places.has(operand)) meetings.set(operand, Math.min(meeting, meetings.get(operand) ?? Infinity));
    }
  }

  return nodes.map((node) => {
    const meeting = nodes[meetings.get(node.name) ?? Infinity];
    if (!meeting || !MEETINGS.includes(meeting.op)) return node;
    const partner = meeting.input.map(nodeOf).find((name) => places.has(name));
    // One that two signatures share must not wait for the inputs of either.
    const waits = partner && stateful.has(node.name) && !VIEWS.includes(node.op) && users.get(node.name)?.size === 1;
    return waits ? { ...node, input: [...node.input, ...controlInputs([partner])] } : node;
  });
}
