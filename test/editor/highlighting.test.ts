/** The TextMate grammar, run by the engine that VS Code uses. */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { expect, test } from "vitest";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";
import { keyword, lexer } from "../../grammar/tokens.js";
import { packagePath } from "../../src/system/paths.js";

await oniguruma.loadWASM(readFileSync(createRequire(import.meta.url).resolve("vscode-oniguruma/release/onig.wasm")));
const path = packagePath("grammar/suav.tmLanguage.json");
const grammar = (await new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async () => textmate.parseRawGrammar(readFileSync(path, "utf8"), path),
}).loadGrammar("source.suav"))!;

/** The innermost scope of each character, or "" for plain text. */
function scopesOf(text: string): string[] {
  let state = textmate.INITIAL;
  return text.split("\n").flatMap((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, state);
    state = ruleStack;
    const scopeAt = (at: number) =>
      tokens
        .find(({ endIndex }) => at < endIndex)
        ?.scopes.slice(1)
        .at(-1) ?? "";
    return Array.from({ length: line.length + 1 }, (_, at) => scopeAt(at).replace(/\.suav$/, ""));
  });
}

test.each([
  ["## |doc", "comment.line.documentation"],
  ['a = "x # |y"', "string.quoted.double"],
  ['a = "x |"" y"', "constant.character.escape"],
  ['a = "C:\\" |# note', "comment.line.number-sign"],
  ['a = "open\n|b = 1', "variable.other.binding"],
  ["a = 14|x9", "constant.numeric.size"],
  ["a = 2.5e|-3", "constant.numeric"],
  ["a = conv|1", ""],
  ["a = |input", ""],
  ["a = 46_000 |steps", "keyword.other.unit"],
  ["a = 1 |steps = 2", "variable.other.binding"],
  ["def |Unit(n: int) = n", "entity.name.function"],
  ["block B(\n  a: real = f(b: c),\n  d: [|size],\n) on (x: map) {", "support.type"],
  ["def f(a: real = g(b: |c)) = a", ""],
  ["block B() on (x: |map) {", "support.type"],
  ["def f(a: int\ndetector A { b = g(c: |d) }", ""],
  ["detector A extends |B {", "entity.name.type.detector"],
  ["|train {", "entity.name.section"],
  ["a = x -|> f", "keyword.operator.pipe"],
  ["a = |Conv(8)", "entity.name.type.layer"],
  ["a = f(|kernel: 3)", "variable.parameter"],
])("%j is %j", (text, scope) => {
  expect(scopesOf(text.replace("|", ""))[text.indexOf("|")]).toBe(scope);
});

test("it agrees with the compiler's lexer on every keyword, number, text and comment", () => {
  const specs = ["gc-faster-rcnn", "std/resnet"].map((name) => readFileSync(packagePath(`specs/${name}.suav`), "utf8"));
  const text = [...specs, ...Object.keys(keyword)].join("\n");
  const [scopes, { tokens, groups }] = [scopesOf(text), lexer.tokenize(text)];
  const reserved = /^(keyword\.(control|operator\.word)|storage|constant\.language)/;
  const expected = { Numeral: /numeric$/, Size: /size$/, Text: /^string/, Comment: /^comment/ };
  for (const { image, startOffset, tokenType } of [...tokens, ...groups.comments!]) {
    const scope = scopes[startOffset]!;
    expect(reserved.test(scope), image).toBe(Object.hasOwn(keyword, image));
    for (const [name, pattern] of Object.entries(expected))
      expect(pattern.test(scope), image).toBe(tokenType.name === name);
  }
});
