import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { TextDocument } from "vscode-languageserver-textdocument";
import { completionsAt } from "../../src/editor/completion.js";
import { published } from "../../src/editor/diagnostics.js";
import { fixesFor } from "../../src/editor/fixes.js";
import { hoverAt, inlayHints } from "../../src/editor/hover.js";
import { mentionAt } from "../../src/editor/mentions.js";
import { compile } from "../../src/language/files.js";
import { summarize } from "../../src/report/spec/summary.js";
import { packagePath } from "../../src/system/paths.js";
import { marked, opened, small } from "./support.js";

const STEM = ["stem = [Conv(8, kernel: 3, stride: 2), relu, Conv(4, kernel: 5)]", "features = stem(image)"];
const TWICE = "block Twice(gain: real = 2) on (x: map) { return gain * x }";

describe("hover", () => {
  const hover = (...lines: string[]) => (hoverAt(...marked(small(...lines)))?.contents as { value: string })?.value;

  // 8 * (9 + 1) + 4 * (8 * 25 + 1) weights; a cell sees 3 + (5 - 1) * 2 pixels.
  test.each([
    ["a map", ["a = fea|tures"], "32x16x4, stride 2, receptive field 11"],
    ["a layer where it is applied", ["a = st|em(image)"], "884 parameters\n32x16x4, stride 2, receptive field 11"],
    ["a layer that nothing applies yet", ["|spare = Conv(2, kernel: 1)", "a = spare(image)"], "4 parameters\n64x32x2"],
    [
      "a stage of a pipe",
      ["a = features -> max_|pool(kernel: 3, stride: 2) -> relu"],
      "16x8x4, stride 4, receptive field 15",
    ],
    ["rows", ["a = log|its"], "rows of 1 column for 512 anchors"],
    ["a field", ["a = features.chan|nels"], "\n4\n"],
    ["a record", ["a| = { b: image, c: 3 }"], "b: 64x32x1, stride 1, receptive field 1\nc: 3"],
    ["a built-in", ["a = Co|nv(1, 1)"], "Conv(channels, kernel, stride = 1"],
    ["an import", ['from "std/resnet" import image|net'], "def imagenet(x: map)"],
    ["a doc comment", ["# No.", "## One,", "## two.", "def f() = 1", "a = |f()"], "def f()\n```\n\nOne,\ntwo.\n"],
    [
      "an input, for each use",
      [TWICE.replace("* x", "* |x"), "t = Twice()", "a = [t(image), t(features)]"],
      "64x32x1, stride 1, receptive field 1\n32x16x4",
    ],
    ["a map of training at the crop's size", ["train { crop = 16x16 }", "train { a = fea|tures }"], "8x8x4"],
    ["an override", ["detector Mine extends Small { override score.chan|nels = 3 }"], "\n3\n"],
  ])("%s", (_, lines, expected) => {
    expect(hover(...STEM, ...lines)).toContain(expected);
  });

  test.each([
    "a = Conv(8, ker",
    "a =",
    "a = image ->",
    "con",
    "a = [1, (2 +",
    'a = "open',
    "def f(x: ",
    "block B() on (x: map) {",
  ])("works beside the half-written `%s`", (line) => {
    expect(hover(line, STEM[0]!, "b| = stem(image)")).toContain("32x16x4, stride 2");
  });
});

test("inlay hints follow the bindings whose values are not plain to see", () => {
  const text = small(...STEM, "n = 3", "m = (n + 1) # four");
  const lines = text.split("\n");
  const shown = inlayHints(opened(text)).map(({ position: { line, character }, label }) => {
    return `${lines[line]!.trim().split(" ")[0]}: ${label}${lines[line]!.slice(character)}`;
  });
  expect(shown).toMatchInlineSnapshot(`
    [
      "image: 64x32x1 /1, field 1",
      "features: 32x16x4 /2, field 11",
      "score: 5 parameters",
      "anchors: boxes: 512 anchors",
      "logits: rows of 1 column for 512 anchors",
      "stem: 884 parameters",
      "m: 4 # four",
      "picked: samples: 512 matched rows",
    ]
  `);
});

