/**
 * chevrotain, from the one-file build that lies beside its entry point. The entry point itself pulls in
 * over 600 files of lodash, which take longer to load than a spec takes to check.
 */
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const entry = pathToFileURL(createRequire(import.meta.url).resolve("chevrotain"));

// eslint-disable-next-line no-restricted-syntax -- it is chevrotain, by another path.
export const { createToken, createTokenInstance, CstParser, EOF, Lexer, tokenLabel } = (await import(
  new URL("../chevrotain.mjs", entry).href
)) as typeof import("chevrotain");
