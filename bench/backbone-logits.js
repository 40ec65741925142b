// The library's backbones with timm's weights, against timm's own logits. Downloads 150 MB once.
// Usage: node bench/backbone-logits.js
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { openSession } from "../dist/src/engines/session.js";
import { variablesOf } from "../dist/src/graph/ir/index.js";
import { compileText } from "../dist/src/language/files.js";
import { loadPretrained } from "../dist/src/models/weights/pretrained.js";
import { decodeSafetensors } from "../dist/src/models/weights/safetensors.js";
import { packagePath } from "../dist/src/system/paths.js";

const BACKBONES = {
  ResNet: "resnet",
  MobileNetV3Small: "mobilenet",
  MobileNetV4Small: "mobilenet",
  EfficientNetB0: "efficientnet",
};

const specOf = (name, file) => `
  from "std/${file}" import ${name}
  from "std/resnet" import imagenet
  detector Classifier {
    classes = ["any"]
    image = input(227x195, channels: 3)
    backbone = ${name}()
    features = image -> imagenet -> backbone
    score = Conv(1, kernel: 1)
    anchors = anchor_grid([[32x32]], over: [features.c5])
    logits = per_anchor([score(features.c5)], anchors)
    output = detect(anchors, scores: sigmoid(logits))
    train {
      loss = mean(logits)
      batch = 2
      length = 1 steps
      optimizer = sgd(rate: 0.1)
      init = [pretrained(backbone, source: features.checkpoint)]
    }
  }`;

const fixture = packagePath("test/fixtures/backbone-logits.safetensors");
const { tensors: timms } = decodeSafetensors(readFileSync(fixture), fixture);
const data = Float32Array.from({ length: 3 * 195 * 227 }, (_, index) => Math.sin(Math.sqrt(index) * 5) / 2 + 0.5);

for (const [name, file] of Object.entries(BACKBONES)) {
  const detector = compileText(specOf(name, file), "classifier.suav");
  const [logits, [init]] = [detector.probe("features.logits"), detector.plan.init];
  const { tensors: weights, unused } = await loadPretrained(init, variablesOf([logits]), console.error);
  assert.deepEqual(unused, []);
  const expected = timms[init.source.repo.split("@")[0]].data;
  for (const engine of ["tfjs", "onnx"]) {
    const session = await openSession({ classify: { outputs: { logits } } }, { engine, device: "cpu" });
    await session.writeState(weights);
    const result = await session.run("classify", { image: { shape: [1, 3, 195, 227], data } });
    await session.close();
    const error = Math.max(...expected.map((value, index) => Math.abs(value - result.logits.data[index])));
    console.log(`${name}, ${session.description}: ${expected.length} logits within ${error.toPrecision(2)} of timm's`);
    assert(error < 1e-3);
  }
}
