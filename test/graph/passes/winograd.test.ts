import { expect, test } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { byWinograd, winograd } from "../../../src/graph/passes/winograd.js";
import { expectSameResults, nodesOf, weight, withGradients } from "./support.js";

const convolved = (shape, outputs, kernel = 3, geometry = {}) => ({
  y: ir.conv(weight("map", shape), weight("filter", [outputs, shape[1], kernel, kernel]), geometry),
});

test.for([
  ["OIHW", [2, 3, 8, 12]],
  ["OIHW", [1, 3, 1, 5]],
  ["HWIO", [3, 2, 7, 10]],
])("with %s filters, a map of %j keeps its values and gradients", async ([layout, shape]) => {
  const before = withGradients(convolved(shape, 5));
  const { outputs } = ir.rewrite({ outputs: before }, (node) =>
    ir.isConvolution(node) ? byWinograd(node, layout) : node,
  );
  await expectSameResults(before, outputs);
});

test("a deployed filter pays on fewer cells, but not with a dynamic batch", () => {
  const isTaken = (batch, weights) =>
    nodesOf(winograd({ outputs: convolved([batch, 256, 16, 20], 256), weights }, "OIHW").outputs, "conv").length === 0;
  expect([isTaken(1), isTaken(1, {}), isTaken(ir.ANY_BATCH, {})]).toEqual([false, true, false]);
});

test("only wide 3×3 convolutions of stride 1 on enough cells take that form", () => {
  const isTaken = (...args) => nodesOf(winograd({ outputs: convolved(...args) }, "HWIO").outputs, "conv").length === 0;
  expect(isTaken([4, 256, 16, 20], 256)).toBe(true);
  expect(isTaken([4, 32, 64, 80], 32)).toBe(false);
  expect(isTaken([1, 512, 4, 5], 512)).toBe(false);
  expect(isTaken([4, 256, 16, 20], 256, 5)).toBe(false);
  expect(isTaken([4, 256, 32, 40], 256, 3, { stride: 2 })).toBe(false);
});
