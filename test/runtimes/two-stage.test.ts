import { existsSync, readFileSync } from "node:fs";
import onnxProto from "onnx-proto";
import { describe, expect, test } from "vitest";
import { openOnnxSession } from "../../src/engines/onnx-runtime.js";
import { checkExport } from "../../src/export/check.js";
import { exportModel } from "../../src/export/export.js";
import { NMS_IOU } from "../../src/graph/backends/onnx/names.js";
import { ANY_BATCH } from "../../src/graph/ir/index.js";
import { deployRun, encodeModel } from "../../src/models/deploy.js";
import { packagePath } from "../../src/system/paths.js";
import { train } from "../../src/training/train.js";
import { ENGINES, needEngine } from "../support/engines.js";
import { TINY, workspace } from "../support/workspace.js";

const KEEP = 5;
const set = [
  ...TINY.set,
  "pretraining=false",
  "backbone.layers=[1, 1, 1, 1]",
  "fpn.width=8",
  "roi.head.width=16",
  `output.keep=${KEEP}`,
];
const { at, data } = await workspace();
const spec = packagePath("specs/quick/gc-faster-rcnn-quick.suav");
const { run } = await train(spec, { ...TINY, set, data, out: at("run"), steps: 2 });
const floatOf = ({ rawData }) => Buffer.from(rawData).readFloatLE();

// Two steps leave nearly every score tied, which is where two engines propose different boxes.
describe.each(ENGINES)("against the %s engine", (engine) => {
  test("a two-stage export passes its check, at an odd size and for any batch", async (context) => {
    needEngine(context, engine);
    const options = { engine, batch: ANY_BATCH, size: { width: 101, height: 67 } };
    const { agreement } = await exportModel(run, at(`${engine}.onnx`), options);
    expect(agreement.reference).toMatch(engine === "tfjs" ? "TensorFlow" : "ONNX Runtime");
  });
});

test("for ONNX Runtime, RoIAlign becomes plain operators of opset 13, and passes the same check", async () => {
  const { model } = await exportModel(run, at("mixed.onnx"), { engine: "onnx", target: "onnxruntime" });
  const { graph, opsetImport } = onnxProto.onnx.ModelProto.decode(readFileSync(model));
  expect([Number(opsetImport[0].version), graph.node.some(({ opType }) => opType === "RoiAlign")]).toEqual([13, false]);
});

test("the file has native groups and RoiAlign, and gives K boxes when there are more", async () => {
  const { model: path } = await exportModel(run, at("model.onnx"), { engine: "onnx", nmsIou: 0.25 });
  const { graph, opsetImport } = onnxProto.onnx.ModelProto.decode(readFileSync(path));
  const nodesOf = (type) => graph.node.filter(({ opType }) => opType === type);
  const groups = nodesOf("Conv").map(({ attribute }) => Number(attribute.find(({ name }) => name === "group").i));
  expect([Number(opsetImport[0].version), nodesOf("RoiAlign").length]).toEqual([16, 4]);
  expect(groups.filter((count) => count > 1)).toEqual([32, 32, 32, 32]);

  // `--nms-iou` rewrites the named constant, and must leave the proposals' limit alone.
  const limits = nodesOf("NonMaxSuppression").map(({ input }) =>
    graph.initializer.find(({ name }) => name === input[3]),
  );
  expect(limits.map((limit) => [limit.name === NMS_IOU, floatOf(limit)])).toEqual([
    ...Array(4).fill([false, Math.fround(0.7)]),
    [true, 0.25],
  ]);

  const session = await openOnnxSession(readFileSync(path));
  const { count } = await session.run({ image: { shape: [1, 3, 64, 96], data: new Float32Array(3 * 64 * 96) } });
  await session.close();
  expect([...count.data]).toEqual([KEEP]);
});

test.each(["rpn.head.bbox_pred.bias", "roi.head.cls_score.bias"])("a file with another %s is refused", async (name) => {
  const deployed = await deployRun(run, {});
  const shifted = { ...deployed.weights[name], data: deployed.weights[name].data.map((value, at) => value + at / 10) };
  const model = encodeModel(
    { ...deployed, weights: { ...deployed.weights, [name]: shifted } },
    deployed.deployment.selected,
  );
  await expect(checkExport(model, deployed, { single: deployed, raw: false, engine: "onnx" })).rejects.toThrow(
    "failed its check",
  );
});

test.each([
  [{ raw: true }, "`propose` starts a second stage"],
  [{ target: "opencv" }, "OpenCV cannot take the second stage"],
  [{ target: "tensorrt" }, "TensorRT cannot take the second stage"],
])("%j is refused, at the line that proposes", async (options, problem) => {
  const line =
    1 +
    readFileSync(at("run", "spec.suav"), "utf8")
      .split("\n")
      .findIndex((text) => text.includes("propose("));
  const { message } = await exportModel(run, at("raw.onnx"), options).catch((error) => error);
  expect(message).toContain(problem);
  expect(message).toContain(`spec.suav:${line}:`);
  expect(existsSync(at("raw.onnx"))).toBe(false);
});
