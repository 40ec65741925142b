import { join } from "node:path";
import { expect, test } from "vitest";
import { CODES, explanationOf, formatExplanation } from "../../src/editor/explain.js";
import { compile } from "../../src/language/files.js";
import { problems } from "../../src/language/syntax/problems.js";
import { diagnosticsOf, folderWith } from "../language/elaborate/support.js";
import { small } from "./support.js";

function codesOf(example: string) {
  const isWhole = /^(# the whole file|detector Mine \{)/.test(example);
  const folder = folderWith({
    "small.suav": isWhole ? example : small(...example.split("\n")),
    "parts.suav": "def twice(x: map) = 2 * x",
  });
  return [...new Set(diagnosticsOf(() => compile(join(folder, "small.suav"))).map(({ code }) => code))];
}

test("every code is explained", () => {
  expect(CODES).toEqual(Object.keys(problems).sort());
});

test.each(CODES)("%s: the wrong example gives it alone, and the right one gives nothing", (code) => {
  const { wrong, right } = explanationOf(code);
  expect([codesOf(wrong), codesOf(right)]).toEqual([[code], []]);
});

test("a code may be pasted from a message, and a misspelt one gets a suggestion", () => {
  expect(formatExplanation(explanationOf("error[missing-argument]:"))).toBe(
    "error[missing-argument]\n\nA parameter with no default was left out.\n\n" +
      "Wrong:\n    score = Conv(1)\n\nRight:\n    score = Conv(1, kernel: 1)",
  );
  expect(() => explanationOf("raw-score")).toThrow(expect.objectContaining({ hint: "did you mean `raw-scores`?" }));
  expect(() => explanationOf("constructor")).toThrow("there is no code");
});
