/** Formats specs as they are saved: line ends, a byte-order mark, links and permissions all stay as they were. */
import { isUtf8 } from "node:buffer";
import { access, constants, readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding.js";
import { UserError } from "../base/errors.js";
import { EXTENSION, sourceOf } from "../language/files.js";
import { format } from "../language/syntax/format.js";
import { writeAtomically } from "../system/atomic-write.js";
import { decodeText } from "../system/text.js";

export function formatText(text: string, name: string): string {
  const formatted = format(sourceOf(text, name));
  const mark = text.startsWith("\uFEFF") ? "\uFEFF" : "";
  return mark + formatted.replaceAll("\n", /\r\n?|\n/.exec(text)?.[0] ?? "\n");
}

/** A run's spec is a record, and its digest is pinned. */
const RUN_FILES = ["run.json", "spec.suav"];

/** The file itself, or the specs under a folder, but for those of runs. */
export async function specsAt(path: string): Promise<string[]> {
  const status = await stat(path).catch(() => undefined);
  if (!status) throw new UserError(`cannot read ${path}: there is no such file or folder`);
  if (!status.isDirectory()) return [path];
  const entries = await readdir(path, { withFileTypes: true });
  if (RUN_FILES.every((file) => entries.some(({ name }) => name === file))) return [];
  const found: string[] = [];
  for (const entry of entries.filter(({ name }) => !name.startsWith(".") && name !== "node_modules")) {
    const inner = join(path, entry.name);
    if (entry.isDirectory()) found.push(...(await specsAt(inner)));
    else if (entry.isFile() && entry.name.endsWith(EXTENSION)) found.push(inner);
  }
  return found.sort();
}

/** Says whether the file differed from its formatted self. */
export async function formatFile(path: string, mode: "check" | "write"): Promise<boolean> {
  const bytes = await readFile(path);
  const encoding = getBOMEncoding(bytes) ?? "utf-8";
  // A comment in another encoding parses, and would lose its letters on the way back.
  if (encoding === "utf-8" && !isUtf8(bytes)) throw new UserError(`${path} is not UTF-8`, "save the file as UTF-8");
  const text = (getBOMEncoding(bytes) ? "\uFEFF" : "") + decodeText(bytes);
  const formatted = formatText(text, path);
  if (formatted === text) return false;
  if (mode === "write") {
    await access(path, constants.W_OK);
    const encoded = Buffer.from(formatted, encoding === "utf-8" ? encoding : "utf16le");
    await writeAtomically(path, encoding === "utf-16be" ? encoded.swap16() : encoded);
  }
  return true;
}
