import { expect, test } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { optimize } from "../../../src/graph/passes/optimize.js";
import { expectSameResults, nodesOf, randomValues, weight, withGradients } from "./support.js";

const conv = (x, name, outputs, kernel, geometry = {}) =>
  ir.conv(x, weight(`${name}.weight`, [outputs, ir.dim(x, 1) / (geometry.groups ?? 1), kernel, kernel]), geometry);
const biased = (x, name) => ir.biasAdd(x, weight(`${name}.bias`, [ir.dim(x, 1)]));
const norm = (x, name) =>
  ir.frozenNorm(x, ...["scale", "shift", "mean", "var"].map((part) => weight(`${name}.${part}`, [ir.dim(x, 1)])), 1e-3);
const image = (channels) => ir.input("image", [ir.ANY_BATCH, channels, 9, 10]);
const toRgb = (x) => ir.concat([x, x, x], 1);
const perChannel = (values) => ir.constant(values, [1, 3, 1, 1]);
const normalized = (x) => ir.div(ir.sub(x, perChannel([0.5, 0.3, 0.1])), perChannel([0.2, 0.3, 0.4]));

/** Optimises, checks that no result changed, and gives the new outputs. */
async function optimized(before) {
  const values = randomValues(before);
  const { outputs, weights } = optimize({ outputs: before, weights: values }, "deployment");
  await expectSameResults(before, outputs, values, weights);
  const read = ir.variablesOf(Object.values(outputs)).map(({ name }) => name);
  expect(Object.keys(weights)).toEqual(read);
  for (const { inputs } of [...nodesOf(outputs, "conv"), ...nodesOf(outputs, "bias_add")])
    expect(inputs[1].op).toBe("variable");
  return outputs;
}

test("batch norm folds into plain, biased and grouped convolutions", async () => {
  const first = ir.relu(norm(conv(image(3), "a", 8, 3, { stride: 2 }), "a"));
  const outputs = await optimized({ y: norm(biased(conv(first, "b", 8, 3, { groups: 4 }), "b"), "b") });
  expect(nodesOf(outputs, "frozen_norm")).toHaveLength(0);
});

test("one filter under two batch norms becomes two", async () => {
  const outputs = await optimized({
    y: norm(conv(image(3), "shared", 16, 3), "a"),
    z: norm(conv(ir.relu(image(3)), "shared", 16, 3), "b"),
  });
  expect(new Set(nodesOf(outputs, "conv").map(({ inputs }) => inputs[1].attrs.name)).size).toBe(2);
});

test("a convolution that something else reads is not run twice", async () => {
  const map = conv(image(3), "a", 4, 3);
  expect(nodesOf(await optimized({ y: norm(map, "a"), map }), "conv")).toHaveLength(1);
});

test.for([
  ["grey made RGB", () => toRgb(image(1)), 1],
  ["grey made RGB and normalised", () => normalized(toRgb(image(1))), 2],
  ["normalised colour", () => normalized(image(3)), 3],
])("%s folds into the stem, right up to the padded border", async ([, pixels, channels]) => {
  const outputs = await optimized({ y: norm(conv(pixels(), "stem", 4, 7, { stride: 2 }), "stem") });
  expect(nodesOf(outputs, "conv").map(({ inputs }) => ir.dim(inputs[0], 1))).toEqual([channels]);
  expect(nodesOf(outputs, "div")).toHaveLength(0);
});

test("thin siblings merge, and those of another kernel or a full vector of channels do not", async () => {
  const map = ir.relu(image(3));
  const outputs = await optimized({
    scores: biased(conv(map, "scores", 1, 1), "scores"),
    deltas: conv(map, "deltas", 4, 1),
    larger: conv(map, "larger", 2, 3),
    wide: conv(map, "wide", 16, 1),
  });
  expect(nodesOf(outputs, "conv").map((node) => ir.dim(node, 1))).toEqual([5, 2, 16]);
});

test("a layer that several maps share is stored once", async () => {
  const layer = (x) => norm(conv(x, "shared", 16, 3), "shared");
  const outputs = await optimized({ y: layer(ir.relu(image(3))), z: layer(ir.tanh(image(3))) });
  expect(ir.variablesOf(Object.values(outputs))).toHaveLength(2);
});

test("folding in a training step changes no gradient, and spares a filter that is larger than its map", async () => {
  const pixels = normalized(toRgb(ir.input("image", [2, 1, 12, 10])));
  const stem = ir.relu(norm(biased(conv(pixels, "stem", 4, 3), "stem"), "stem"));
  const before = { y: norm(conv(stem, "deep", 8, 5, { stride: 4 }), "deep") };
  const after = optimize({ outputs: before }, "losses").outputs;
  expect(nodesOf(after, "frozen_norm").map((node) => ir.dim(node, 1))).toEqual([8]);
  expect(nodesOf(after, "conv").map(({ inputs }) => ir.dim(inputs[0], 1))).toEqual([2, 4]);
  await expectSameResults(withGradients(before), withGradients(after));
});
