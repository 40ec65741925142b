import { expect, test } from "vitest";
import { bundle } from "../../../src/export/module/bundle.js";

const joined = (files) => bundle(["a/main.ts"], (path) => files[path]);

test("keeps what is used, with its comments, ahead of its user, and exports only the entry's", () => {
  const files = {
    "a/main.ts": 'import { two, spare } from "../b.js";\nexport const four = { two, spare: two };',
    "b.ts": `/** The file. */

/** One. */
const one = 1;
import sharp from "sharp";
export const spare = sharp();
export const two = one + one;`,
  };
  expect(joined(files)).toBe(
    "/** One. */\nconst one = 1;\n\nconst two = one + one;\n\nexport const four = { two, spare: two };\n",
  );
});

test("refuses a package, and one name in two files", () => {
  expect(() => joined({ "a/main.ts": 'import * as fs from "node:fs";\nexport const x = fs;' })).toThrow("of node:fs");
  const twice = {
    "a/main.ts": 'import { y } from "./b.js";\nexport const x = y;',
    "a/b.ts": "const x = 1;\nexport const y = x;",
  };
  expect(() => joined(twice)).toThrow("a/main.ts and a/b.ts both declare x");
});
