import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

/** The compiler's layers, each with the folders that it may import. None does I/O or loads native code. */
const core = {
  grammar: [],
  "src/syntax": ["grammar"],
  "src/ir": [],
  "src/boxes": ["ir"],
  "src/passes": ["ir"],
  "src/elaborate": ["syntax", "ir", "boxes"],
  "src/backends": ["ir", "passes"],
};
const folders =
  "grammar syntax ir boxes passes elaborate backends engines setup weights data train evaluate detect export cli".split(
    " ",
  );
const inputAndOutput = ["node:fs", "node:fs/*", "node:child_process", "sharp", "onnxruntime-node", "@tensorflow/*"];

const importDirections = Object.entries(core).map(([layer, allowed]) => {
  const barred = folders.filter((folder) => !allowed.includes(folder) && !layer.endsWith(folder));
  const patterns = [{ regex: `^(\\.\\./)+(src/)?(${barred.join("|")})/` }, { group: inputAndOutput }];
  return { files: [`${layer}/**/*.ts`], rules: { "no-restricted-imports": ["error", { patterns }] } };
});

export default defineConfig(
  { ignores: ["dist", "runs", ".venv"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["{grammar,src,cli}/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  importDirections,
);
