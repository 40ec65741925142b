import { expect, test } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { foldGains } from "../../../src/graph/passes/fold-gains.js";
import { expectSameResults, nodesOf, weight } from "./support.js";

const image = ir.input("image", [2, 3, 5, 6]);
const layer = (x, name) => ir.biasAdd(ir.conv(x, weight(name, [3, 3, 3, 3])), weight(`${name}_bias`, [3]));
const gained = (x, gains = [0.5, 2, 3]) => ir.mul(x, ir.constant(gains, [1, 3, 1, 1]));
const shared = ir.relu(layer(image, "a"));

test.for([
  ["behind a relu", { y: gained(ir.relu(layer(image, "a"))) }, 0],
  ["ahead of a filter", { y: layer(gained(ir.tanh(image)), "a") }, 0],
  ["that is negative", { y: gained(ir.relu(layer(image, "a")), [1, -2, 3]) }, 1],
  ["on a map that has another reader", { y: gained(shared), z: ir.neg(shared) }, 1],
])("a gain %s keeps its results, and is folded where it can be", async ([, before, passes]) => {
  const { outputs } = foldGains({ outputs: before });
  expect(nodesOf(outputs, "mul").filter(({ shape }) => ir.sameShape(shape, image.shape))).toHaveLength(passes);
  await expectSameResults(before, outputs);
});
