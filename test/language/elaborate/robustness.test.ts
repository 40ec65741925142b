/** No text may crash or hang the compiler, and whatever it accepts must give sound graphs. */
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { spread } from "../../../src/base/lists.js";
import { BUILTINS } from "../../../src/language/elaborate/builtins/index.js";
import { packagePath } from "../../../src/system/paths.js";
import { build, codesOf, diagnosticsOf, expectResolvedAlike, tiny } from "./support.js";

const RUNS = 120;
const many = (count: number, line: (index: number) => string) =>
  Array.from({ length: count }, (_, i) => line(i)).join("\n");

/** Says whether it was accepted, with warnings or without. */
function expectRefusedOrSound(text: string): boolean {
  let detector;
  diagnosticsOf(() => (detector = build(text)));
  if (!detector) return false;
  expectResolvedAlike(detector);
  return true;
}

/** Refusing everything would be no proof. */
function expectSomeSound(texts: string[], least: number) {
  expect([...new Set(texts)].filter(expectRefusedOrSound).length).toBeGreaterThanOrEqual(least);
}

test.each([
  ["a huge file", "#".repeat(300_000)],
  ["nested brackets", tiny({ features: `${"(".repeat(5000)}image${")".repeat(5000)}` })],
  ["nested signs", tiny({ features: `${"-".repeat(5000)}image` })],
  ["nested sections", `detector A { ${"a { ".repeat(5000)}`],
  ["nested types", `def f(x: ${"[".repeat(5000)}`],
  ["a long sum", tiny({ features: `image${" + 1".repeat(20_000)}` })],
  ["a long pipe", tiny({ features: `image${"->relu".repeat(20_000)}` })],
  ["many bindings", tiny({ body: many(5000, (i) => `a${i} = 1`) })],
  ["many detectors", many(500, (i) => `detector D${i} {}`)],
  ["a chain of bindings", tiny({ body: many(900, (i) => `a${i} = ${i ? `a${i - 1}` : "image"}`), features: "a899" })],
  [
    "a chain of defs",
    tiny({ top: many(5000, (i) => `def f${i}(x: map) = ${i ? `f${i - 1}(x)` : "x"}`), features: "f4999(image)" }),
  ],
  [
    "a chain of blocks",
    tiny({
      top: many(
        900,
        (i) => `block B${i}() on (x: map) { b = [${i ? `B${i - 1}()` : ""}] require b(x).channels > 0, "" return x }`,
      ),
      body: "b = B899()",
      features: "b(image)",
    }),
  ],
  [
    "a chain of typed lists",
    tiny({
      top: "def f(x: [int]) = len(x)",
      body: "a = [f([a[i + 1]]) for i in range(999)]",
      features: "image * a[0]",
    }),
  ],
  [
    "defs that double",
    tiny({
      top: many(60, (i) => `def f${i}(x: map) = ${i ? `f${i - 1}(f${i - 1}(x))` : "x"}`),
      features: "f59(image)",
    }),
  ],
  [
    "lists that double",
    tiny({ body: many(60, (i) => `a${i} = ${i ? `[a${i - 1}, a${i - 1}]` : "[]"}`), features: "a59(image)" }),
  ],
  ["a list that holds itself", tiny({ body: "a = [a]", features: "a(image)" })],
  ["too many weights", tiny({ body: "a = [Conv(65536, 1), Conv(65536, 1)]", features: "a(image)" })],
  ["too many anchors", tiny().replace("32x16", "16384x16384").replace("stride: 8", "stride: 1")],
])("refuses %s", (_, text) => {
  expect(codesOf(text)).toEqual(["too-large"]);
});

test("a flood of errors is cut short", () => {
  expect(codesOf("$\n".repeat(90_000))).toHaveLength(20);
  expect(codesOf("a = = 1\n".repeat(20_000))).toHaveLength(20);
  const body = `${"# padding\n".repeat(15_000)}a = [imag.x / 0 for imag in range(20_000)]`;
  expect(codesOf(tiny({ body, features: "image * len(a)" }))).toEqual(["unknown-field"]);
});

