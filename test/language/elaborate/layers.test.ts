import { describe, expect, test } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { differentiate } from "../../../src/graph/passes/differentiate.js";
import { pastFirstLayers } from "../../../src/graph/precision/features.js";
import { initialValues } from "../../../src/models/weights/initial.js";
import { ENGINES, needEngine, runOnce } from "../../support/engines.js";
import { expectClose, tensor } from "../../support/numbers.js";
import { build, codesOf, tiny } from "./support.js";

const withTerm = (body: string, features: string, term: string) =>
  build(tiny({ body, features }).replace("loss {", `loss { term = ${term}`), "image.size=4x1", "train.batch=1");
const image = tensor([1, 2, 3, 4], [1, 1, 1, 4]);

describe.each(ENGINES)("on the %s engine", (engine) => {
  test("Dropout zeroes where its key is below the rate, scales the rest, and draws afresh for each use", async (context) => {
    needEngine(context, engine);
    const detector = withTerm(
      "drop = Dropout(0.2)  gain = Learned(1)",
      "drop(image)",
      "gain * sum(features + 10 * drop(image))",
    );
    const { term } = detector.losses({ truthCapacity: 1 });
    const keys = {
      random_dropout_0: tensor([0.1, 0.3, 0.9, 0.19], image.shape),
      random_dropout_1: tensor([0.5, 0, 0, 0], image.shape),
    };
    const results = await runOnce(engine, { term }, { image, ...keys }, initialValues(ir.variablesOf([term]), 0));
    expectClose(results.term.data, [(2 + 3 + 10) / 0.8], 1e-6);
    expect(detector.probe("features").op).toBe("input");
  });

  test("a Learned number starts where it is told, and learns through its logarithm", async (context) => {
    needEngine(context, engine);
    const { term } = withTerm("gain = Learned(3)", "image / (gain + 1)", "sum(features)").losses({ truthCapacity: 1 });
    const outputs = { term, ...differentiate(term) };
    const results = await runOnce(engine, outputs, { image }, initialValues(ir.variablesOf([term]), 0));
    expectClose([...results.term.data, ...results["gain.log"].data], [10 / 4, (-10 / 4 ** 2) * 3], 1e-6);
  });
});

test.for([
  ["a dilated filter skips cells", "Conv(1, kernel: 3, bias: false, dilation: 2)(image)", [4, 6, 9, 12, 8, 10]],
  ["an even filter is centred on its stride", "Conv(1, kernel: 4, stride: 2, bias: false)(image)", [6, 14, 15]],
  ["an even average takes whole windows", "avg_pool(image, kernel: 2, stride: 2)", [3 / 4, 7 / 4, 11 / 4]],
  ["an odd average counts its padding", "avg_pool(image, kernel: 3, stride: 2)", [3 / 9, 1, 15 / 9]],
])("%s", async ([, call, firstRow]) => {
  const [, layer] = /^(Conv.*)\(image\)$/.exec(call) ?? [];
  const parts = layer ? { body: `filter = ${layer}`, features: "filter(image)" } : { features: call };
  const features = build(tiny(parts), "image.size=6x2").probe("features");
  const ones = ir
    .variablesOf([features])
    .map(({ name, shape }) => [name, tensor(Array(ir.elementCount(shape)).fill(1), shape)]);
  const feeds = { image: tensor([1, 2, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0], [1, 1, 2, 6]) };
  const results = await runOnce("onnx", { features }, feeds, Object.fromEntries(ones));
  expectClose(results.features.data.subarray(0, firstRow.length), firstRow, 1e-6);
});

test("an average is no layer, so INT8 still spares the first filter behind it", () => {
  const pooled = build(tiny({ features: "avg_pool(image, kernel: 3, stride: 1)" })).probe("features");
  expect(pastFirstLayers({ outputs: { pooled } }).size).toBe(0);
});

test("flatten lays a map out channel by channel", async () => {
  const detector = withTerm("flat = flatten(concat([image, 10 * image]))", "image", "0 * sum(logits) + 0 * sum(flat)");
  const { flat } = await runOnce("onnx", { flat: detector.probe("flat") }, { image });
  expect(flat).toEqual(tensor([1, 2, 3, 4, 10, 20, 30, 40], [1, 8]));
});

test.each([
  ["a rate of 1", { body: "drop = Dropout(1)", features: "drop(image)" }, "out-of-range"],
  [
    "a stride with a dilation",
    { body: "c = Conv(1, kernel: 3, stride: 2, dilation: 2)", features: "c(image)" },
    "out-of-range",
  ],
  ["a stride beyond an even window", { features: "avg_pool(image, kernel: 2, stride: 4)" }, "out-of-range"],
  ["a learned number from 0", { body: "gain = Learned(0)", features: "gain * image" }, "out-of-range"],
  ["a learned number with no name", { features: "Learned(1) * image" }, "unnamed-layer"],
])("refuses %s", (_, parts, code) => {
  expect(codesOf(tiny(parts))).toEqual([code]);
});

test("refuses a Linear's logits as scores", () => {
  expect(codesOf(tiny({ body: "fc = Linear(1)" }).replace("sigmoid(logits)", "fc(logits)"))).toEqual(["raw-scores"]);
});
