import fc from "fast-check";
import { describe, expect, test } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { verify } from "../../../src/graph/ir/verify.js";
import { compile } from "../../../src/language/files.js";
import { formatSummary, summarize } from "../../../src/report/spec/summary.js";
import { packagePath } from "../../../src/system/paths.js";
import { build, expectResolvedAlike, shapesOf, tiny } from "./support.js";

const shipped = (name: string, options = {}) => compile(packagePath(`specs/${name}.suav`), options);

function classifier(network: string, file = "resnet") {
  const detector = build(
    tiny({
      top: `from "std/${file}" import ${network.split("(")[0]}`,
      body: `net = ${network}\n  parts = net(to_rgb(image))`,
      features: "parts.c2",
    }),
  );
  return ir.variablesOf([detector.probe("parts.logits")]);
}

describe("the library", () => {
  test.each([
    ["ResNet18()", 11_689_512],
    ["ResNet()", 25_557_032],
    ["ResNeXt()", 25_028_904],
    ["ResNeXt(layers: [3, 4, 6, 2])", 20_531_496],
    ["MobileNetV3Small()", 2_542_856, "mobilenet"],
    ["MobileNetV4Small()", 3_774_024, "mobilenet"],
    ["EfficientNetB0()", 5_288_548, "efficientnet"],
  ])("%s has %i parameters", (network, count, file?) => {
    const weights = classifier(network, file).filter(({ role }) => role === "weight");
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

  test("ResNet18 has timm's names and layouts", () => {
    expect(Object.fromEntries(classifier("ResNet18()").map(({ name, shape }) => [name, shape]))).toMatchObject({
      "net.layer1.1.conv2.weight": [64, 64, 3, 3],
      "net.layer2.0.downsample.0.weight": [128, 64, 1, 1],
      "net.layer4.1.bn2.running_mean": [512],
      "net.fc.weight": [1000, 512],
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
    expect(layers.map(({ name }) => name)).toEqual(["backbone", "lateral", "heads"]);
    // ResNet-50 without its classifier; three 1×1 convolutions from 2048, 1024 and 512 channels, and their norms.
    expect(layers[0]).toMatchObject({
      kind: "ResNet",
      parameters: 25_557_032 - 2_049_000,
      outputs: ["32x32x512 /16", "16x16x1024 /32", "8x8x2048 /64"],
    });
    expect(layers[1]).toMatchObject({
      kind: "3 x Conv, 3 x BatchNorm",
      parameters: 256 * (2048 + 1024 + 512 + 3 * 2),
      flops: 2 * 256 * (2048 * 8 * 8 + 1024 * 16 * 16 + 512 * 32 * 32),
    });
  });

  test("has the paper's plan", () => {
    expect(shipped("fusion").plan).toMatchObject({
      batch: 16,
      length: { count: 46_000, unit: "steps" },
      optimizer: { kind: "sgd", rate: 0.001, momentum: 0.9, weightDecay: 0, clip: 0 },
      schedule: { kind: "decay", factor: 0.1, at: [{ count: 22_000, unit: "steps" }] },
      init: [{ layer: "backbone", source: { kind: "hub", repo: expect.stringContaining("timm/resnet50.a1_in1k@") } }],
      augment: { kind: "weighted", ratio: 3 },
      window: { width: 512, height: 512 },
      focus: 0.5,
      data: { kind: "synthetic", declaredIn: packagePath("specs/fusion.suav") },
    });
  });
});

const weightsOf = (detector) => Object.keys(shapesOf(Object.values(detector.deployment().dense)));
const child = (parent: string, name: string, body: string, top = "") =>
  build(`${top} from "suavc/${parent}" import ${name} detector Mine extends ${name} { ${body} }`);

describe("one override of fusion", () => {
  test.each([
    ["[scale1]", 1, ["0"]],
    ["[scale2, scale3]", 2, ["0", "1", "2"]],
    ["[f3]", 1, ["2"]],
    ["[f1, f2]", 2, ["0", "1"]],
  ])("takes the scales %s", (scales, count, laterals) => {
    const detector = shipped("fusion", { set: [`fusion.scales=${scales}`] });
    expect([detector.warnings, detector.deployment().anchors]).toEqual([[], count * 32 * 32 * 5]);
    expect(weightsOf(detector).flatMap((name) => /^lateral.(\d).0.weight/.exec(name)?.[1] ?? [])).toEqual(laterals);
  });

  test("makes a fusion weight learned", () => {
    const detector = shipped("fusion", { set: ["fusion.alpha=Learned(1)"] });
    expect(summarize(detector).layers).toContainEqual(
      expect.objectContaining({ name: "fusion.alpha", kind: "Learned", parameters: 1 }),
    );
  });

  test("switches dropout on", () => {
    const losses = shipped("fusion", { set: ["dropout.rate=0.1"] }).losses({ truthCapacity: 1 });
    expect(ir.inputsOf(Object.values(losses)).filter(({ attrs }) => attrs.name.includes("dropout"))).toHaveLength(3);
  });
});

describe("gc-faster-rcnn", () => {
  const detector = shipped("gc-faster-rcnn");
  const normsOf = (compiled) =>
    new Set(
      ir
        .topologicalOrder(Object.values(compiled.losses({ truthCapacity: 1 })))
        .flatMap(({ op }) => (op.endsWith("_norm") ? op : [])),
    );

  test("has 520,200 anchors, and a receptive field of 43 on P2", () => {
    const summary = summarize(detector);
    expect([summary.anchors, summary.parameters.backbone]).toEqual([520_200, 20_531_496 - 2_049_000]);
    // C2 to C5 see 35, 91, 267 and 363 pixels, and the pyramid's 3×3 adds two cells.
    expect(summary.levels.map(({ receptiveField }) => receptiveField)).toEqual([43, 107, 299, 427]);
    expect(formatSummary(summary)).toMatch(/^480x272 +4 +43 {2}22.6x11.3, 16x16, 11.3x22.6$/m);
    expect(summary.layers.at(-1)).toMatchObject({ name: "roi.head", flops: 2 * 1000 * 1024 * (12_544 + 1024 + 6) });
  });

  test("has the paper's plan, with frozen batch norms and one frame at a time", () => {
    expect(detector.plan).toMatchObject({
      batch: 5,
      accumulate: 5,
      optimizer: { kind: "sgd", rate: 0.005, momentum: 0.9 },
      schedule: { kind: "decay", factor: 0.33, every: { count: 5, unit: "epochs" } },
      init: [{ layer: "backbone", source: { repo: expect.stringContaining("timm/resnext50_32x4d.a1h_in1k@") } }],
    });
    expect([detector.warnings, normsOf(detector)]).toEqual([[], new Set(["frozen_norm"])]);
  });

  test("has a quick form, which compiles again from its resolved source", () => {
    const quick = shipped("quick/gc-faster-rcnn-quick");
    expect(normsOf(quick)).toEqual(new Set(["batch_norm"]));
    expectResolvedAlike(quick);
  });

  const changed = (body: string, top?: string) => child("quick/gc-faster-rcnn-quick", "GcFasterRcnnQuick", body, top);

  test.each([
    ["attention = false", undefined],
    ['attention_at = "head"', [3]],
    ["backbone.layers = [3, 4, 6, 3]", [2048]],
  ])("with `override %s`, Gse has the channels %j", (override, channels) => {
    const shapes = shapesOf(Object.values(changed(`override ${override}`).deployment().dense));
    expect(shapes["gse.from_picture.2.bias"]).toEqual(channels);
  });

  test("another backbone brings its own pretrained weights", () => {
    const small = changed("override backbone = ResNet18()", 'from "std/resnet" import ResNet18');
    expect(small.warnings.map(({ code }) => code)).toEqual(["pooled-crop"]);
    expect(small.plan.init[0].source.repo).toMatch(/^timm\/resnet18\.a1_in1k@[0-9a-f]{40}$/);
    expect(changed("override pretraining = false").plan.init).toEqual([]);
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
