import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ESLint } from "eslint";
import onnxProto from "onnx-proto";
import sharp from "sharp";
import ts from "typescript";
import { afterAll, describe, expect, test } from "vitest";
import { Random } from "../../../src/base/random.js";
import { generateModule } from "../../../src/export/module/module.js";
import { readFrame } from "../../../src/media/images.js";
import { encodeMetadata } from "../../../src/models/model-facts.js";
import { packagePath } from "../../../src/system/paths.js";
import { DEFAULT_SCALING, scaleFrame } from "../../../src/vision/scaling.js";
import { copyWindow } from "../../../src/vision/window.js";
import { writeWide } from "../../data/thermal.js";
import { evaluateModule } from "../standalone/squares.js";

const size = { width: 16, height: 12 };
const settings = {
  name: "scout",
  classes: ["drone", "bird"],
  size,
  channels: 1,
  scaling: DEFAULT_SCALING,
  keep: 4,
  threshold: 0.3,
  nmsIou: 0.5,
};
const LEVELS = { kind: "levels", low: 7960, high: 8030 };
const awkward = ['a"b', "c\\", "d\ne\r", "*/ /*", "`${f}`", "it's", "// {", "\u2028", "无人机", "$&"];

const folder = mkdtempSync(join(tmpdir(), "suavc-module-"));
afterAll(() => rmSync(folder, { recursive: true }));

/** A file that holds only its settings, since the session is a stand-in. */
function fileOf(changes) {
  const metadata = encodeMetadata({ ...settings, ...changes }, { checkpoint: "last", step: 1, synthetic: true });
  const metadataProps = Object.entries(metadata).map(([key, value]) => ({ key, value }));
  return onnxProto.onnx.ModelProto.encode({ metadataProps }).finish();
}

function load(changes = {}) {
  const module = evaluateModule(generateModule({ ...settings, ...changes }));
  return { ...module, createDetector: (ort, session) => module.createDetector(ort, session, fileOf(changes)) };
}
const plain = load();

const ort = {
  Tensor: class {
    constructor(type, data, dims) {
      Object.assign(this, { type, data, dims });
    }
  },
};

function fakeSession(shape = ["batch", 1, 12, 16], changes = {}) {
  return {
    inputMetadata: [{ name: "image", shape }],
    async run({ image }) {
      this.image = image;
      return {
        boxes: { data: Float32Array.of(1, 2, 5, 6, 9, 1, 15, 4, 6, 5, 12, 10, 0, 0, 3, 3) },
        scores: { data: Float32Array.of(0.875, 0.75, 0.5, 0.125) },
        labels: { data: Int32Array.of(1, 0, 0, 0) },
        count: { data: Int32Array.of(3) },
        ...changes,
      };
    },
  };
}

const blank = (width, height) => ({ width, height, data: new Uint8Array(width * height) });

test("gives the detections that pass, clipped, without those centred in the padding", async () => {
  const detector = plain.createDetector(ort, fakeSession());
  expect(await detector.detect(blank(16, 12))).toHaveLength(3);
  expect(await detector.detect(blank(10, 9))).toEqual([
    { box: [1, 2, 5, 6], score: 0.875, class: "bird" },
    { box: [6, 5, 10, 9], score: 0.5, class: "drone" },
  ]);
});

describe.each([1, 3])("a model of %i channels gets the input that suavc makes from a file", (channels) => {
  const { createDetector } = load({ channels });

  test.each([1, 3, 4])("with %i bytes a pixel", async (step) => {
    for (const { width, height } of [size, { width: 11, height: 7 }]) {
      const random = new Random(step, width);
      const data = Uint8ClampedArray.from({ length: width * height * step }, () => random.below(256));
      const path = join(folder, "frame.png");
      await sharp(data, { raw: { width, height, channels: step } }).toFile(path);
      const expected = new Float32Array(channels * 12 * 16);
      copyWindow(await readFrame(path, channels), 0, 0, size, expected);

      const session = fakeSession(["batch", channels, 12, 16]);
      await createDetector(ort, session).detect({ width, height, data });
      expect({ ...session.image }).toEqual({ type: "float32", data: expected, dims: [1, channels, 12, 16] });
    }
  });

  test.each([DEFAULT_SCALING, { kind: "min_max", leastSpan: 5000 }, LEVELS])("of 16 bits, by %j", async (scaling) => {
    const session = fakeSession(["batch", channels, 12, 16]);
    const detector = load({ channels, scaling }).createDetector(ort, session);
    for (let round = 0; round < 30; round++) {
      const random = new Random(round, "counts");
      const [width, height, step] = [1 + random.below(16), 1 + random.below(12), [1, 3, 4][round % 3]];
      // The outliers fall on both sides of what counts as stuck.
      const outlier = () => (random.chance(0.2) ? 65_535 : 7000 + random.below(2000));
      const noise = 1 + random.below(120);
      const count = () => (random.chance(0.03) ? outlier() : 7950 + random.below(noise));
      const data = Uint16Array.from({ length: width * height * step }, count);
      const path = join(folder, "wide.png");
      await writeWide({ width, height, channels: step, data }, path);
      const expected = new Float32Array(channels * 12 * 16);
      copyWindow(scaleFrame(await readFrame(path, channels), scaling), 0, 0, size, expected);

      await detector.detect({ width, height, data });
      expect(session.image.data).toEqual(expected);
    }
  });
});

