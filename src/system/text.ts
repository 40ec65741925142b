/** The one decoder for every text file that a user brings. */
import { legacyHookDecode } from "@exodus/bytes/encoding.js";
import { messageOf, UserError } from "../base/errors.js";
import { readBytes } from "./files.js";

/** As its byte-order mark says, or else as `encoding`. Bytes that mean nothing become U+FFFD. */
export const decodeText = (bytes: Uint8Array, encoding = "utf-8") => legacyHookDecode(bytes, encoding);

export const readText = async (path: string) => decodeText(await readBytes(path));

/** `check` gives the content its type, or throws. */
export function readJson<T>(path: string, check: (content: unknown) => T): Promise<T> {
  return readText(path)
    .then((text) => check(JSON.parse(text)))
    .catch((error: unknown) => Promise.reject(new UserError(`cannot read ${path} as JSON: ${messageOf(error)}`)));
}
