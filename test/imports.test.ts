/** The lint rules that keep folders apart. `npm run lint` applies them to the real files. */
import { Linter } from "eslint";
import { expect, test } from "vitest";
import { importRules, IMPORTS } from "../eslint.config.js";
import { packagePath } from "../src/system/paths.js";

const linter = new Linter({ cwd: packagePath() });
const brokenRules = (file, code) => linter.verify(code, importRules, packagePath(file)).map(({ ruleId }) => ruleId);

test("no folder may import one that may import it", () => {
  const above = new Set([""]);
  for (const [name, allowed] of Object.entries(IMPORTS)) {
    expect(allowed.split(" ").filter((other) => !above.has(other))).toEqual([]);
    above.add(name);
  }
});

test.each([
  ["src/data/new.ts", `import "../base/errors.js"; import "node:fs"; import "zod"; import "./dataset.js";`],
  ["src/graph/deep/er/new.ts", `import "../../../vision/box.js"; import "onnx-proto";`],
  ["src/language/files.ts", `import "../system/paths.js"; import "node:fs"; process.cwd();`],
  ["cli/commands/new.ts", `import "../../src/index.js"; import "../../src/data/dataset.js";`],
])("%s may say %s", (file, code) => {
  expect(brokenRules(file, code)).toEqual([]);
});

test.each([
  ["src/base/new.ts", `import "../vision/box.js";`],
  ["src/media/new.ts", `import type { Dataset } from "../data/dataset.js";`],
  ["src/media/new.ts", `export * from "../data/dataset.js";`],
  ["src/media/new.ts", `await import("../data/dataset.js");`],
  ["src/data/new.ts", `import "../index.js";`],
  ["src/data/new.ts", `import "../../cli/output.js";`],
  ["src/data/new.ts", `import "../../test/support/numbers.js";`],
  ["src/language/new.ts", `import "../system/paths.js";`],
  ["src/graph/new.ts", `import "fs";`],
  ["src/graph/new.ts", `import "node:net";`],
  ["src/graph/new.ts", `import "sharp";`],
  ["src/vision/new.ts", `import "node:crypto";`],
])("%s may not say %s", (file, code) => {
  expect(brokenRules(file, code)).toEqual(["boundaries/dependencies"]);
});

test("a pure folder reaches no I/O through a global or a computed import", () => {
  expect(brokenRules("src/graph/new.ts", `process.stdout.write("")`)).toEqual(["no-restricted-globals"]);
  expect(brokenRules("src/graph/new.ts", `await import(name)`)).toEqual(["no-restricted-syntax"]);
});

test.each(["src/utilities/new.ts", "src/loose.ts", "src/utilities/cli/new.ts"])("%s is in no listed folder", (file) => {
  expect(brokenRules(file, "export {};")).toEqual(["boundaries/no-unknown-files"]);
});
