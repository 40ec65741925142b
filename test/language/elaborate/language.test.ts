import { join, resolve } from "node:path";
import { describe, expect, test } from "vitest";
import { UsageError } from "../../../src/base/errors.js";
import * as ir from "../../../src/graph/ir/index.js";
import { compile, compileText } from "../../../src/language/files.js";
import { build, codesOf, diagnosticsOf, essence, expectResolvedAlike, folderWith, shapesOf, tiny } from "./support.js";

describe("evaluation", () => {
  test.each([
    "1 + 2 * 3 - 4 / 2 == 5 and 2 - 1 - 1 == 0 and -2 * -2 == 4",
    "not 1 > 2 and (true or 1 / 0 > 0) and not (false and 1 / 0 > 0)",
    '1_000 == 1e3 and "a""b" != "ab" and size(4, 3) == 4x3',
    "floor(-0.5) == -1 and pow(2, 10) == 1024 and min(1, 2) + max(1, 2) == 3",
    "(16 -> sqrt -> max(3) -> [sqrt, exp, log]) == 2 and [](7) == 7",
    "[i * i for i in range(4)][3] == 9 and len([1 / 0]) == 1 and { a: 1, b: 1 / 0 }.a == 1",
    "fib[10] == 55 and halve(8) == 4 and halve(8, by: 8) == 1",
  ])("%s", (condition) => {
    const text = (holds: string) =>
      tiny({
        top: "def halve(x: real, by: real = x / 4) = x / by",
        body: `require ${holds}, "wrong"\n  require len(fib) == 11, "wrong"
          fib = [if i < 2 then i else fib[i - 1] + fib[i - 2] for i in range(11)]`,
      });
    expect([codesOf(text(condition)), codesOf(text(`not (${condition})`))]).toEqual([[], ["requirement-failed"]]);
  });

  test("layers are named by their binding, shared when applied twice, and weightless when unreached", () => {
    const body = `neck { parts = { a: [relu, Conv(1, kernel: 3, bias: false)], b: Conv(5, kernel: 1) } }
      again = neck.parts.a`;
    const { dense, layers } = build(tiny({ body, features: "image -> neck.parts.a -> again" })).deployment();
    expect(shapesOf([dense.scores])).toEqual({
      "neck.parts.a.1.weight": [1, 1, 3, 3],
      "score.weight": [1, 1, 1, 1],
      "score.bias": [1],
    });
    expect(layers[0]).toMatchObject({ name: "neck.parts", parameters: 9, flops: 2 * 2 * 9 * 32 * 16 });
  });

  test("initial values are PyTorch's unless given", () => {
    const body = "net = [Conv(4, kernel: 5), BatchNorm(scale_init: 0), Conv(2, 1, weight_std: 0.01, bias_init: -5)]";
    const variables = ir.variablesOf([build(tiny({ body, features: "net(image)" })).probe("features")]);
    expect(Object.fromEntries(variables.map(({ name, initial }) => [name, Object.values(initial).join(" ")]))).toEqual({
      "net.0.weight": "uniform 0.2",
      "net.0.bias": "uniform 0.2",
      "net.1.weight": "constant 0",
      "net.1.bias": "constant 0",
      "net.1.running_mean": "constant 0",
      "net.1.running_var": "constant 1",
      "net.2.weight": "normal 0.01",
      "net.2.bias": "constant -5",
    });
  });

  test("the root sets the batch, the size and batch norm's mode", () => {
    const text = tiny({ body: "net = [BatchNorm(), BatchNorm(frozen: true)]", features: "net(image)" });
    const detector = build(text, "train.crop=8x24");
    const facts = (root) => [
      ir.inputsOf([root]).find(({ attrs }) => attrs.name === "image")?.shape,
      ir.topologicalOrder([root]).flatMap(({ op }) => (op.endsWith("_norm") ? op : [])),
    ];
    expect(facts(detector.losses({ truthCapacity: 1 }).cls)).toEqual([
      [2, 1, 24, 8],
      ["batch_norm", "frozen_norm"],
    ]);
    expect(facts(detector.deployment({ batch: 5 }).dense.scores)).toEqual([
      [5, 1, 16, 32],
      ["frozen_norm", "frozen_norm"],
    ]);
  });

  test("deployment takes other thresholds, and refuses those out of range", () => {
    const detector = build(tiny());
    expect(detector.deployment({ threshold: 0, nmsIou: 0.7 }).rule).toEqual({
      threshold: 0,
      nmsIou: 0.7,
      keep: 100,
      candidates: 1000,
    });
    expect(() => detector.deployment({ threshold: NaN })).toThrow(UsageError);
    expect(() => detector.deployment({ size: { width: 0, height: 8 } })).toThrow(/out-of-range/);
  });

  test("a detector with no train section has no plan", () => {
    const detector = build(tiny().replace(/train \{.*\}\n\}/s, "}"));
    expect(detector.plan).toBeUndefined();
    expect(() => detector.losses({ truthCapacity: 1 })).toThrow(/must define `train`/);
  });
});

