import { expect, test } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { printProgram } from "../../../src/graph/ir/print.js";
import { verify } from "../../../src/graph/ir/verify.js";
import { differentiate } from "../../../src/graph/passes/differentiate.js";

const weight = (name, shape) => ir.variable({ name, shape, role: "weight", initial: { kind: "constant", value: 0 } });

test("a program prints one typed node a line", () => {
  const x = ir.input("x", [ir.ANY_BATCH, 3]);
  expect(printProgram({ outputs: { y: ir.reduceSum(ir.relu(ir.mul(x, 0.5)), [1]) } })).toBe(
    [
      '%0 = input(name="x"): float32[N,3]',
      "%1 = constant(0.5): float32[]",
      "%2 = mul(%0, %1): float32[N,3]",
      "%3 = relu(%2): float32[N,3]",
      "%4 = reduce_sum(%3, axes=[1]): float32[N,1]",
      "output y = %4\n",
    ].join("\n"),
  );
});

test("operands that do not fit are refused as the node is built", () => {
  expect(() => ir.add(ir.input("a", [2, 3]), ir.input("b", [2, 4]))).toThrow(
    "shapes do not broadcast: float32[2,3], float32[2,4]",
  );
  expect(() => ir.reshape(ir.input("a", [ir.ANY_BATCH, 6]), [2, 3])).toThrow("cannot reshape");
  expect(() => ir.conv(ir.input("a", [1, 3, 8, 8]), weight("w", [4, 2, 3, 3]))).toThrow("channels do not fit");
});

test("the verifier finds what single nodes cannot", () => {
  const w = weight("w", [2]);
  expect(() => verify({ outputs: { y: { ...ir.relu(w), shape: [3] } } })).toThrow("relu has the wrong type");
  expect(() => verify({ outputs: { a: w, b: weight("w", [3]) } })).toThrow("variable w has two types");
  expect(() => verify({ outputs: { y: ir.input("x", [0]) } })).toThrow("is empty");
  expect(() => verify({ outputs: {}, updates: { v: w } })).toThrow("v is updated but never read");
  expect(() => verify({ outputs: {}, updates: { w: ir.total(w) } })).toThrow("changes its type");
});

test("only weights that the loss depends on get a gradient, however deep the graph", () => {
  let deep = weight("deep", [2]);
  for (let layer = 0; layer < 20_000; layer++) deep = ir.tanh(deep);
  const loss = ir.total(ir.add(deep, ir.stopGradient(weight("stopped", [2]))));
  expect(Object.keys(differentiate(loss))).toEqual(["deep"]);
});
