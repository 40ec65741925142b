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
const DETECTORS = [
  { name: "scout", set: [], forms: Object.keys(FORMS) },
  {
    name: "fusion",
    set: [SHALLOW, "backbone.base_width=8", "res6.planes=16"],
    forms: ["default", "raw", "dynamic batch", "raw, odd size", "raw, fp16", "raw, int8"],
  },
  {
    name: "gc-faster-rcnn",
    twoStage: true,
    set: [SHALLOW, "pretraining=false", "fpn.width=16", "roi.head.width=32", "rpn.proposals.keep=50"],
    forms: ["default", "dynamic batch", "fp16", "int8"],
  },
];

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
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** How far a selected row is from the most similar dense one, in mean pixels a corner and in score. */
function errorsFromNearest(dense, found, row) {
  const boxAt = ({ boxes }, index) => ({ data: boxes.data.subarray(4 * index, 4 * index + 4) });
  const [x1, y1, x2, y2] = boxAt(found, row).data;
  const errors = Array.from(dense.scores.data, (score, index) => ({
    side: Math.max(x2 - x1, y2 - y1),
    box: mean(differences(boxAt(dense, index), boxAt(found, row))),
    score: Math.abs(score - found.scores.data[row]),
  }));
  return errors.reduce((best, each) => (each.box + each.score < best.box + best.score ? each : best));
}

describe.each(DETECTORS)("$name", ({ name, set, forms, twoStage }) => {
  const cases = {};

  beforeAll(async () => {
    const run = await randomRun(at(name), packagePath(`specs/${name}.suav`), { set, size: SIZE });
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
      const typesOf = (tensors) => mapValues(tensors, ({ shape, data }) => [data.constructor.name, ...shape]);
      expect(typesOf(found)).toEqual(typesOf(node));

      // Runtimes round at different places, so each is held to float32, and not to another.
      const [pixels, score] = fp16 ? [0.02, 0.001] : [0.5, 0.02];
      if ((fp16 || int8) && raw) {
        expect(mean(differences(found.scores, dense.scores))).toBeLessThan(score);
        expect(mean(differences(found.boxes, dense.boxes))).toBeLessThan(pixels);
      } else if (fp16 || int8) {
        // One changed choice shifts every later rank, so the best boxes are looked up by place.
        const errorOf = (selected, measure) =>
          median(Array.from({ length: 9 }, (_, row) => measure(errorsFromNearest(dense, selected, row))));
        // As a share of the box, since rounding grows with it: 3% is half a pixel of an 18 px box.
        expect(errorOf(found, ({ box, side }) => box / side)).toBeLessThan(fp16 ? 0.005 : 0.03);
        // In 8 bits a second stage scores other proposals than float32's, so Node's own error is the measure.
        const scoreErrorOf = (selected) => errorOf(selected, (errors) => errors.score);
        const limit = int8 && twoStage ? 2 * scoreErrorOf(node) : score;
        expect(scoreErrorOf(found)).toBeLessThan(limit);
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