test.each([
  [blank(0, 0), "whole numbers above 0"],
  [{ ...blank(4, 4), data: new Uint8Array(32) }, "1, 3 or 4 values a pixel"],
  [{ ...blank(4, 4), channels: 3 }, "not 16 in all"],
  [{ ...blank(4, 4), data: new Int16Array(16) }, "must be a Uint8Array"],
])("refuses a frame that does not fit: %#", async (frame, message) => {
  await expect(plain.createDetector(ort, fakeSession()).detect(frame)).rejects.toThrow(message);
});

test("refuses a model that it was not built for", async () => {
  const { createDetector } = plain;
  expect(() => createDetector(ort, fakeSession([1, 3, 12, 16]))).toThrow(
    "takes [1, 3, 12, 16], but this module was built for 1-channel images",
  );
  const detect = (outputs) => createDetector(ort, fakeSession(undefined, outputs)).detect(blank(16, 12));
  await expect(detect({ scores: { data: Float32Array.of(NaN) } })).rejects.toThrow("NaN for a box or a score. Its");
  await expect(detect({ labels: { data: Int32Array.of(2) } })).rejects.toThrow("more classes");
});

test("takes a runtime that shows no shapes, and moves each input to a worker", async () => {
  const session = fakeSession();
  const lengths = [];
  const run = ({ image }) => {
    lengths.push(structuredClone(image.data, { transfer: [image.data.buffer] }).length);
    return session.run({ image });
  };
  await plain.createDetector(ort, { run }).detect(blank(24, 12));
  expect(lengths).toEqual([16 * 12, 16 * 12]);
});

test("names stay text", () => {
  expect(load({ name: awkward.join(""), classes: awkward })).toMatchObject({
    NAME: awkward.join(""),
    CLASSES: awkward,
    WIDTH: 16,
    HEIGHT: 12,
    CHANNELS: 1,
    MAX_DETECTIONS: 4,
    THRESHOLD: 0.3,
    NMS_IOU: 0.5,
  });
});

const modules = {
  "grey.ts": generateModule(settings),
  "colour.ts": generateModule({ ...settings, channels: 3, classes: awkward }),
  "levels.ts": generateModule({ ...settings, scaling: LEVELS }),
};

test("passes strict tsc against ONNX Runtime's types", () => {
  const use = `
    import * as ort from "onnxruntime-node";
    import { createDetector, loadDetector, type ClassName, type Detection, type Frame } from "./grey.js";
    const detector = createDetector(ort, await ort.InferenceSession.create("scout.onnx"), new ArrayBuffer(0));
    export const live: Detection[] = (await detector.stream().push({ width: 1, height: 1, data: new Uint8Array(1) }, 0)).detections;
    const found = await detector.detect({ width: 1, height: 1, data: new Uint8ClampedArray(4) });
    export const names: ("drone" | "bird")[] = found.map((detection) => detection.class);
    const loaded = await loadDetector(ort, new ArrayBuffer(0), { executionProviders: ["cpu"], anyDepth: true });
    const frame: Frame = { width: 1, height: 1, channels: 1, data: new Uint16Array(1) };
    export const more: Detection[] = await loaded.detect(frame);
    await loaded.close();
    // @ts-expect-error: not one of the classes
    export const wrong: ClassName = "plane";`;
  const texts = new Map(Object.entries({ ...modules, "use.ts": use }).map(([name, text]) => [packagePath(name), text]));
  const options = {
    strict: true,
    noUncheckedIndexedAccess: true,
    exactOptionalPropertyTypes: true,
    erasableSyntaxOnly: true,
    declaration: true,
    noUnusedLocals: true,
    noUnusedParameters: true,
    skipLibCheck: true,
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2020,
    lib: ["lib.es2020.d.ts"],
    types: [],
  };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => texts.get(join(path)) ?? ts.sys.readFile(path);
  host.fileExists = (path) => texts.has(join(path)) || ts.sys.fileExists(path);
  const diagnostics = ts.getPreEmitDiagnostics(ts.createProgram([...texts.keys()], options, host));
  expect(ts.formatDiagnostics(diagnostics, host)).toBe("");
});

test("passes the project's ESLint", async () => {
  const eslint = new ESLint({ cwd: packagePath() });
  for (const text of Object.values(modules)) {
    const [result] = await eslint.lintText(text, { filePath: "compiled/scout/detector.ts" });
    expect(result.messages).toEqual([]);
  }
});