describe("overrides", () => {
  const parent = tiny({ body: "gain = 2\n  twice = 2 * gain", features: "image * twice" });

  test.each([
    ["a binding", "gain=3", "gain = 2", "gain = 3"],
    ["a positional argument", "image.size=64x8", "32x16", "64x8"],
    ["a named argument", "train.optimizer.rate=0.5", "rate: 0.1", "rate: 0.5"],
    ["a defaulted argument", "output.keep=3", "sigmoid(logits)", "sigmoid(logits), keep: 3"],
    ["an optional setting", "train.schedule=cosine()", "batch = 2", "batch = 2 schedule = cosine()"],
    ["a value that leaves another unused", "twice=5", "gain = 2\n  twice = 2 * gain", "twice = 5"],
  ])("of %s equal an edit", (_, item, before, after) => {
    const edited = essence(build(parent.replace(before, after)));
    const children = [build(parent, item), build(`${parent}\ndetector Child extends Tiny { override ${item} }`)];
    for (const detector of children) {
      expect({ ...essence(detector), name: "Tiny" }).toEqual(edited);
      expect(detector.warnings).toEqual([]);
      expectResolvedAlike(detector);
    }
  });

  test("a child adds to its parent's sections, and --set has the last word", () => {
    const child = "detector Child extends Tiny { train { override batch = 4  loss { extra = mean(logits) } } }";
    const detector = build(`${parent}\n${child}`, "train.batch=5", "train.batch=6");
    expect([detector.plan?.batch, Object.keys(detector.losses({ truthCapacity: 1 }))]).toEqual([6, ["cls", "extra"]]);
    expect(detector.warnings).toEqual([]);
  });

  test("a kind may change only where the two can stand in for each other", () => {
    const text = tiny({ body: "net = Conv(2, kernel: 1)", features: "net(image)", train: "data = synthetic()" });
    for (const item of ["net=[]", "net=[BatchNorm(), relu]", 'train.data="frames"'])
      expect(codesOf(text, item)).toEqual([]);
    for (const item of ["net=[1]", "classes=[1]", "features=2"]) expect(codesOf(text, item)).toEqual(["override-kind"]);
  });

  test("the size is worked into the resolved source, and repeating it is no mistake", () => {
    const sized = (width) => compileText(tiny(), "tiny.suav", { size: { width, height: 16 } });
    expect(sized(48).resolvedSource()).toContain("input(48x16, channels: 1)");
    expect([sized(48).plan?.window.width, sized(32).warnings]).toEqual([48, []]);
  });

  test("a --set with no value is a wrong call", () => {
    expect(() => build(parent, "gain")).toThrow(UsageError);
  });
});

describe("files", () => {
  test("names that collide across files are kept apart, and paths start from the file that says them", () => {
    const folder = folderWith({
      "lib/base.suav": tiny({
        top: "def shift(x: map) = relu(x) + 1\ndef gain(x: map) = 2 * x",
        features: "gain(shift(image))",
        train: 'data = "frames"',
      }),
      "mine.suav": `from "lib/base" import Tiny, gain
        def shift(x: map) = x - 1
        def relu(x: map) = x * x
        def both(x: map) = [shift(relu(x)) * gain for gain in [3]][0] + gain(x)
        detector Mine extends Tiny {
          override logits = per_anchor([score(both(features))], anchors)
          override train.init = [pretrained(score, source: "w.safetensors")]
        }`,
    });
    const detector = compile(join(folder, "mine.suav"));
    expect(detector.plan).toMatchObject({
      data: { kind: "folder", path: join(folder, "lib/frames") },
      init: [{ layer: "score", source: { kind: "file", path: join(folder, "w.safetensors") } }],
    });
    expectResolvedAlike(detector);
    expect(compile(join(folder, "mine.suav"), { set: ['train.data="here"'] }).plan?.data).toMatchObject({
      path: resolve("here"),
    });
  });

  test("a byte-order mark, CRLF and tabs give the clean file's result and positions", () => {
    const saved = (text: string) => {
      const folder = folderWith({ "a.suav": `\uFEFF${text.replaceAll("\n", " # é\r\n").replaceAll("  ", "\t\t")}` });
      return () => compile(join(folder, "a.suav"));
    };
    expect(essence(saved(tiny())())).toEqual(essence(build(tiny())));
    expect(diagnosticsOf(saved(tiny({ features: "imag" })))).toMatchObject([{ line: 4, column: 14 }]);
  });

  test("a file in UTF-16, as Windows saves it, compiles as it does in UTF-8", () => {
    const folder = folderWith({ "a.suav": Buffer.from(`\uFEFF${tiny()}`, "utf16le") });
    expect(essence(compile(join(folder, "a.suav")))).toEqual(essence(build(tiny())));
  });

  test.each(["utf16le", "latin1"] as const)("an unmarked file in %s is refused with the cause", (encoding) => {
    const folder = folderWith({ "a.suav": Buffer.from(tiny().replace("drone", "drône"), encoding) });
    expect(diagnosticsOf(() => compile(join(folder, "a.suav")))).toMatchObject([{ hint: "save the file as UTF-8" }]);
  });

  test("a missing file or a folder is named", () => {
    const folder = folderWith({ "scout.suav": "" });
    expect(() => compile(join(folder, "scuot.suav"))).toThrow(/no such file.*did you mean `.*scout.suav`/s);
    expect(() => compile(folder)).toThrow(/not a file/);
  });
});
