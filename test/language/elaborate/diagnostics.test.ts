import { expect, test } from "vitest";
import { UserError } from "../../../src/base/errors.js";
import { compile, compileText, renderDiagnostics, SpecError } from "../../../src/language/files.js";
import { problems } from "../../../src/language/syntax/problems.js";
import { build, codesOf, diagnosticsOf, folderWith, tiny } from "./support.js";

const child = (body: string) => `from "suavc/fusion" import Fusion\ndetector Mine extends Fusion {\n  ${body}\n}`;
const through = (layer: string, top = "") => tiny({ top, body: `layer = ${layer}`, features: "layer(image)" });

/** One spec for each code, which gives that code alone. */
const cases = {
  "unreadable-file": tiny({ top: 'from "std/resnt" import ResNet' }),
  "unexpected-character": tiny().replace('"drone"', "'drone'"),
  syntax: tiny({ body: "a = max(1, 2\n  b = 3 +\n  c = Conv(8, kernel = 3)" }),
  "ambiguous-pipe": tiny({ features: "if true then image else image -> relu" }),
  "too-large": tiny({ features: "[relu for i in range(150_000)](image)" }),
  "import-cycle": 'from "./tiny" import Tiny',
  "unknown-import": tiny({ top: 'from "std/resnet" import Resnet' }),
  "no-detector": "def twice(x: map) = 2 * x",
  "unknown-name": tiny({ features: "if true then image else sigmiod(image)" }),
  "unknown-type": tiny({ top: "def twice(x: mpa) = 2 * x" }),
  "unknown-field": tiny({ features: "image * image.chanels" }),
  "duplicate-name": child("classes = []"),
  "unused-name": tiny({ top: 'from "std/fpn" import Fpn\ndef one(x: int) = 1', train: "shedule = cosine()" }),
  "missing-binding": tiny().replace("batch = 2", ""),
  recursion: tiny({ top: "def ping(x: map) = pong(x)\ndef pong(x: map) = [ping](x)" }),
  "misused-name": tiny({ top: "block twice() on (x: map) { return 2 * x }" }),
  "unknown-argument": through("if true then [] else Conv(8, kernal: 3)"),
  "missing-argument": through("Conv(8)"),
  "extra-argument": tiny({ features: "relu(image, 6)" }),
  "unknown-override": child("override fusion.gama = 2"),
  "override-kind": child("override fusion.bypass = 0"),
  "override-no-effect": child("override fusion.alpha = 1"),
  "wrong-type": tiny().replace("10 steps", "10"),
  "out-of-range": through("Conv(8, kernel: 4)"),
  "bad-operands": tiny({ features: 'image + "1"' }),
  "not-finite": tiny({ features: "image * log(0)" }),
  "not-callable": tiny({ features: "image -> 3" }),
  "circular-value": tiny({ features: "relu(features)" }),
  "requirement-failed": through("ResNet(layers: [2, 2])", 'from "std/resnet" import ResNet'),
  "unnamed-layer": tiny({ features: "image -> Conv(8, kernel: 3)" }),
  "map-size-mismatch": child("override fusion.scale2 = (f1 + alpha * f2) / (alpha + 1)"),
  "channel-mismatch": tiny({ top: 'from "std/resnet" import imagenet', features: "imagenet(image)" }),
  "map-too-small": tiny({ features: "image -> max_pool(kernel: 1, stride: 16) -> max_pool(kernel: 2, stride: 2)" }),
  "box-set-mismatch": tiny().replace("logits[picked]", "logits"),
  "anchor-mismatch": tiny().replace("over: [score(features)]", "over: [image]"),
  "anchor-exceeds-field": tiny({ features: "max_pool(image, kernel: 7, stride: 1)" }).replace("1x1", "8x4"),
  "raw-scores": tiny().replace("sigmoid(logits)", "logits"),
  "shared-layer-mismatch": tiny({ body: "layer = Conv(8, kernel: 3)", features: "image -> layer -> layer" }),
  "training-only": tiny({ features: "image * train.batch" }),
  "size-dependent-weights": through("Conv(image.size.width, kernel: 1)"),
  "constant-loss": tiny().replace("logits[picked]", "stop_gradient(logits[picked])"),
  "untrained-weights": child("override train.loss.loc = 0"),
  "no-weights": tiny({ body: "spare = Conv(1, kernel: 1)", train: 'init = [pretrained(spare, source: "a/b")]' }),
  "pooled-crop": tiny({ features: "image * global_avg(image)", train: "crop = 16x16" }),
  "shared-norm": tiny({ body: "norm = BatchNorm()", features: "image -> norm -> norm" }),
  "frozen-unloaded": through("[BatchNorm(frozen: true) for i in range(3)]"),
};

function run(text: string) {
  if (!text.includes("./tiny")) return diagnosticsOf(() => build(text));
  const folder = folderWith({ "tiny.suav": text });
  const diagnostics = diagnosticsOf(() => compile(`${folder}/tiny.suav`));
  return JSON.parse(JSON.stringify(diagnostics).replaceAll(`${folder}/`, ""));
}

