import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { lexer } from "../../../grammar/tokens.js";
import { sourceOf, SpecError } from "../../../src/language/files.js";
import { Report } from "../../../src/language/syntax/diagnostics.js";
import { format } from "../../../src/language/syntax/format.js";
import { parseFile } from "../../../src/language/syntax/parse.js";
import { packagePath } from "../../../src/system/paths.js";

const formatted = (text: string) => format(sourceOf(text, "a.suav"));
const treeOf = (text: string) =>
  JSON.stringify(parseFile(sourceOf(text, "a.suav"), new Report()), (key, value) =>
    key === "span" ? undefined : value,
  );
const commentsOf = (text: string) => lexer.tokenize(text).groups.comments!.map(({ image }) => image.trimEnd());

const shipped = readdirSync(packagePath("specs"), { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".suav"))
  .map((file) => [file, readFileSync(packagePath("specs", file), "utf8")] as const);

test.each(shipped)("specs/%s is formatted", (_, text) => {
  expect(formatted(text)).toBe(text);
});

test.each([
  ["nothing", " \n\n", ""],
  ["only a comment", "\n  # a  ", "# a\n"],
  [
    "spaces",
    "def f( a:[ int ]=[ 1,2, ] )=- a [ 0 ] . b*g ( { k:1 } )->h",
    "def f(a: [int] = [1, 2]) = -a[0].b * g({ k: 1 }) -> h\n",
  ],
  ["a statement a line", "detector A\n{a=1 b{c=2}d{\n}}", "detector A {\n  a = 1\n  b { c = 2 }\n  d {}\n}\n"],
  ["a block", "block B()on(x:map){y=x return(y)}", "block B() on (x: map) {\n  y = x\n  return (y)\n}\n"],
  ["operators lead their line", "def f() = a +\nb ->\n\t\tc", "def f() = a\n  + b\n  -> c\n"],
  ["an open bracket that ends its line", "def f() = g(\n1,\n\n\n2)", "def f() = g(\n  1,\n\n  2,\n)\n"],
  ["one that does not", "def f() = g(1\n,2,\n)", "def f() = g(1,\n  2)\n"],
  ["no comma after a loop", "def f() = [\ni\nfor i\nin a]", "def f() = [\n  i\n  for i in a\n]\n"],
  [
    "blank lines",
    'from "a" import A\n## One.\ndef f() = 1\ndef g() = 2\ndetector B {\n\n  a = 1\n\n\n  b = 2\n\n}\n\n',
    'from "a" import A\n\n## One.\ndef f() = 1\ndef g() = 2\n\ndetector B {\n  a = 1\n\n  b = 2\n}\n',
  ],
  [
    "comments",
    "detector A {   #one\na = [1 # two\n,\n# three\n]\n      # four\n}# five",
    "detector A { #one\n  a = [1, # two\n    # three\n  ]\n  # four\n} # five\n",
  ],
])("%s", (_, text, expected) => {
  expect(formatted(text)).toBe(expected);
});

test("text that does not parse is refused", () => {
  expect(() => formatted("detector A { a = }")).toThrow(SpecError);
});

test("however a spec is spaced and commented, formatting keeps its meaning and comments, and is then stable", () => {
  const awkward = `from "a#b" import A, B
    def f(a: [[int]] = [[], [1,],], b: real = - -1e-3,) = if not a < b then (x -> g) else [i.j[0] for i in { k: 2 steps, }]
    block C() on () { require a or b and c, "x ""y""" steps = 1x2 return f()(g(), h: 1 .x) }
    detector D extends A { a {} b { c { override d.e = 1 } } }`;
  const texts = shipped.filter(([file]) => /^(std.(fpn|boxes)|scout)/.test(file)).map(([, text]) => text);
  const gap = fc.constantFrom(" ", " ", " ", "\t ", "\n", "\n", "\n\n\n", " # a, }\n", "\n  ## b \n", '\n\n#"\n\n');
  const property = fc.property(
    fc.oneof({ weight: 3, arbitrary: fc.constant(awkward) }, { weight: 1, arbitrary: fc.constantFrom(...texts) }),
    fc.array(fc.oneof(fc.constant(" "), gap), { minLength: 1, maxLength: 61, size: "max" }),
    (original, gaps) => {
      const words = [...lexer.tokenize(original).tokens.map(({ image }) => image), ""];
      const text = words.map((word, at) => gaps[at % gaps.length] + word).join("");
      const once = formatted(text);
      expect(treeOf(once)).toBe(treeOf(original));
      expect(commentsOf(once)).toEqual(commentsOf(text));
      expect(formatted(once)).toBe(once);
      expect(once).not.toMatch(/[ \t]$|\n\n\n|\t/m);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 60 });
});
