import { expect, test } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { sampleOrder } from "../../../src/training/loading/epochs.js";
import { build, codesOf, expectResolvedAlike, tiny } from "./support.js";

test("`accumulate` builds the losses on a part of the batch", () => {
  const imagesOf = (detector) =>
    ir.inputsOf([detector.losses({ truthCapacity: 1 }).cls]).find(({ attrs }) => attrs.name === "image").shape[0];
  const [whole, parts] = [build(tiny(), "train.batch=6"), build(tiny(), "train.batch=6", "train.accumulate=3")];
  expect([whole.plan.accumulate, imagesOf(whole)]).toEqual([1, 6]);
  expect([parts.plan.batch, parts.plan.accumulate, imagesOf(parts)]).toEqual([6, 3, 2]);
  expectResolvedAlike(parts);
});

test.each([
  "train.accumulate=3",
  "train.accumulate=0",
  "train.accumulate=0.5",
  "image.past=[0.3, 0.1]",
  "image.past=[0]",
  "image.past=[60]",
  "image.scaling=levels(9, 9)",
  "image.scaling=levels(0, 70_000)",
  "image.scaling=min_max(least_span: 0)",
])("refuses %s", (set) => {
  expect(codesOf(tiny(), set)).toEqual(["out-of-range"]);
});

test("`min_score: auto` leaves the threshold to training, and a number does not", () => {
  const auto = build(tiny(), "output.min_score=auto");
  expect([auto.deployment().rule, auto.warnings]).toMatchObject([{ isAuto: true, threshold: 0.3 }, []]);
  expect(build(tiny(), "output.min_score=0.3").deployment().rule.isAuto).toBeUndefined();
  expect(codesOf(tiny(), "output.nms_iou=auto")).toEqual(["wrong-type"]);
  expectResolvedAlike(auto);
});

test("`image.past` lists the input's later channels, one map for each age, and no other map has it", () => {
  const set = ["image.channels=3", "image.past=[0.1, 0.5]"];
  const detector = build(tiny(), ...set);
  expect([detector.past, detector.channels, build(tiny()).past]).toEqual([[0.1, 0.5], 3, []]);
  const [stack] = ir.inputsOf([detector.probe("image")]);
  expect([stack.shape[1], detector.probe("image").attrs]).toEqual([9, { axis: 1, start: 0, length: 3 }]);
  expectResolvedAlike(detector);

  const spec = (value) => `from "suavc/scout" import Scout
    detector Moving extends Scout { override image.past = [0.1, 0.5]  before = ${value}  override c4 = stage4(before) }`;
  expect(build(spec("image.past[1]")).probe("before").attrs).toEqual({ axis: 1, start: 2, length: 1 });
  expect(codesOf(spec("relu(image).past[0]"))).toEqual(["unknown-field"]);
});

test("`scaling` reaches the compiled detector", () => {
  expect(build(tiny()).scaling).toEqual({ kind: "min_max", leastSpan: 64 });
  expect(build(tiny(), "image.scaling=min_max(least_span: 200)").scaling).toEqual({ kind: "min_max", leastSpan: 200 });
  const fixed = build(tiny(), "image.scaling=levels(7000, 9000)");
  expect([fixed.scaling, fixed.warnings]).toEqual([{ kind: "levels", low: 7000, high: 9000 }, []]);
});

test("`direct` shows every image once as it is and `ratio` times transformed", () => {
  const { augment } = build(tiny(), "train.augment=direct([flip()], ratio: 3)").plan;
  expect(augment).toMatchObject({ kind: "weighted", ratio: 3, balance: [] });
  const images = [0, 1, 2, 3, 4].map((id) => ({ id, boxes: [] }));
  const sampleAt = sampleOrder(images, augment, 0);
  const shown = Array.from({ length: 20 }, (_, index) => sampleAt(index));
  expect(shown.map(({ image, transformed }) => `${image.id}${Number(transformed)}`).sort()).toEqual(
    images.flatMap(({ id }) => [`${id}0`, `${id}1`, `${id}1`, `${id}1`]),
  );
});

test("`matchers` gives each rule with its anchors at the training window", () => {
  const levels = [{ grid: { width: 2, height: 1, stride: 8 }, stride: 8, shapes: [{ width: 1, height: 1 }] }];
  const matchersOf = (...set) => build(tiny(), "train.crop=16x8", ...set).matchers();
  expect(matchersOf()).toEqual([{ rule: { kind: "nearest", count: 1 }, levels }]);
  expect(matchersOf("train.picked=match(anchors, truth, 0.6, 0.3)")).toEqual([
    { rule: { kind: "iou", positive: 0.6, negative: 0.3, keepBest: true }, levels },
  ]);
  expect(matchersOf("train.picked=match(decode(logits * [1, 1, 1, 1], anchors), truth, 0.6, 0.3)")).toEqual([]);
});

test("`best_on` names a level of an anchor grid", () => {
  const on = (level) => build(tiny(), `train.picked=match(anchors, truth, 0.6, 0.3, best_on: ${level})`);
  expect(on(0).matchers()[0].rule.bestOn).toBe(0);
  expect(() => on(1)).toThrow("one of the candidates' 1 level");
});