test("every code has a case", () => {
  expect(Object.keys(cases).sort()).toEqual(Object.keys(problems).sort());
});

test.each(Object.entries(cases))("%s", (code, text) => {
  const diagnostics = run(text);
  expect([...new Set(diagnostics.map((diagnostic) => diagnostic.code))]).toEqual([code]);
  expect(`${text}\n\n${renderDiagnostics(diagnostics)}`).toMatchSnapshot();
});

test("an error deep in the library points at the user's line, then names the layer and the calls", () => {
  const text = through("Stage(8, depth: 2, stride: 64)", 'from "std/resnet" import Stage');
  const [{ file, line, notes }, ...others] = diagnosticsOf(() => build(text));
  expect([file, line, others]).toEqual(["tiny.suav", 6, []]);
  expect(notes).toEqual([
    "layer: layer.0.conv2",
    expect.stringMatching(/^in Bottleneck at std\/resnet.suav:\d+, called from tiny.suav:6$/),
  ]);
});

test("independent mistakes are all reported, and what depends on one is not", () => {
  const text = tiny({ body: "a = 1 / 0\n  b = a + 1\n  c = [1][2]", features: "image * b * c" });
  expect(codesOf(text, "train.batch=0", "train.focus=2")).toEqual([
    "out-of-range",
    "out-of-range",
    "not-finite",
    "out-of-range",
  ]);
});

test("a SpecError is a user's error, whose diagnostics survive JSON", () => {
  expect.assertions(4);
  try {
    compileText(tiny({ features: "imag" }), "a.suav");
  } catch (error) {
    expect(error).toBeInstanceOf(UserError);
    const { diagnostics, message } = error as SpecError;
    expect(JSON.parse(JSON.stringify(diagnostics))).toStrictEqual(diagnostics);
    expect(diagnostics).toMatchObject([{ file: "a.suav", line: 4, column: 14, hint: "did you mean `image`?" }]);
    expect(message).toBe(renderDiagnostics(diagnostics));
  }
});

test("a spec's text cannot send control codes to the terminal", () => {
  const rendered = renderDiagnostics(run(tiny({ body: 'require false, "a\u001b[2Jb"' })));
  expect(rendered).toContain("a [2Jb");
  expect(rendered).not.toContain("\u001b");
});

test.each([
  [
    "`truth` in the output",
    ["features=image * match_nearest(anchor_grid([[8x8]], [image]), truth, 1).count"],
    "training-only",
  ],
  ["a batch mean in the output", ["features=image - mean(image)"], "training-only"],
  [
    "fewer score columns than classes",
    ['classes=["a", "b"]', "score.channels=1", "train.loss.cls=mean(logits)"],
    "channel-mismatch",
  ],
  [
    "one target for several classes",
    ['classes=["a", "b"]', "train.loss.cls=mean(binary_cross_entropy(logits[picked], picked.positive))"],
    "channel-mismatch",
  ],
  ["a repeated class", ['classes=["a", "a"]'], "duplicate-name"],
  ["a loss that is not one value", ["train.loss.cls=logits"], "override-kind"],
  ["a loss that is only a number", ["train.loss.cls=1"], "constant-loss"],
  ["a second input", ["features=image + input(32x16, channels: 1)"], "misused-name"],
  ["a fraction of a step", ["train.length=1.5 steps"], "out-of-range"],
  ["a range that runs backwards", ["train.augment=online([rescale(2, 1)])"], "out-of-range"],
  ["a decay with no times", ["train.schedule=decay(0.1)"], "missing-argument"],
  ["a source that is neither file nor name", ['train.init=[pretrained(score, source: "w.pth")]'], "out-of-range"],
  ["a layer as an argument", ["features=relu(score)"], "wrong-type"],
  ["a section's override", ["train.loss=1"], "misused-name"],
  ["an override inside an argument", ["score.kernel.x=1"], "unknown-override"],
])("refuses %s", (_, set, code) => {
  expect(codesOf(tiny(), ...set)).toEqual([code]);
});

test("text that lost its quotes to the shell says so", () => {
  expect(diagnosticsOf(() => build(tiny(), "train.data=halmstad"))).toMatchObject([
    { file: "--set", code: "unknown-name", hint: expect.stringContaining("quotes") },
  ]);
});

test("batch norm refuses to train on one value a channel", () => {
  const text = tiny({ body: "norm = BatchNorm()", features: "norm(image)" });
  expect(codesOf(text, "train.batch=1", "train.crop=1x1")).toEqual(["map-too-small"]);
});

test("another tool's name for a transform suggests ours", () => {
  expect(run(tiny({ train: "augment = online([copy_paste()])" }))).toMatchObject([{ hint: "did you mean `paste`?" }]);
});

test("a function that is given itself is stopped", () => {
  const text = tiny({ top: "def again(f: function, x: map) = f(f, x)", features: "again(again, image)" });
  expect(run(text)).toMatchObject([{ code: "too-large" }]);
});
