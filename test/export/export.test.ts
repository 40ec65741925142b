import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import onnxProto from "onnx-proto";
import sharp from "sharp";
import ts from "typescript";
import { describe, expect, test } from "vitest";
import { openSplit } from "../../src/data/open.js";
import { buildInto } from "../../src/export/build.js";
import { checkExport } from "../../src/export/check.js";
import { exportModel } from "../../src/export/export.js";
import { ANY_BATCH } from "../../src/graph/ir/index.js";
import { compile } from "../../src/language/files.js";
import { listImages, readFrame } from "../../src/media/images.js";
import { deployRun, encodeModel } from "../../src/models/deploy.js";
import { loadDetector } from "../../src/models/open.js";
import { evaluateModel } from "../../src/scoring/evaluate.js";
import { train } from "../../src/training/train.js";
import { ENGINES, needEngine } from "../support/engines.js";
import { SCOUT, TINY, workspace } from "../support/workspace.js";

const { at, data } = await workspace();
const { run } = await train(SCOUT, { ...TINY, data, out: at("run"), steps: 150 });
const frames = await listImages(at("data", "val"));
const exported = (name, options = {}) => exportModel(run, at(`${name}.onnx`), { engine: "onnx", ...options });
const decode = (path) => onnxProto.onnx.ModelProto.decode(readFileSync(path));
const typesOf = (values) =>
  Object.fromEntries(
    values.map(({ name, type: { tensorType } }) => [
      name,
      [tensorType.elemType, ...tensorType.shape.dim.map((dim) => dim.dimParam || Number(dim.dimValue))],
    ]),
  );
const [FLOAT, INT32] = [1, 6];

async function detectAll(path, options = {}) {
  const detector = await loadDetector(path, { threshold: 0.02, ...options });
  const found = [];
  for (const frame of frames) found.push(await detector.detect(frame));
  await detector.close();
  return found;
}

describe.each(ENGINES)("against the %s engine", (engine) => {
  test.for([
    [320, 256],
    [641, 479],
  ])("an export at %ix%i passes its check", async ([width, height], context) => {
    needEngine(context, engine);
    const { agreement } = await exported("sized", { engine, size: { width, height } });
    expect(agreement.reference).toMatch(engine === "tfjs" ? "TensorFlow" : "ONNX Runtime");
  });
});

test("the file has the documented interface and metadata", async () => {
  const model = decode((await exported("plain", { threshold: 0.4 })).model);
  expect(typesOf(model.graph.input)).toEqual({ image: [FLOAT, 1, 1, 64, 96] });
  expect(typesOf(model.graph.output)).toEqual({
    boxes: [FLOAT, 1, 100, 4],
    scores: [FLOAT, 1, 100],
    labels: [INT32, 1, 100],
    count: [INT32, 1],
  });
  const metadata = Object.fromEntries(model.metadataProps.map(({ key, value }) => [key, JSON.parse(value)]));
  expect(metadata).toMatchObject({
    classes: ["drone"],
    threshold: 0.4,
    synthetic: true,
    checkpoint: "last",
    step: 150,
    scaling: { uint8: { divide_by: 255 }, uint16: { kind: "min_max", leastSpan: 64 } },
  });
});

test("a raw export is opset 13 and selects nothing", async () => {
  const { model: path } = await exported("raw", { raw: true });
  const model = decode(path);
  expect(Number(model.opsetImport[0].version)).toBe(13);
  expect(typesOf(model.graph.output)).toEqual({ boxes: [FLOAT, 1, 384, 4], scores: [FLOAT, 1, 384, 1] });
  expect(model.graph.node.filter(({ opType }) => ["TopK", "NonMaxSuppression"].includes(opType))).toEqual([]);
  await expect(loadDetector(path)).rejects.toThrow("--raw");
});

test("from file to boxes, a run and its exports agree, whatever their batch", async () => {
  const expected = await detectAll(run);
  expect(expected.flat().length).toBeGreaterThan(frames.length);
  expect(await detectAll((await exported("one")).model)).toEqual(expected);
  expect(await detectAll((await exported("any", { batch: ANY_BATCH })).model)).toEqual(expected);
  const scores = (found) => found.map((detections) => detections[0]?.score ?? 0);
  const near = scores(expected).map((score) => expect.closeTo(score, 4));
  expect(scores(await detectAll((await exported("three", { batch: 3 })).model))).toEqual(near);
});

test("an exported file takes another NMS limit as the run does", async () => {
  const looser = await detectAll((await exported("one")).model, { nmsIou: 0.9 });
  expect(looser).toEqual(await detectAll(run, { nmsIou: 0.9 }));
  expect(looser.flat().length).toBeGreaterThan((await detectAll(run)).flat().length);
});

