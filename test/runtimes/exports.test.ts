/** Exported files in other runtimes, against ONNX Runtime for Node on the same run in float32. */
import { readFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { openOnnxSession } from "../../src/engines/onnx-runtime.js";
import { exportModel } from "../../src/export/export.js";
import { BOX_TOLERANCE, SCORE_TOLERANCE, selectionFault } from "../../src/export/selection-check.js";
import { ANY_BATCH, mapValues } from "../../src/graph/ir/index.js";
import { listImages, readFrame } from "../../src/media/images.js";
import { deployRun, encodeModel } from "../../src/models/deploy.js";
import { packagePath } from "../../src/system/paths.js";
import { copyWindow } from "../../src/vision/window.js";
import { randomRun } from "../support/random-run.js";
import { workspace } from "../support/workspace.js";
import { ONNXRUNTIME_WEB, openPage, runPython, serve } from "./support.js";

const SIZE = { width: 96, height: 64 };
const { at, data } = await workspace(SIZE);

const FORMS = {
  default: {},
  raw: { raw: true },
  "batch 2": { batch: 2 },
  "raw, batch 2": { raw: true, batch: 2 },
  "dynamic batch": { batch: ANY_BATCH },
  "raw, dynamic batch": { raw: true, batch: ANY_BATCH },
  "odd size": { size: { width: 101, height: 67 } },
  "raw, odd size": { raw: true, size: { width: 101, height: 67 } },
  fp16: { fp16: true },
  "raw, fp16": { raw: true, fp16: true },
  // Random weights have no AP to lose.
  int8: { int8: true, data, maxLoss: 100 },
  "raw, int8": { raw: true, int8: true, data, maxLoss: 100 },
  "int8 for TensorRT": { target: "tensorrt", int8: true, data, maxLoss: 100 },
};

const SHALLOW = "backbone.layers=[1, 1, 1, 1]";
const TWO_STAGE = [SHALLOW, "pretraining=false", "fpn.width=16", "roi.head.width=32"];
/** The worst that rounding may do to a score, and to a corner as a share of its box's longer side. */
const FP16_LIMITS = { score: 0.002, box: 0.005 };
/** Each `int8Limits` is at most twice the worst error of any runtime. That grows with the network's depth. */
const DETECTORS = [
  {
    name: "scout",
    set: ['classes=["drone", "bird"]'],
    int8Limits: { score: 0.0045, box: 0.017 },
    forms: Object.keys(FORMS),
  },
  {
    name: "fusion",
    set: [SHALLOW, "backbone.base_width=8"],
    int8Limits: { score: 0.015, box: 0.09 },
    forms: ["default", "raw", "dynamic batch", "raw, odd size", "raw, fp16", "raw, int8"],
  },
  { name: "gc-faster-rcnn", set: [...TWO_STAGE, "rpn.proposals.keep=50"], forms: ["default", "dynamic batch"] },
  {
    name: "gc-faster-rcnn, proposing every anchor",
    spec: "gc-faster-rcnn",
    // Rounding decides which of two near-equal proposals is kept, and float32 has scored only the other.
    set: [...TWO_STAGE, "rpn.proposals.keep=2000", "rpn.proposals.nms_iou=1"],
    int8Limits: { score: 0.05, box: 0.04 },
    forms: ["default", "fp16", "int8"],
  },
];

/**
 * Random weights would grow an anchor a hundredfold, and its rounding with it. Trained ones move it a little.
 * Paper 1's last head reads the sum of three maps, and so would move its anchors three times as far as the others.
 */
function withModestBoxes(state) {
  for (const [name, excess] of Object.entries({ "rpn.head.bbox_pred.weight": 20, "heads.2.loc.2.weight": 3 }))
    state[name]?.data.forEach((value, index, all) => (all[index] = value / excess));
  return state;
}

const runtimesOf = ({ raw }) => ["node", "onnxruntime", "openvino", raw ? "opencv" : "web"];

/** Noise, with a level of its own in each image. */
function imageOf(shape) {
  const random = new Random(0, "runtimes");
  const length = shape[1] * shape[2] * shape[3];
  return {
    shape,
    data: Float32Array.from({ length: shape[0] * length }, (_, at) => random.next() / Math.ceil((at + 1) / length)),
  };
}

/** One of the frames that INT8 is calibrated on. Noise would lie outside its ranges. */
async function skyOf(shape) {
  const [path] = await listImages(at("data", "train"));
  const image = { shape, data: new Float32Array(shape[1] * shape[2] * shape[3]) };
  copyWindow(await readFrame(path, shape[1]), 0, 0, SIZE, image.data);
  return image;
}

async function inNode(model, image) {
  const session = await openOnnxSession(model);
  return session.run({ image }).finally(() => session.close());
}

function tensorsOf({ outputs, error }) {
  if (error) throw new Error(error);
  return mapValues(outputs, ({ shape, type, data }) => ({
    shape,
    data: { float32: Float32Array, int32: Int32Array }[type].from(data, Number),
  }));
}

let site, browser;
beforeAll(async () => {
  site = await serve({ "/": at(), "/ort/": ONNXRUNTIME_WEB });
  browser = await openPage(site.url);
  await browser.page.addScriptTag({ url: "/ort/ort.wasm.min.js" });
});
afterAll(async () => {
  await browser?.close();
  await site?.close();
});

async function inBrowser({ model, imageFile, image }) {
  const run = async ([model, image, shape]) => {
    const { ort } = globalThis;
    const pixels = new Float32Array(await (await fetch(image)).arrayBuffer());
    const session = await ort.InferenceSession.create(model);
    const outputs = await session.run({ image: new ort.Tensor("float32", pixels, shape) });
    await session.release();
    return Object.entries(outputs).map(([name, { dims, type, data }]) => [
      name,
      { shape: dims, type, data: [...data] },
    ]);
  };
  const entries = await browser.page.evaluate(run, [`/${basename(model)}`, `/${basename(imageFile)}`, image.shape]);
  return tensorsOf({ outputs: Object.fromEntries(entries) });
}

const imageAt = (tensors, index) =>
  mapValues(tensors, ({ shape, data }) => {
    const length = data.length / shape[0];
    return { shape: shape.with(0, 1), data: data.subarray(index * length, (index + 1) * length) };
  });
const differences = (a, b) => Array.from(a.data, (value, index) => Math.abs(value - b.data[index]));
const largest = (values) => values.reduce((most, value) => Math.max(most, value));

const LEAST_SIDE = 16;

const boxAt = ({ boxes }, row) => ({ data: boxes.data.subarray(4 * row, 4 * row + 4) });

/** How far a box and its score are from one pair of float32's anchor and class. Each is a share of its limit. */
function errorsFrom(dense, pair, box, score, limits) {
  const expected = boxAt(dense, Math.floor(pair / dense.scores.shape[2]));
  const [x1, y1, x2, y2] = expected.data;
  // A box that the frame's edge has clipped was larger when it was decoded.
  const side = Math.max(x2 - x1, y2 - y1, LEAST_SIDE);
  return {
    box: largest(differences(expected, box)) / side / limits.box,
    score: Math.abs(dense.scores.data[pair] - score) / limits.score,
  };
}
const worse = ({ box, score }) => Math.max(box, score);

function rawErrors(dense, found, limits) {
  const classes = dense.scores.shape[2];
  return Array.from(found.scores.data, (score, pair) =>
    errorsFrom(dense, pair, boxAt(found, Math.floor(pair / classes)), score, limits),
  );
}

/** One changed choice shifts every later rank, so each reported box is held to the nearest of its own class. */
function reportedErrors(dense, found, limits) {
  const pairs = [...dense.scores.data.keys()];
  return Array.from({ length: found.count.data[0] }, (_, row) =>
    pairs
      .filter((pair) => pair % dense.scores.shape[2] === found.labels.data[row])
      .map((pair) => errorsFrom(dense, pair, boxAt(found, row), found.scores.data[row], limits))
      .reduce((best, each) => (worse(each) < worse(best) ? each : best)),
  );
}

describe.each(DETECTORS)("$name", ({ name, spec = name, set, forms, int8Limits }) => {
  const cases = {};

  beforeAll(async () => {
    const run = await randomRun(at(name), packagePath(`specs/${spec}.suav`), { set, size: SIZE }, withModestBoxes);
    const references = new Map();
    const jobs = [];
    for (const [index, form] of forms.entries()) {
      const { batch = 1, size = SIZE, int8 } = FORMS[form];
      const { model, channels } = await exportModel(run, at(`${name}-${index}.onnx`), {
        ...FORMS[form],
        engine: "onnx",
      });
      const image = await (int8 ? skyOf : imageOf)([
        batch === ANY_BATCH ? 3 : batch,
        channels,
        size.height,
        size.width,
      ]);
      const imageFile = at(`${name}-${index}.bin`);
      writeFileSync(imageFile, image.data);

      const key = [image.shape, int8].join();
      if (!references.has(key)) {
        const deployed = await deployRun(run, { batch: image.shape[0], size });
        const { dense, rule } = deployed.deployment;
        const outputs = await inNode(encodeModel(deployed, dense), image);
        references.set(key, { dense: outputs, rule });
      }
      const node = await inNode(readFileSync(model), image);
      cases[form] = { model, image, imageFile, node, python: {}, ...references.get(key) };
      for (const runtime of ["checker", ...runtimesOf(FORMS[form])].filter((each) => !["node", "web"].includes(each)))
        jobs.push({ form, runtime, model, image: imageFile, shape: image.shape });
    }
    writeFileSync(at(`${name}.json`), JSON.stringify(jobs));
    const results = JSON.parse(await runPython([packagePath("test/runtimes/run-model.py"), at(`${name}.json`)]));
    jobs.forEach(({ form, runtime }, index) => (cases[form].python[runtime] = results[index]));
  }, 600_000);

  test("its scores differ by far more than any tolerance here", () => {
    const scores = Array.from(cases.default.dense.scores.data).filter((score) => score > 0);
    expect(Math.max(...scores) - Math.min(...scores)).toBeGreaterThan(0.05);
  });

  describe.each(forms)("%s", (form) => {
    const { raw, fp16, int8 } = FORMS[form];

    test("passes onnx.checker in full", () => expect(cases[form].python.checker).toEqual({ outputs: {} }));

    test.each(runtimesOf({ raw }))("gives the run's answers in %s", async (runtime) => {
      const { node, python, dense, rule, image } = cases[form];
      const found =
        runtime === "node" ? node : runtime === "web" ? await inBrowser(cases[form]) : tensorsOf(python[runtime]);
      const [batch, rows] = [image.shape[0], Math.min(rule.keep, dense.scores.shape[1])];
      const selectedTypes = {
        boxes: [Float32Array, batch, rows, 4],
        scores: [Float32Array, batch, rows],
        labels: [Int32Array, batch, rows],
        count: [Int32Array, batch],
      };
      const typesOf = (tensors) => mapValues(tensors, ({ shape, data }) => [data.constructor, ...shape]);
      expect(typesOf(found)).toEqual(raw ? typesOf(dense) : selectedTypes);

      // Runtimes round at different places, so each is held to float32, and not to another.
      if (fp16 || int8) {
        const limits = fp16 ? FP16_LIMITS : int8Limits;
        const errors = (raw ? rawErrors : reportedErrors)(dense, found, limits);
        expect(largest(errors.map(worse))).toBeLessThan(1);
        if (raw) return;
        const passing = found.scores.data.filter((score) => score >= Math.fround(rule.threshold));
        expect(found.count.data[0]).toBe(passing.length);
        expect(Math.abs(found.scores.data[0] - largest(dense.scores.data))).toBeLessThan(limits.score);
      } else if (raw) {
        expect(largest(differences(found.boxes, dense.boxes))).toBeLessThan(BOX_TOLERANCE);
        expect(largest(differences(found.scores, dense.scores))).toBeLessThan(SCORE_TOLERANCE);
      } else {
        for (let index = 0; index < image.shape[0]; index++)
          expect(selectionFault(imageAt(dense, index), imageAt(found, index), rule)).toBeUndefined();
      }
    });
  });
});
