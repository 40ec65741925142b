/** Where the package's own files and the user's cache are. */
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import envPaths from "env-paths";

const require = createRequire(import.meta.url);
const packageRoot = dirname(require.resolve("suavc/package.json"));

export const manifest = require("suavc/package.json") as Record<"version" | "description", string> & {
  engines: { node: string };
};

export function packagePath(...parts: string[]): string {
  return join(packageRoot, ...parts);
}

export function cachePath(...parts: string[]): string {
  return join(process.env.SUAVC_CACHE ?? envPaths("suavc", { suffix: "" }).cache, ...parts);
}
