// The library's ResNet-50 with timm's weights, against timm's own logits. Downloads 100 MB once.
// Usage: node bench/resnet50-logits.js
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { openSession } from "../dist/src/engines/session.js";
import { variablesOf } from "../dist/src/graph/ir/index.js";
import { compileText } from "../dist/src/language/files.js";
import { loadPretrained } from "../dist/src/models/weights/pretrained.js";
import { decodeSafetensors } from "../dist/src/models/weights/safetensors.js";
import { packagePath } from "../dist/src/system/paths.js";

const SPEC = `
  from "std/resnet" import ResNet, imagenet
  detector Classifier {
    classes = ["any"]
    image = input(227x195, channels: 3)
    backbone = ResNet()
    features = image -> imagenet -> backbone
    score = Conv(1, kernel: 1)
    anchors = anchor_grid([[32x32]], over: [features.c5])
    output = detect(anchors, scores: sigmoid(per_anchor([score(features.c5)], anchors)), min_score: 0.5, nms_iou: 0.5, keep: 1)
  }`;

const logits = compileText(SPEC, "classifier.suav").probe("features.logits");
const init = { layer: "backbone", source: { kind: "hub", repo: "timm/resnet50.a1_in1k" } };
const { tensors: weights } = await loadPretrained(init, variablesOf([logits]), console.error);
const fixture = packagePath("test/fixtures/resnet50-logits.safetensors");
const expected = decodeSafetensors(readFileSync(fixture), fixture).tensors.logits.data;
const data = Float32Array.from({ length: 3 * 195 * 227 }, (_, index) => Math.sin(Math.sqrt(index) * 5) / 2 + 0.5);

for (const engine of ["tfjs", "onnx"]) {
  const session = await openSession({ classify: { outputs: { logits } } }, { engine, device: "cpu" });
  await session.writeState(weights);
  const result = await session.run("classify", { image: { shape: [1, 3, 195, 227], data } });
  await session.close();
  const error = Math.max(...expected.map((value, index) => Math.abs(value - result.logits.data[index])));
  console.log(`${session.description}: ${expected.length} logits within ${error.toPrecision(2)} of timm's`);
  assert(error < 1e-3);
}
