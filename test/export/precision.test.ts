import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { Float16Array } from "@petamoriken/float16";
import onnxProto from "onnx-proto";
import { describe, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { openOnnxSession } from "../../src/engines/onnx-runtime.js";
import { calibrationImages } from "../../src/export/calibrate.js";
import { exportModel } from "../../src/export/export.js";
import { excessOf, openGateData } from "../../src/export/val-gate.js";
import { ANY_BATCH, input } from "../../src/graph/ir/index.js";
import { optimize } from "../../src/graph/passes/optimize.js";
import { toHalf } from "../../src/graph/precision/half.js";
import { chooseLevels } from "../../src/graph/precision/levels.js";
import { listImages } from "../../src/media/images.js";
import { deployRun, encodeProgram } from "../../src/models/deploy.js";
import { loadDetector } from "../../src/models/open.js";
import { randomRun } from "../support/random-run.js";
import { SCOUT, workspace } from "../support/workspace.js";

const SIZE = { width: 96, height: 64 };
const { at, data } = await workspace(SIZE);
writeFileSync(
  at("small.suav"),
  `def Unit(channels: int, groups: int = 1) = [Conv(channels, kernel: 3, groups: groups, bias: false), BatchNorm()]
detector Small {
  classes = ["drone"]
  image = input(96x64, channels: 1)
  stem = Conv(8, kernel: 3, stride: 2)
  widen = Unit(16)
  branch = Unit(16, groups: 4)
  neck = Unit(16)
  score = Conv(1, kernel: 1)
  locate = Conv(4, kernel: 1)

  wide = image -> stem -> relu -> widen -> relu -> max_pool(kernel: 3, stride: 2)
  features = min(relu(neck(relu(wide + branch(wide)))), 0.5)
  anchors = anchor_grid([[12x8]], over: [features])
  found = per_anchor([locate(features)], anchors) -> decode(anchors)
  output = detect(found, scores: sigmoid(per_anchor([score(features)], anchors)))
}`,
);
const run = await randomRun(at("run"), at("small.suav"), {});
const exported = (name, options, from = run) => exportModel(from, at(`${name}.onnx`), { engine: "onnx", ...options });
const { FLOAT, FLOAT16, INT8 } = onnxProto.onnx.TensorProto.DataType;
function parsed(path) {
  const source = onnxProto.onnx.ModelProto.decode(readFileSync(path));
  const { node, initializer, output } = source.graph;
  return { source, steps: node, constants: new Map(initializer.map((each) => [each.name, each])), outputs: output };
}
const floatsOf = ({ rawData }) => new Float32Array(new Uint8Array(rawData).buffer);
const precisionOf = ({ source }) => JSON.parse(source.metadataProps.find(({ key }) => key === "precision").value);
const stepsOf = ({ steps }, type) => steps.filter(({ opType }) => opType === type);
const scaled = (factors) => (state) => {
  for (const [name, factor] of Object.entries(factors)) state[name].data.forEach((x, i, all) => (all[i] = x * factor));
  return state;
};

const [frame] = await listImages(at("data", "val"));
async function bestScore(path) {
  const detector = await loadDetector(path, { threshold: 0 });
  const [{ score }] = await detector.detect(frame).finally(() => detector.close());
  return score;
}

describe("--fp16", () => {
  test("rounds every filter but the first, and leaves the interface and the decoding in float32", async () => {
    const [full, half] = [
      parsed((await exported("full")).model),
      parsed((await exported("half", { fp16: true })).model),
    ];
    expect([full, half].map(precisionOf)).toEqual(["fp32", "fp16"]);
    expect([half.source.graph.input, half.outputs]).toEqual([full.source.graph.input, full.outputs]);

    const filtersOf = (model) => stepsOf(model, "Conv").map(({ input }) => model.constants.get(input[1]));
    expect(filtersOf(half).map(({ dataType }) => dataType)).toEqual(
      filtersOf(full).map((_, index) => (index === 0 ? FLOAT : FLOAT16)),
    );
    expect([...new Float16Array(new Uint8Array(filtersOf(half)[1].rawData).buffer)]).toEqual([
      ...new Float16Array(floatsOf(filtersOf(full)[1])),
    ]);
    const decoding = half.steps.slice(half.steps.findLastIndex(({ opType }) => opType === "Conv") + 1);
    const casts = stepsOf({ steps: decoding }, "Cast").map(({ attribute }) => Number(attribute[0].i));
    expect([decoding[0].opType, casts[0], casts.includes(FLOAT16)]).toEqual(["Cast", FLOAT, false]);
    expect(await bestScore(at("half.onnx"))).toBeCloseTo(await bestScore(run), 2);
  });

  test("with no val split to show what it costs, refuses a network that magnifies rounding", async () => {
    // The scores are the small difference of large terms.
    const touchy = await randomRun(at("touchy"), at("small.suav"), {}, scaled({ "score.weight": 200 }));
    await expect(exported("touchy", { fp16: true }, touchy)).rejects.toMatchObject({
      message: expect.stringMatching(/its scores by 0\.0[1-9]/),
      hint: expect.stringContaining("--data"),
    });
  });

  test("refuses maps that overflow, and shows the overflow even on a CPU", async () => {
    // Every weight fits in float16, but the map between these two layers does not.
    const factors = { "stem.weight": 1e3, "stem.bias": 1e3, "widen.0.weight": 1e3, "branch.0.weight": 1e-3 };
    const loud = await randomRun(at("loud"), at("small.suav"), {}, scaled({ ...factors, "neck.0.weight": 1e-3 }));
    const deployed = await deployRun(loud, {});
    const exact = optimize({ outputs: deployed.deployment.dense, weights: deployed.weights }, "deployment");
    const scoresOf = async (model) => {
      const session = await openOnnxSession(encodeProgram(deployed, model));
      const image = { shape: [1, 1, 64, 96], data: new Float32Array(64 * 96).fill(1) };
      return (await session.run({ image }).finally(() => session.close())).scores.data;
    };
    const [expected, rounded] = [await scoresOf(exact), await scoresOf(toHalf(exact, { simulated: true }))];
    expect(rounded.every((score, index) => Math.abs(score - expected[index]) < 0.05)).toBe(false);
    await expect(exported("loud", { fp16: true }, loud)).rejects.toThrow("failed its check");
    expect(existsSync(at("loud.onnx"))).toBe(false);
  });
});

describe("--int8", () => {
  test("ONNX Runtime fuses the inner layers into one integer chain, with weights that cannot saturate", async () => {
    const { model: path } = await exported("int8", { int8: true, data, maxLoss: 100 });
    const model = parsed(path);
    expect(precisionOf(model)).toBe("int8");
    const filters = [...model.constants.values()].filter(
      ({ dataType, dims }) => dataType === INT8 && dims.length === 4,
    );
    expect(filters).toHaveLength(3);
    for (const { rawData, dims } of filters) {
      const levels = Array.from(new Int8Array(rawData), Math.abs);
      const length = levels.length / Number(dims[0]);
      const peaks = Array.from({ length: Number(dims[0]) }, (_, o) =>
        Math.max(...levels.slice(o * length, (o + 1) * length)),
      );
      expect(peaks).toEqual(Array(Number(dims[0])).fill(63));
    }

    await (await openOnnxSession(readFileSync(path), { optimizedModelFilePath: at("fused.onnx") })).close();
    const kinds = parsed(at("fused.onnx")).steps.map(({ opType }) => opType.replace("Nhwc", ""));
    const chain = kinds.slice(kinds.indexOf("QuantizeLinear") + 1, kinds.indexOf("DequantizeLinear"));
    expect(chain.filter((kind) => kind !== "Transpose")).toEqual([
      "QLinearConv",
      "MaxPool",
      "QLinearConv",
      "QLinearAdd",
      "QLinearConv",
    ]);
    expect(await bestScore(path)).toBeCloseTo(await bestScore(run), 1);
  });

  test("at any size, an upsampled and cropped map stays in 8 bits, and only the chosen boxes are decoded", async () => {
    const [scout, size] = [await randomRun(at("scout"), SCOUT, { size: SIZE }), { width: 520, height: 264 }];
    const options = { size, int8: true, data, maxLoss: 100 };
    const { model: path } = await exported("cropped", options, scout);
    await (await openOnnxSession(readFileSync(path), { optimizedModelFilePath: at("fused.onnx") })).close();
    const fused = parsed(at("fused.onnx"));
    const counts = ["QuantizeLinear", "DequantizeLinear", "Conv", "Resize"].map((kind) => stepsOf(fused, kind).length);
    expect(counts).toEqual([1, 1, 2, 0]);
    const kinds = parsed(path).steps.map(({ opType }) => opType);
    expect(kinds.indexOf("Exp")).toBeGreaterThan(kinds.indexOf("TopK"));
    const fine = await exported("uncut", { size }, scout);
    expect(await bestScore(path)).toBeCloseTo(await bestScore(fine.model), 2);
  });

  test.each([
    ["a dynamic batch", { batch: ANY_BATCH }],
    ["a batch that does not divide the images", { batch: 5 }],
    ["TensorRT", { target: "tensorrt" }],
  ])("for %s, every score stays near float32's", async (_, options) => {
    const scoresOf = async ({ model }, batch) => {
      const random = new Random(0, "sky");
      const pixels = new Float32Array(batch * 64 * 96).map(() => random.between(0.3, 0.4));
      const session = await openOnnxSession(readFileSync(model));
      const { scores } = await session.run({ image: { shape: [batch, 1, 64, 96], data: pixels } });
      await session.close();
      return [...scores.data.subarray(0, scores.shape[1])];
    };
    const coarse = await exported("coarse", { ...options, raw: true, int8: true, data, maxLoss: 100 });
    const expected = await scoresOf(await exported("fine", { raw: true }), 1);
    const errors = (await scoresOf(coarse, Math.abs(options.batch ?? 1))).map((score, i) => score - expected[i]);
    expect(Math.max(...errors.map(Math.abs))).toBeLessThan(0.01);
  });

  test("TensorRT's form has signed levels about zero, and float32 biases", async () => {
    const model = parsed((await exported("signed", { target: "tensorrt", int8: true, data, maxLoss: 100 })).model);
    const zeros = stepsOf(model, "DequantizeLinear").map(({ input }) => model.constants.get(input[2]));
    expect(new Set(zeros.map(({ dataType }) => dataType))).toEqual(new Set([INT8]));
    expect(new Set(zeros.flatMap(({ rawData }) => [...rawData]))).toEqual(new Set([0]));
  });

  test("a dead filter keeps its bias", async () => {
    const dead = await randomRun(at("dead"), at("small.suav"), {}, scaled({ "neck.0.weight": 1e-20 }));
    const { model } = await exported("dead", { int8: true, data, maxLoss: 100 }, dead);
    expect(await bestScore(model)).toBeCloseTo(await bestScore(dead), 2);
  });

  test("one odd frame does not set a range, a rare target does, and quiet channels are amplified", () => {
    const x = input("x", [1, 3, 4, 4]);
    const plan = { caps: new Set(), partners: new Map(), maps: new Map([[x, x]]), streams: new Map([[x, [x]]]) };
    const seen = (high, hasTarget = false) => {
      const [lows, highs] = [Float32Array.of(0, 0, 0), Float32Array.of(high, high / 4, 0)];
      return { hasTarget, maps: new Map([[x, { lows, highs, means: lows }]]) };
    };
    const levelsWith = (last) => chooseLevels(plan, [...Array(99).fill(seen(255)), last], false).get(x);
    expect(levelsWith(seen(25_500))).toMatchObject({ scale: 1, zero: 0, gains: Float32Array.of(1, 2, 16) });
    expect(levelsWith(seen(510, true)).scale).toBe(2);
    // A channel that fires in one window of a hundred is not quiet.
    const rare = seen(255);
    rare.maps.get(x).highs[2] = 255;
    expect(levelsWith(rare).gains).toEqual(Float32Array.of(1, 2, 1));
  });

  test("one label file is scored on the part that training holds out, and calibrated on the rest", async () => {
    const { train, val } = await openGateData("--int8", { data: at("data", "train.json") }, ["drone"], undefined, {});
    const calibrated = new Set(train.images.map(({ name }) => name));
    expect(val.images.length).toBeGreaterThan(0);
    expect(val.images.filter(({ name }) => calibrated.has(name))).toEqual([]);
  });

  test("calibration takes the images with targets, however rare", () => {
    const images = Array.from({ length: 1000 }, (_, id) => ({ id, boxes: id % 400 === 7 ? [{}] : [] }));
    const chosen = calibrationImages(images).map(({ id }) => id);
    expect([chosen.slice(0, 3), chosen.length, chosen.at(-1) > 950]).toEqual([[7, 407, 807], 35, true]);
  });
});

test.each([
  [{}, undefined],
  [{ ap50: 0.795, misses: 23, falseAlarms: 13 }, undefined],
  [{ ap50: 0.78 }, "loses 2.00 points of AP50, more than 1"],
  [{ misses: 24 }, "adds 4 misses, more than 3"],
  [{ falseAlarms: 14 }, "adds 4 false alarms, more than 3"],
])("the gate's verdict on %j, with 250 targets, is: %s", (change, verdict) => {
  const before = { ap: 0.4, ap50: 0.8, misses: 20, falseAlarms: 10 };
  expect(excessOf({ before, after: { ...before, ...change }, targets: 250, maxLoss: 1 })).toBe(verdict);
});

test.each([
  [{ fp16: true, int8: true }, "either --fp16 or --int8"],
  [{ data }, "serve only --fp16 and --int8"],
  [{ int8: true, data }, "finds too little"],
  [{ fp16: true, data: at("nowhere") }, "nowhere"],
  [{ int8: true }, "the run's own is no longer at"],
  [{ int8: true, data: at("data", "val.json") }, "needs a val split"],
  [{ int8: true, data: at("nowhere") }, "nowhere"],
])("wrong call %# is refused", async (options, message) => {
  await expect(exported("refused", options)).rejects.toThrow(message);
  expect(existsSync(at("refused.onnx"))).toBe(false);
});