test("the hints of paper 2 agree with the table that `build` prints", () => {
  const path = packagePath("specs/gc-faster-rcnn.suav");
  const [text, { parameters, levels }] = [readFileSync(path, "utf8"), summarize(compile(path))];
  const hints = inlayHints(opened(text));
  const hintOf = (name: string) =>
    hints.find(({ position }) => text.split("\n")[position.line]!.startsWith(`  ${name} =`))?.label;
  for (const layer of ["backbone", "gse", "fpn"]) {
    expect(hintOf(layer)).toBe(`${parameters[layer]!.toLocaleString("en-US")} parameters`);
  }
  const maps = levels.map(
    ({ grid, stride, receptiveField }) => `${grid.width}x${grid.height}x256 /${stride}, field ${receptiveField}`,
  );
  expect(hintOf("pyramid")).toBe(`[${maps.join("; ")}]`);
});

describe("completion", () => {
  const labels = (...lines: string[]) => completionsAt(...marked(small(...lines))).map(({ label }) => label);
  const child = (member: string) => `detector Mine extends Small { ${member} }`;

  test.each([
    [["a = max_pool(|"], ["x:", "kernel:", "stride:"]],
    [["a = image -> max_pool(stride: 2, k|)"], ["kernel:", "classes"]],
    [["a = max_pool(relu(image), 3, |"], ["stride:", "classes"]],
    [
      [TWICE, "t = Twice(|"],
      ["gain:", "classes"],
    ],
    [
      [TWICE, "t = Twice()", "a = t(|)"],
      ["x:", "classes"],
    ],
    [["a = image.|"], ["channels", "size", "stride"]],
    [["a = relu(image.size.wi|)"], ["width", "height"]],
    [["train { a = picked.| }"], ["positive", "truth"]],
    [
      ["s { b = 1 c = 2 }", "a = s.|"],
      ["b", "c"],
    ],
    [["a = [| for item in classes]"], ["item", "classes"]],
    [["train { a = | }"], ["picked", "loss", "a"]],
    [["train { sch| }"], ["accumulate", "schedule"]],
    [["block B(n: int) on (x: map) {\n y = 1\n z = |"], ["n", "x", "y", "z"]],
    [["def f(x: [|"], ["int", "real"]],
    [[child("override |")], ["classes", "image"]],
    [[child("override train.optimizer.|")], ["rate", "momentum"]],
    [[child("override train.loss = |")], ["picked", "loss"]],
    [["detector Mine extends |"], ["Small"]],
    [['from "std/resnet" import Shortcut, |'], ["BasicBlock"]],
  ])("%j starts with %j", (lines, expected) => {
    expect(labels(...lines).slice(0, expected.length)).toEqual(expected);
  });

  test("names include imports and built-ins, but not what a section keeps to itself", () => {
    const offered = labels('from "std/fpn" import Fpn', "a = |");
    expect(offered).toEqual(expect.arrayContaining(["Fpn", "Conv", "features", "train"]));
    expect(offered).not.toContain("picked");
    expect(labels('from "std/|')).toContain("std/resnet");
  });

  test.each(["a = 1 # im|", 'a = "im|"', "a = 0.|"])("nothing is offered in `%s`", (line) => {
    expect(labels(line)).toEqual([]);
  });
});

test.each([
  [["a = fea|tures"], "  features = image"],
  [["s { b = 1 }", "a = s.|b"], "  s { b = 1 }"],
  [[TWICE, "t = Twice(ga|in: 3)"], TWICE],
  [["def relu(x: map) = x", "a = re|lu(image)"], "def relu(x: map) = x"],
  [["detector Mine extends Small { override train.bat|ch = 4 }"], "    batch = 2"],
  [["detector Mine extends Sm|all {}"], "detector Small {"],
  [["a = re|lu(image)"], undefined],
])("the definition for %j", (lines, expected) => {
  const span = mentionAt(...marked(small(...lines)))?.definition;
  expect(span?.source.text.split("\n")[span.source.text.slice(0, span.start).split("\n").length - 1]).toBe(expected);
});

