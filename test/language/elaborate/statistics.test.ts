import { expect, test } from "vitest";
import { codesOf, tiny } from "./support.js";

const CROP = "train.crop=16x16";
const LOAD = 'train.init=[pretrained(stem, source: "a/b")]';

test.each([
  ["a mean over a crop", "image * global_avg(image)", [CROP], ["pooled-crop"]],
  ["a maximum over a larger crop", "image - global_max(image)", ["train.crop=64x16"], ["pooled-crop"]],
  ["a mean over the whole input", "image * global_avg(image)", [], []],
  ["a mean that the output does not read", "[image, global_avg(image)][0]", [CROP], []],
])("%s", (_, features, set, codes) => {
  expect(codesOf(tiny({ features }), ...set)).toEqual(codes);
});

test.each([
  ["two levels", "BatchNorm()", "stem(image) + upsample(stem(max_pool(image, 3, 2)), to: image.size)", ["shared-norm"]],
  ["two maps of one size", "[relu, BatchNorm()]", "stem(image) + stem(2 * image)", ["shared-norm"]],
  ["one map, computed twice", "[relu, BatchNorm()]", "stem(image) + stem(image)", []],
])("one batch norm on %s", (_, layer, features, codes) => {
  expect(codesOf(tiny({ body: `stem = ${layer}`, features }))).toEqual(codes);
});

test("a frozen norm needs weights of its own, and may then be shared", () => {
  const body = "stem = BatchNorm(frozen: true) neck = [Conv(1, kernel: 1), BatchNorm(frozen: false)]";
  const text = tiny({ body, features: "neck(stem(image) + stem(2 * image))" });
  expect(codesOf(text)).toEqual(["frozen-unloaded"]);
  expect(codesOf(text, LOAD)).toEqual([]);
  expect(codesOf(text.replace("false", "true"), LOAD)).toEqual(["frozen-unloaded"]);
});
