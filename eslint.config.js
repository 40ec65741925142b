import { fileURLToPath } from "node:url";
import js from "@eslint/js";
import boundaries from "eslint-plugin-boundaries";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

/** Each folder with those that it may import. A row names only rows above it, so there is no cycle. */
export const IMPORTS = {
  grammar: "",
  base: "",
  system: "base",
  vision: "base",
  graph: "base vision",
  language: "base vision graph grammar",
  editor: "base system vision language grammar",
  engines: "base system graph",
  media: "base system vision",
  data: "base system vision media",
  scoring: "base system vision media data",
  models: "base system vision graph language engines media data scoring",
  report: "base system vision graph language media data scoring models",
  training: "base system vision graph language engines media data scoring models report",
  export: "base system vision graph language engines media data scoring models report",
  watch: "base system vision media data models",
};

/** The folders that do no I/O, each with the only modules that it may load. The generated module copies `vision`. */
const PURE = {
  grammar: "chevrotain node:module node:url",
  base: "cli-table3 node:crypto",
  vision: "",
  graph: "@petamoriken/float16 onnx-proto protobufjs node:crypto",
  language: "chevrotain fastest-levenshtein node:path node:util",
};
const SPEC_READERS = ["src/language/files.ts", "src/language/locate-spec.ts"];

const words = (text) => text.split(" ").filter(Boolean);
const folder = (type) => ({ element: { type } });
const category = (categories) => ({ file: { categories } });
const anyModule = { module: { origin: ["external", "core"] } };

const policies = [
  ...Object.entries(IMPORTS).flatMap(([name, allowed]) => {
    const modules = name in PURE ? words(PURE[name]).map((source) => ({ module: { source } })) : [anyModule];
    return [...words(allowed).map(folder), ...modules].map((to) => ({ from: folder(name), allow: { to } }));
  }),
  { from: category("spec-reader"), allow: { to: [folder("system"), anyModule] } },
  {
    from: [folder("cli"), category("library")],
    allow: { to: [folder(Object.keys(IMPORTS)), category("library"), anyModule] },
  },
];

/** The rules on imports. They need no types, so a test can run them quickly. */
export const importRules = defineConfig(
  {
    files: ["{grammar,src,cli}/**/*.ts"],
    languageOptions: { parser: typescript.parser },
    plugins: { boundaries },
    settings: {
      "import/resolver": { typescript: true },
      "boundaries/root-path": fileURLToPath(new URL(".", import.meta.url)),
      "boundaries/elements": [...Object.keys(IMPORTS), "cli"].map((type) => ({
        type,
        pattern: ["grammar", "cli"].includes(type) ? type : `src/${type}`,
        partialMatch: false,
      })),
      "boundaries/files": [
        { category: "library", pattern: "src/index.ts" },
        { category: "spec-reader", pattern: SPEC_READERS },
      ],
    },
    rules: {
      "boundaries/dependencies": [
        "error",
        { default: "disallow", checkAllOrigins: true, checkUnknownLocals: true, policies },
      ],
      "boundaries/no-unknown-files": "error",
    },
  },
  {
    // The ways to I/O that name no module.
    files: Object.keys(PURE).map((name) => `{src/,}${name}/**/*.ts`),
    ignores: SPEC_READERS,
    rules: {
      "no-restricted-globals": ["error", "process", "fetch", "console", "require", "globalThis", "global"],
      "no-restricted-syntax": ["error", { selector: "ImportExpression", message: "A pure folder has no import()." }],
    },
  },
);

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
  importRules,
);
