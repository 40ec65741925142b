import fc from "fast-check";
import { expect, test } from "vitest";
import { Report } from "../../../src/language/syntax/diagnostics.js";
import { parseFile, parseOverride } from "../../../src/language/syntax/parse.js";
import { Printer } from "../../../src/language/syntax/print.js";

const source = (text: string) => ({ name: "a.suav", path: "/a.suav", directory: "/", text, shipped: false });
const withoutSpans = (tree) => JSON.parse(JSON.stringify(tree, (key, value) => (key === "span" ? undefined : value)));

function parsed(text: string) {
  const report = new Report();
  const override = parseOverride(source(`x = ${text}`), report);
  report.throwIfFailed();
  return override!.value;
}

function errorsIn(text: string) {
  const report = new Report();
  parseFile(source(text), report);
  return report.diagnostics.map(({ line, message, hint }) => [`${line}: ${message}`, hint].filter(Boolean).join("; "));
}

test.each([
  ["a + b * c - d", "(a + (b * c)) - d"],
  ["-a.b[c](d)", "-(((a.b)[c])(d))"],
  ["not a < b and c or d", "((not (a < b)) and c) or d"],
  ["a + b -> f -> g(c)", "((a + b) -> f) -> g(c)"],
  ["if a then b else if c then d else e + f", "if a then b else (if c then d else (e + f))"],
  ["f(a,\n  b: [1, 2,], # note\n)", "f(a, b: [1, 2])"],
])("%s groups as %s", (text, explicit) => {
  expect(withoutSpans(parsed(text))).toEqual(withoutSpans(parsed(explicit)));
});

test.each([
  ["14x9", { kind: "size", width: 14, height: 9 }],
  ["46_000 steps", { kind: "duration", count: 46_000, unit: "steps" }],
  ["2.5e-3", { kind: "number", value: 0.0025 }],
  ['"C:\\new ""x"" #1"', { kind: "text", value: 'C:\\new "x" #1' }],
  ...["input", "only", "foreground", "order", "steps"].map((name) => [name, { kind: "name", name }]),
])("%s is one value", (text, node) => {
  expect(withoutSpans(parsed(text))).toEqual(node);
});

test("a pipe supplies the first argument, unless the call is in parentheses", () => {
  expect(parsed("x -> f(a)")).toMatchObject({ callee: { name: "f" }, args: [{ value: { name: "x" } }, {}] });
  expect(parsed("x -> (f(a))")).toMatchObject({ callee: { kind: "call" }, args: [{ value: { name: "x" } }] });
});

test("a unit's name may be bound on the next line", () => {
  const file = parseFile(source("detector A { a = 5\n steps = 6 }"), new Report());
  expect(file?.declarations).toMatchObject([{ members: [{ value: { kind: "number" } }, { name: { text: "steps" } }] }]);
});

test("each broken statement gives one error, and the sound ones between give none", () => {
  const text = `block B() on (x: map) {
      a = f(1,, 2)
      return a
    }
    detector A {
      b = [1, 2
      c = 3
      train {
        length = 3 step
        d = .5
        optimizer.rate = 1
        e = 2 // note
        from = 1
        f: 3
      }`;
  expect(errorsIn(text)).toMatchInlineSnapshot(`
    [
      "2: expected \`)\`, but found \`,\`",
      "6: expected \`]\`, but found the next statement",
      "9: expected \`name = value\`, but found \`step\`; the units are \`steps\` and \`epochs\`",
      "10: expected a value, but found \`.\`; write a digit before the point: 0.5",
      "12: expected a value, but found \`/\`; a comment starts with #",
      "13: expected text in double quotes, but found \`=\`; \`from\` is a reserved word",
    ]
  `);
});

test("an unclosed detector is reported at its last token", () => {
  expect(errorsIn("detector A {\n a = 1\n\n")).toEqual(["2: expected `}`, but found the end of the text"]);
});

test("printing an expression and parsing it again gives the same tree", () => {
  const { expression } = fc.letrec((tie) => {
    const inner = tie("expression").map((text) => `(${text})`);
    const operators = ["or", "and", "==", "<", "+", "-", "*", "/"].map((operator) => `$ ${operator} $`);
    const others = ["not $", "-$", "$ -> $", "$ -> $($)", "$.a", "$[$]", "$($, k: $)", "if $ then $ else $"];
    const form = fc.constantFrom(...operators, ...others, "[$, $]", "[$ for i in $]", "{ a: $ }");
    const compound = fc
      .tuple(form, inner, inner, inner)
      .map(([text, ...parts]) => text.replace(/\$/g, () => parts.pop()!));
    const leaf = fc.constantFrom("a", "1e-7", "1e21", "3x4", '"a""b"', "true", "2 epochs", "[]");
    return { expression: fc.oneof({ maxDepth: 4 }, leaf, compound, compound) };
  });
  const property = fc.property(expression, (text) => {
    const tree = parsed(text as string);
    expect(withoutSpans(parsed(new Printer().expression(tree)))).toEqual(withoutSpans(tree));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
