import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { printProgram } from "../../src/graph/ir/print.js";
import { compile } from "../../src/language/files.js";
import { summarize } from "../../src/report/spec/summary.js";
import { packagePath } from "../../src/system/paths.js";

const files = readdirSync(packagePath("specs/ablations"));
const known = new Map();

/** `name` is relative to specs/ablations, without its ending. */
function compiled(name) {
  const path = packagePath("specs/ablations", `${name}.suav`);
  if (!known.has(path)) known.set(path, compile(path));
  return known.get(path);
}

const behaviour = (detector) =>
  printProgram({ outputs: detector.losses({ truthCapacity: 1 }) }) + JSON.stringify(detector.plan);

test.each(files)("%s makes one change to its parent, with no warning", (file) => {
  const text = readFileSync(packagePath("specs/ablations", file), "utf8");
  const [, parent] = /^from "(\..*)" import/m.exec(text);
  const detector = compiled(file.replace(/\.suav$/, ""));
  expect(detector.warnings).toEqual([]);
  expect(text.match(/^ +\S+/gm)).toEqual(["  override"]);
  expect(behaviour(detector) === behaviour(compiled(parent))).toBe(false);
  expect(readFileSync(packagePath("docs/papers.md"), "utf8")).toContain(`\`${file.replace(/\.suav$/, "")}\``);
});

test("paper 2's table 2 has its five rows", () => {
  const row = (name) => {
    const [{ parameters }, { plan }] = [summarize(compiled(name)), compiled(name)];
    return [parameters.backbone, plan.init.map(({ source }) => source.repo).join(), parameters.gse > 0];
  };
  // Table 1's counts, less the classifier.
  const [resnet, resnext] = [25_557_032, 20_531_496].map((count) => count - 2049 * 1000);
  expect(
    ["resnet-no-pretraining", "resnet-no-gse", "resnet-gse", "resnext-no-gse", "../gc-faster-rcnn"].map(row),
  ).toEqual([
    [resnet, "", false],
    [resnet, expect.stringContaining("timm/resnet50.a1_in1k@"), false],
    [resnet, expect.stringContaining("timm/resnet50.a1_in1k@"), true],
    [resnext, expect.stringContaining("timm/resnext50_32x4d.a1h_in1k@"), false],
    [resnext, expect.stringContaining("timm/resnext50_32x4d.a1h_in1k@"), true],
  ]);
});

test("every subset of paper 1's scales keeps the dense grid", () => {
  const anchors = (name) => compiled(name).deployment().anchors;
  expect(["scales-1", "unfused-2", "scales-1-3", "unfused"].map(anchors)).toEqual([5120, 5120, 10_240, 15_360]);
});
