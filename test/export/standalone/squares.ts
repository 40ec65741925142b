/** A real ONNX model, with weights set by rule, that finds bright 5×5 squares; and synthetic frames of them. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { generateModule } from "../../../src/export/module/module.js";
import { lowerToOnnx } from "../../../src/graph/backends/onnx/model.js";
import { compile } from "../../../src/language/files.js";
import { encodeMetadata, modelFacts } from "../../../src/models/model-facts.js";
import { packagePath } from "../../../src/system/paths.js";
import { planTiles } from "../../../src/vision/tiles.js";

const specOf = (channels, scaling, past) => `
detector Squares {
  classes = ["drone"]
  image = input(64x48, channels: ${channels}, scaling: ${scaling}, past: [${past}])
  score = Conv(1, kernel: 7)
  locate = Conv(4, kernel: 1)
  fit = score(${past.length ? "image - image.past[0]" : "image"})
  anchors = anchor_grid([[5x5]], over: [fit])
  found = per_anchor([locate(fit)], anchors) -> decode(anchors)
  output = detect(found, scores: sigmoid(per_anchor([fit], anchors)), min_score: 0.5, nms_iou: 0.3, keep: 20)
}`;

/**
 * A square that is white on black scores 0.88, and one that is a pixel off scores 0.0003. Colour counts by its red.
 * With a `past`, it finds only squares that were not there then.
 */
export function squareFinder(
  folder,
  { channels = 1, scaling = "min_max()", past = [], stored = {}, raw = false, ...options } = {},
) {
  writeFileSync(join(folder, "squares.suav"), specOf(channels, scaling, past));
  const detector = compile(join(folder, "squares.suav"));
  const deployment = detector.deployment(options);
  const isRing = (at) => at < 7 || at >= 42 || at % 7 === 0 || at % 7 === 6;
  const filter = Float32Array.from({ length: channels * 49 }, (_, at) => (at >= 49 ? 0 : isRing(at) ? -1 : 1));
  const weights = {
    "score.weight": { shape: [1, channels, 7, 7], data: filter },
    "score.bias": { shape: [1], data: Float32Array.of(-23) },
    "locate.weight": { shape: [4, 1, 1, 1], data: new Float32Array(4) },
    "locate.bias": { shape: [4], data: new Float32Array(4) },
  };
  const facts = { ...modelFacts(detector, deployment), ...stored };
  const metadata = encodeMetadata(facts, { checkpoint: "last", step: 0, synthetic: true });
  return {
    file: lowerToOnnx({ outputs: raw ? deployment.dense : deployment.selected, weights }, { metadata }),
    moduleText: () => generateModule({ name: "Squares", ...facts, keep: 20 }),
  };
}

/** The plain square finder, as suavc 0.1.0 wrote it. */
export const FORMAT_1 = packagePath("test/fixtures/export-format-1.onnx");

export const square = (x, y) => [x, y, x + 5, y + 5];

/** Four tiles of 64×48 cover this frame. They all hold the pixels from (32, 24) to (64, 48). */
export const FOUR_TILES = { width: 96, height: 72 };

/** One square, then two with 2 px between, on each point where those tiles' edges or shares meet, and just off it. */
export function cornerScenes() {
  const [first, , , last] = planTiles(FOUR_TILES, { width: 64, height: 48 });
  const marks = (axis) => [last.window[axis], last.owned[axis], first.owned[axis + 2], first.window[axis + 2]];
  const corners = [[48, 36], ...marks(0).flatMap((x) => marks(1).map((y) => [x, y]))];
  return corners.flatMap(([x, y]) => [
    [square(x - 2, y - 2)],
    [square(x - 3, y - 3)],
    [square(x - 6, y - 2), square(x + 1, y - 2)],
    [square(x - 2, y - 6), square(x - 2, y + 1)],
  ]);
}

export const boxesOf = (detections) => detections.map(({ box }) => box).sort((a, b) => a[0] - b[0] || a[1] - b[1]);

export function toJavaScript(text, module = ts.ModuleKind.ES2020) {
  return ts.transpileModule(text, { compilerOptions: { module, target: ts.ScriptTarget.ES2020 } }).outputText;
}

/** The exports of a generated module. */
export function evaluateModule(text) {
  const exports = {};
  new Function("exports", toJavaScript(text, ts.ModuleKind.CommonJS))(exports);
  return exports;
}