test("the generated module gives detect's boxes", async () => {
  await buildInto(at("compiled"), compile(SCOUT, TINY));
  const { outputText } = ts.transpileModule(readFileSync(at("compiled", "detector.ts"), "utf8"), {
    compilerOptions: { target: ts.ScriptTarget.ES2022 },
  });
  const { createDetector } = await import(`data:text/javascript,${encodeURIComponent(outputText)}`);
  const ort = await import("onnxruntime-node");
  const { model } = await exported("module", { threshold: 0.02 });
  const detector = createDetector(ort, await ort.InferenceSession.create(model), readFileSync(model));
  const found = [];
  for (const frame of frames) found.push(await detector.detect(await readFrame(frame, 1)));
  expect(found).toMatchObject(await detectAll(model));
});

test("a model that differs from its run is refused", async () => {
  const deployed = await deployRun(run, {});
  const shifted = {
    ...deployed.weights["locate.bias"],
    data: deployed.weights["locate.bias"].data.map((value) => value + 0.02),
  };
  const wrong = { ...deployed, weights: { ...deployed.weights, "locate.bias": shifted } };
  const check = (outputs, raw) =>
    checkExport(encodeModel(wrong, outputs), deployed, { single: deployed, raw, engine: "onnx" });
  await expect(check(deployed.deployment.dense, true)).rejects.toThrow("its boxes differ");
  await expect(check(deployed.deployment.selected, false)).rejects.toThrow("failed its check");
});

test("--int8 reports the AP that eval gives, and writes nothing when it loses too much", async () => {
  const val = await openSplit(data, "val");
  const accuracyOf = async (path) => {
    const detector = await loadDetector(path);
    const { ap, ap50 } = await evaluateModel(detector, val).finally(() => detector.close());
    return { ap: expect.closeTo(ap, 6), ap50: expect.closeTo(ap50, 6) };
  };
  const { model, quantization } = await exported("int8", { int8: true, maxLoss: 100 });
  expect(quantization).toMatchObject({ images: 6, before: await accuracyOf(run), after: await accuracyOf(model) });
  expect(quantization.before.ap50).toBeGreaterThan(0.1);

  // Calibrated on black frames, the ranges are too narrow for any drone.
  cpSync(data, at("dark"), { recursive: true });
  const black = await sharp({ create: { ...TINY.size, channels: 3, background: "black" } })
    .png()
    .toBuffer();
  for (const file of await listImages(at("dark", "train"))) writeFileSync(file, black);
  await expect(exported("dark", { int8: true, data: at("dark") })).rejects.toThrow(
    /AP50 [\d.]+ before, [\d.]+ after.*more than 1, so nothing was written/,
  );
  expect(existsSync(at("dark.onnx"))).toBe(false);
});

test("--fp16 is measured on the run's val split too", async () => {
  const { quantization } = await exported("half", { fp16: true, maxLoss: 5 });
  expect(quantization).toMatchObject({ precision: "fp16", images: 6, maxLoss: 5 });
  expect(quantization.after.ap50).toBeGreaterThan(0.1);
});

test("--target picks the form, or says what the runtime cannot take", async () => {
  const forms = [];
  for (const target of ["opencv", "openvino", "tensorrt", "web"])
    forms.push(decode((await exported(target, { target })).model).graph.output.length);
  expect(forms).toEqual([2, 4, 4, 4]);

  const forTensorrt = (options) => exported("many", { target: "tensorrt", candidates: 3841, ...options });
  const size = { width: 320, height: 256 };
  await expect(forTensorrt({ size })).rejects.toThrow("`candidates` ranks 3841 boxes");
  expect(existsSync(at("many.onnx"))).toBe(false);
  // Nothing is ranked in the first, and there are fewer anchors than that in the second.
  await forTensorrt({ size, raw: true });
  await forTensorrt({});
  await forTensorrt({ size, candidates: 3840 });
});

test("damaged runs and models are named, and nothing is written", async () => {
  const damaged = async (name, file, change, message) => {
    cpSync(run, at(name), { recursive: true });
    writeFileSync(at(name, file), change(readFileSync(at(name, file))));
    await expect(exportModel(at(name), at(`${name}.onnx`))).rejects.toThrow(message);
    expect(existsSync(at(`${name}.onnx`))).toBe(false);
  };
  await damaged("cut", "last.safetensors", (bytes) => bytes.subarray(0, 20_000), "last.safetensors");
  await damaged("newer", "run.json", (text) => `${text}`.replace(/"format": \d+/, '"format": 99'), "a newer suavc");
  await damaged(
    "edited",
    "spec.suav",
    (text) => `${text}`.replace("sigmoid(logits)", "sigmoid(-logits)"),
    "has changed",
  );

  writeFileSync(at("short.onnx"), readFileSync((await exported("one")).model).subarray(0, 5000));
  await expect(loadDetector(at("short.onnx"))).rejects.toThrow("not an ONNX model");
  await expect(exportModel(run, at("run", "last.safetensors"))).rejects.toThrow("does not end in .onnx");
});
