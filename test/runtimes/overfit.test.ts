/** A spec whose heads, matching, losses and decoding fit each other can learn a few frames by heart. */
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openSplit } from "../../src/data/open.js";
import { synthesize } from "../../src/data/synth/index.js";
import { compile, exportModel, loadDetector, train } from "../../src/index.js";
import { evaluateModel } from "../../src/scoring/evaluate.js";
import { packagePath } from "../../src/system/paths.js";
import { BASE_SPECS } from "../support/engine-parity.js";
import { TINY, workspace } from "../support/workspace.js";

const { at } = await workspace();
await synthesize(at("few"), { train: 4, val: 1, size: TINY.size });

/** A ResNet's outputs from a hundredth of its weights. The real one is held to torchvision's logits elsewhere. */
const THIN = `from "std/resnet" import Stage
block Thin(stem_stride: int = 2) on (x: map) {
  stem = [Conv(8, kernel: 5, stride: stem_stride, bias: false), BatchNorm(), relu]
  stages = [Stage(16, depth: 1, stride: 2, basic: true) for i in range(4)]
  c2 = stages[0](stem(x))
  c3 = stages[1](c2)
  c4 = stages[2](c3)
  return { c2: c2, c3: c3, c4: c4, c5: stages[3](c4) }
}`;
const SHRINKING = {
  "fusion.suav": [
    "backbone = Thin(stem_stride: 4)",
    "lateral = [[Conv(16, kernel: 1, bias: false), BatchNorm()] for i in range(3)]",
    "heads = [DenseHead(per_cell: len(boxes), width: 16) for m in maps]",
  ],
  "gc-faster-rcnn.suav": [
    "backbone = Thin()",
    "fpn.width = 8",
    "roi.head.width = 32",
    "rpn.proposals.per_level = 50",
    "rpn.proposals.keep = 30",
    "train.regions.count = 16",
    "train.regions.max_positive = 8",
  ],
};
const BY_HEART = [
  "train.init = []",
  "train.batch = 4",
  "train.accumulate = 1",
  "train.augment = online([])",
  "train.optimizer = adamw(rate: 0.005)",
  "train.schedule = cosine()",
];

test.each(BASE_SPECS)("%s, made small, overfits four frames, and its export finds their targets", async (spec) => {
  const { name } = compile(packagePath("specs", spec));
  const imports = `from "suavc/${spec.replace(".suav", "")}" import ${name}${name === "Fusion" ? ", DenseHead" : ""}`;
  const overrides = (SHRINKING[spec] ?? []).map((line) => `override ${line}`);
  writeFileSync(
    at(spec),
    [imports, SHRINKING[spec] ? THIN : "", `detector Small extends ${name} {`, ...overrides, "}"].join("\n"),
  );
  const set = [...BY_HEART, "train.crop = 96x64"];
  const { run } = await train(at(spec), { ...TINY, set, data: at("few"), out: at(name), steps: 150, force: true });

  const detector = await loadDetector((await exportModel(run, at(`${name}.onnx`), { engine: "onnx" })).model);
  const { ap50, boxes } = await evaluateModel(detector, await openSplit(at("few"), "train")).finally(() =>
    detector.close(),
  );
  expect(boxes).toBeGreaterThanOrEqual(3);
  expect(ap50).toBeGreaterThan(0.9);
});