test("names that JavaScript's objects have are ordinary names", () => {
  expect(codesOf(tiny({ features: "constructor(image.toString)" }))).toEqual(["unknown-name"]);
  expect(codesOf(tiny({ features: "image.constructor" }))).toEqual(["unknown-field"]);
  const detector = build(tiny().replace("cls =", "__proto__ ="));
  expect(Object.keys(detector.losses({ truthCapacity: 1 }))).toEqual(["__proto__"]);
});

test("any text is refused with diagnostics", () => {
  const property = fc.property(fc.string({ unit: "binary" }), (text) => codesOf(text).length > 0);
  fc.assert(property, { seed: 1, numRuns: RUNS });
});

const words = readFileSync(packagePath("specs/scout.suav"), "utf8")
  .replace(/#.*/g, "")
  .match(/"[^"]*"|\d[\w.]*|\w+|->|\S/g);

test("a spec with words dropped, repeated or swapped is refused or sound", () => {
  const edit = fc.tuple(fc.nat(words.length - 1), fc.nat(2), fc.array(fc.constantFrom(...words), { maxLength: 2 }));
  const property = fc.property(edit, ([at, dropped, added]) => {
    const edited = words.toSpliced(at, dropped, ...added).join(" ");
    if (edited !== words.join(" ")) expectRefusedOrSound(edited);
  });
  fc.assert(property, { seed: 2, numRuns: RUNS });
});

test("a spec with a word changed for another of its kind is refused or sound", () => {
  const kinds = [
    [/^[\d.]+$/, ["0", "1", "2", "3", "7", "40", "0.5"]],
    [/^\d+x\d+$/, ["1x1", "33x17", "64x64", "641x479"]],
    [/^[-+*/]$/, ["+", "-", "*", "/"]],
    [/^(relu|sigmoid|sum|max|stop_gradient)$/, ["relu", "tanh", "sigmoid", "abs", "mean", "min", "global_avg"]],
    [/^(c4|c8|features|fine|coarse|found|logits)$/, ["c4", "c8", "image", "fine", "coarse", "anchors", "logits"]],
  ];
  const edits = kinds.map(([kind, others]) =>
    words.flatMap((word, at) => others.filter((other) => kind.test(word) && other !== word).map((to) => [at, to])),
  );
  const texts = edits.flatMap((ofKind) => spread(ofKind, 10)).map(([at, other]) => words.with(at, other).join(" "));
  expectSomeSound(texts, 15);
});

test("any built-in or operator on any values is refused or sound", () => {
  // prettier-ignore
  const value = fc.constantFrom(
    "0", "1", "3", "-0.5", "true", '"nearest"', "5x3", "2 epochs", "[]", "[1, 2]", "[image]", "[[8x8]]", "{ a: image }",
    "image", "image.size", "(image > 0)", "score(image)", "to_rgb(image)", "global_avg(image)", "score", "relu",
    "logits", "(logits > 0)", "logits[picked]", "anchors", "encode(anchors, anchors)", "picked", "picked.truth",
    "picked.positive", "picked.class", "picked.count", "(picked.count > 1)", "sample(picked, 3)", "truth",
  );
  const calls = [...BUILTINS].map(([name, { slots = [] }]) =>
    fc
      .array(value, { minLength: slots.filter(({ required }) => required).length, maxLength: slots.length })
      .map((args) => `${name}(${args.join(", ")})`),
  );
  const operator = fc.constantFrom("+", "/", "<", "==", "and", "->");
  const operation = fc.tuple(value, operator, value).map((parts) => parts.join(" "));
  const index = fc.tuple(value, value).map(([target, at]) => `(${target})[${at}]`);
  const texts = fc
    .oneof(fc.oneof(...calls), operation, index)
    .map((expression) => tiny().replace("loss {", `loss { extra = mean(logits) * sum(${expression})`));
  expectSomeSound(fc.sample(texts, { seed: 3, numRuns: 2 * RUNS }), 10);
});