test.each([
  [["features = rleu(image)"], "features = relu(image)"],
  [["score = Conv(1, kernal: 1)"], "Conv(1, kernel: 1)"],
  [["train { shedule = cosine() }"], "schedule = cosine()"],
  [['from "std/resnt" import imagenet', "features = imagenet(to_rgb(image))"], 'from "std/resnet" import'],
  [["features = imagenet(to_rgb(image))"], 'from "std/resnet" import imagenet\n\ndetector'],
  [
    ['from "std/resnet" import Stage', "s = Stage(4, 1, 1)", "features = s(imagenet(to_rgb(image)))"],
    "Stage, imagenet\n",
  ],
  [['from "std/resnet" import Stage, imagenet', "features = imagenet(to_rgb(image))"], "import imagenet\n"],
  [['from "std/resnet" import imagenet, Stage', "features = imagenet(to_rgb(image))"], "import imagenet\n"],
  [['from "std/fpn" import Fpn'], "detector Small"],
  [["classes = [“drone”]"], '["drone"]'],
  [["features = image;"], "features = image\n"],
  [["image = input(64×32, channels: 1)"], "64x32"],
  [["features = image // note"], "image # note"],
  [["features = image * .5"], "* 0.5"],
  [["score = Conv(1, kernel = 1)"], "kernel: 1"],
  [['detector Mine extends Small { classes = ["bird"] }'], "{ override classes"],
  [["output = detect(anchors, scores: logits)"], "scores: sigmoid(logits)"],
  [["output = detect(anchors, scores: [score(image)] -> per_anchor(anchors))"], "(anchors) -> sigmoid"],
  [
    ["low = max_pool(image, 3, 2)", "features = image + 2 * low"],
    'image + upsample((2 * low), to: image.size, mode: "bilinear")',
  ],
])("the first quick fix mends %j", (lines, expected) => {
  const text = small(...lines);
  const spec = opened(text);
  const [{ edit }] = fixesFor(spec.diagnostics[0]!, spec) as [{ edit }];
  const mended = TextDocument.applyEdits(TextDocument.create("", "suav", 0, text), [edit]);
  expect(mended).toContain(expected);
  expect(opened(mended).diagnostics).toEqual([]);
});

test("a library needs no detector, and is still checked", () => {
  expect(opened("def f(x: map) = x").diagnostics).toEqual([]);
  expect(opened("def f(x: map) = y").diagnostics).toMatchObject([{ code: "unknown-name" }]);
});

test("no half-finished edit makes a request fail", () => {
  const text = small(
    'from "std/focal" import focal',
    TWICE,
    "t = Twice()",
    ...STEM,
    "a = [t(m).size for m in [image]]",
    "detector Mine extends Small { override score.kernel = 3 }",
  );
  const typed = fc.constantFrom(
    "",
    "",
    ".",
    "(",
    "[",
    "{",
    "}",
    ")",
    '"',
    "\n",
    " -> ",
    "=",
    ":",
    ",",
    "x",
    " if ",
    "\ndef ",
  );
  const property = fc.property(fc.nat(text.length), fc.constantFrom(0, 1, 5, 30, Infinity), typed, (at, cut, added) => {
    const [spec, offset] = [opened(text.slice(0, at) + added + text.slice(at + cut)), at + added.length];
    for (const diagnostic of spec.diagnostics)
      expect([published(diagnostic, spec), ...fixesFor(diagnostic, spec)]).not.toContain(undefined);
    hoverAt(spec, offset);
    for (const { label } of [...inlayHints(spec), ...completionsAt(spec, offset)])
      expect(label).not.toMatch(/^$|undefined|NaN/);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
