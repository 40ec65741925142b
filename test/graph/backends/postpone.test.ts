import { expect, test } from "vitest";
import { TensorFlowGraph } from "../../../src/graph/backends/tensorflow/graph.js";
import { postponeStateArithmetic } from "../../../src/graph/backends/tensorflow/postpone.js";

const graph = new TensorFlowGraph();
const fed = (name, shape) => graph.placeholder(name, { shape, dtype: "float32" }).ref;
const state = graph.read({ name: "w", shape: [4], role: "weight", initial: { kind: "constant", value: 0 } }).ref;
const fixed = graph.emit("Neg", [graph.float(2)]);
const decayed = graph.emit("Mul", [graph.emit("Mul", [state, fed("rate", [])]), fixed]);
const early = graph.emit("Relu", [fed("image", [4])]);
const first = graph.emit("AddV2", [decayed, early]);
const second = graph.emit("Sub", [decayed, graph.emit("Exp", [first])]);

/** What each node waits for, where the graph's signatures give `outputs`. */
function waits(...outputs) {
  const signatures = outputs.map((name) => ({ inputs: {}, outputs: { result: { name: `${name}:0` } } }));
  return postponeStateArithmetic(graph.nodes, signatures).flatMap(({ op, input }) =>
    input.filter((ref) => ref.startsWith("^")).map((ref) => [op, ref.slice(1)]),
  );
}

test("arithmetic on state waits for the first part of the batch that it meets", () => {
  expect(waits(second)).toEqual([
    ["Mul", early],
    ["Mul", early],
  ]);
});

test("a computed bias does not wait for the convolution that it will be merged with", () => {
  const biased = graph.emit("BiasAdd", [graph.emit("Conv2D", [early, state]), graph.emit("Sqrt", [state])]);
  expect(waits(biased)).toEqual([]);
});

test("what two programs share waits for neither", () => {
  expect(waits(second, decayed)).toEqual([]);
});
