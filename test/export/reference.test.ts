/** Exported files against stored results of PyTorch and torchvision, which share no code with us. */
import { readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openOnnxSession } from "../../src/engines/onnx-runtime.js";
import { exportModel } from "../../src/export/export.js";
import { selectionFault } from "../../src/export/selection-check.js";
import { ANY_BATCH, mapValues } from "../../src/graph/ir/index.js";
import { decodeSafetensors } from "../../src/models/weights/safetensors.js";
import { expectClose } from "../support/numbers.js";
import { randomRun } from "../support/random-run.js";
import { SMALL_TWO_STAGE } from "../support/small-two-stage.js";
import { workspace } from "../support/workspace.js";

const { at } = await workspace();

const SINGLE_STAGE = `from "std/resnet" import imagenet
detector Small {
  classes = ["drone", "bird"]
  image = input(44x28, channels: 1)
  stem = [Conv(8, kernel: 3, stride: 2, bias: false), BatchNorm(), relu]
  deep = [Conv(8, kernel: 3, groups: 2), BatchNorm(), relu]
  score = Conv(2, kernel: 3)
  locate = Conv(4, kernel: 3)

  fine = image -> to_rgb -> imagenet -> stem
  features = fine + upsample(deep(max_pool(fine, kernel: 3, stride: 2)), to: fine.size, mode: "bilinear")
  anchors = anchor_grid([[12x8]], over: [features])
  found = per_anchor([locate(features)], anchors) -> decode(anchors)
  output = detect(found, scores: sigmoid(per_anchor([score(features)], anchors)), min_score: 0.6, nms_iou: 0.3)
}`;

/** Gives the fixture, and a function that exports its weights and runs the file on its image. */
async function withStored(name, spec) {
  const { tensors: torch } = decodeSafetensors(readFileSync(`test/fixtures/${name}.safetensors`), name);
  writeFileSync(at(`${name}.suav`), spec);
  const run = await randomRun(at(name), at(`${name}.suav`), {}, (state) => mapValues(state, (_, key) => torch[key]));
  async function resultsOf(options) {
    const { model } = await exportModel(run, at(`${name}.onnx`), { engine: "onnx", ...options });
    const session = await openOnnxSession(readFileSync(model));
    return session.run({ image: torch.image }).finally(() => session.close());
  }
  return { torch, resultsOf };
}

test("a single stage gives PyTorch's boxes and scores, and a valid selection of them", async () => {
  const { torch, resultsOf } = await withStored("single-stage", SINGLE_STAGE);
  const raw = await resultsOf({ raw: true });
  expectClose(raw.boxes.data, torch.boxes.data, 1e-4);
  expectClose(raw.scores.data, torch.scores.data, 1e-5);

  const selected = await resultsOf({});
  expect(selected.count.data[0]).toBeGreaterThan(1);
  expect(selectionFault(torch, selected, { threshold: 0.6, nmsIou: 0.3, candidates: 1000, keep: 100 })).toBeUndefined();
});

test.each([undefined, "onnxruntime"])("two stages give torchvision's detections, for the target %s", async (target) => {
  const { torch, resultsOf } = await withStored("two-stage", SMALL_TWO_STAGE);
  const { boxes, scores, labels } = await resultsOf({ target, batch: ANY_BATCH });
  expectClose(boxes.data, torch.boxes.data, 1e-4);
  expectClose(scores.data, torch.scores.data, 1e-5);
  expect([...labels.data]).toEqual([...torch.labels.data].map((label) => label - 1));
});
