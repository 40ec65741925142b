import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compile, compileText } from "../../src/compile.js";
import { BUILTINS } from "../../src/elaborate/builtins/index.js";
import * as ir from "../../src/ir/index.js";
import { verify } from "../../src/ir/verify.js";
import { packagePath } from "../../src/paths.js";
import { build, essence, expectResolvedAlike, shapesOf, tiny } from "./support.js";

const shipped = (name: string, options = {}) => compile(packagePath(`specs/${name}.suav`), options);

function classifier(network: string) {
  const detector = build(
    tiny({
      top: `from "std/resnet" import ${network.split("(")[0]}`,
      body: `net = ${network}\n  parts = net(to_rgb(image))`,
      features: "parts.c2",
    }),
  );
  return ir.variablesOf([detector.probe("parts.logits")]);
}

describe("the library", () => {
  test.each([
    ["ResNet()", 25_557_032],
    ["ResNeXt()", 25_028_904],
    ["ResNeXt(layers: [3, 4, 6, 2])", 20_531_496],
  ])("%s has %i parameters", (network, count) => {
    const weights = classifier(network).filter(({ role }) => role === "weight");
    expect(weights.reduce((sum, { shape }) => sum + ir.elementCount(shape), 0)).toBe(count);
  });

  test("ResNet has PyTorch's names and layouts", () => {
    expect(Object.fromEntries(classifier("ResNet()").map(({ name, shape }) => [name, shape]))).toMatchObject({
      "net.conv1.weight": [64, 3, 7, 7],
      "net.layer1.0.downsample.0.weight": [256, 64, 1, 1],
      "net.layer1.0.downsample.1.running_var": [256],
      "net.layer4.2.bn3.bias": [2048],
      "net.fc.weight": [1000, 2048],
    });
  });

  test("Fpn merges any number of levels, at odd sizes too", () => {
    const body = `fpn = Fpn(width: 4)
      half = max_pool(image, kernel: 3, stride: 2)
      levels = fpn([image, half, max_pool(half, kernel: 2, stride: 2)])`;
    const detector = build(tiny({ top: 'from "std/fpn" import Fpn', body, features: "levels[0]" }));
    const finest = detector.probe("features", { size: { width: 37, height: 21 } });
    expect(finest.shape).toEqual([1, 4, 21, 37]);
    expect(Object.keys(shapesOf([finest])).filter((name) => name.endsWith("weight"))).toEqual([
      "fpn.inner_blocks.0.weight",
      "fpn.inner_blocks.1.weight",
      "fpn.inner_blocks.2.weight",
      "fpn.layer_blocks.0.weight",
    ]);
  });
});

describe("fusion", () => {
  test("has maps of 8, 16 and 32, and 15,360 anchors", () => {
    const detector = shipped("fusion");
    const { anchors, dense, layers } = detector.deployment();
    expect(["f1", "f2", "f3"].map((name) => detector.probe(name).shape[3])).toEqual([8, 16, 32]);
    expect([anchors, dense.boxes.shape, dense.scores.shape]).toEqual([15_360, [1, 15_360, 4], [1, 15_360, 1]]);
    expect(layers.map(({ name }) => name)).toEqual(["backbone", "res6", "lateral", "heads"]);
    // ResNet-50 without its classifier; three 1×1 convolutions from 2048, 2048 and 1024 channels.
    expect(layers[0]).toMatchObject({
      kind: "ResNet",
      parameters: 25_557_032 - 2_049_000,
      outputs: ["32x32x1024 /16", "16x16x2048 /32"],
    });
    expect(layers[2]).toMatchObject({
      kind: "3 x Conv",
      parameters: 256 * (2048 + 2048 + 1024 + 3),
      flops: 2 * 256 * (2048 * 8 * 8 + 2048 * 16 * 16 + 1024 * 32 * 32),
    });
  });

  test("has the paper's plan", () => {
    expect(shipped("fusion").plan).toMatchObject({
      batch: 16,
      length: { count: 46_000, unit: "steps" },
      optimizer: { kind: "sgd", rate: 0.001, momentum: 0.9, weightDecay: 0, clip: 0 },
      schedule: { kind: "decay", factor: 0.1, at: [{ count: 22_000, unit: "steps" }] },
      init: [{ layer: "backbone", source: { kind: "hub", repo: "timm/resnet50.a1_in1k" } }],
      augment: { kind: "weighted", ratio: 3 },
      window: { width: 512, height: 512 },
      focus: 0.5,
      data: { kind: "synthetic", declaredIn: packagePath("specs/fusion.suav") },
    });
  });
});

test("scout gives a score for each of several classes", () => {
  const detector = shipped("scout", { set: ['classes=["drone", "bird", "plane"]'] });
  expect(detector.deployment().dense.scores.shape[2]).toBe(3);
  expectResolvedAlike(detector);
});

describe.each(["fusion", "scout"])("%s", (name) => {
  test("compiles without warnings, and again from its resolved source", () => {
    const detector = shipped(name);
    expect(detector.warnings).toEqual([]);
    expectResolvedAlike(detector);
  });

  test("elaborates at any size from 32x32, with the same weights", () => {
    const weights = shapesOf(Object.values(shipped(name).deployment().dense));
    const side = fc.integer({ min: 32, max: 700 });
    const property = fc.property(side, side, (width, height) => {
      const detector = shipped(name, { size: { width, height } });
      const { selected, size } = detector.deployment({ batch: ir.ANY_BATCH });
      verify({ outputs: selected });
      expect([size, detector.warnings]).toEqual([{ width, height }, []]);
      expect(shapesOf([selected.boxes])).toEqual(weights);
    });
    fc.assert(property, {
      seed: 1,
      numRuns: 10,
      examples: [
        [32, 32],
        [641, 479],
        [1920, 1080],
      ],
    });
  });
});

describe("the manual", () => {
  const manual = readFileSync(packagePath("docs/language.md"), "utf8");

  test("gives every built-in with its parameters", () => {
    const reference = manual.slice(manual.indexOf("## Built-ins"));
    for (const [name, { slots }] of BUILTINS) {
      const [, listed] = new RegExp(`^\\| \`${name}(?:\\((.*?)\\))?\` `, "m").exec(reference) ?? ["", "missing"];
      const names = listed?.split(", ").map((parameter) => parameter.split(" ")[0]);
      expect(names?.filter(Boolean), name).toEqual(slots?.map((slot) => slot.name));
    }
  });

  test("has examples that compile", () => {
    const examples = [...manual.matchAll(/```suav\n(.*?)```/gs)].map(([, text]) => text);
    const detectors = examples.map((text) => compileText(text, "example.suav"));
    expect(detectors.map((detector) => essence(detector).name)).toEqual(["Small", "NoBypass"]);
    expect(detectors.flatMap(({ warnings }) => warnings)).toEqual([]);
  });
});
