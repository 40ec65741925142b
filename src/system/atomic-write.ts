import { existsSync, mkdirSync } from "node:fs";
import { open, realpath, rename, rm, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { messageOf, UserError } from "../base/errors.js";
import { retried } from "./retry.js";

export const cannotWrite = (path: string, error: unknown) => new UserError(`cannot write ${path}: ${messageOf(error)}`);

/** With its parents. Node's own `recursive` never returns where a parent exists and takes no folder, as in /proc. */
export function makeFolder(path: string): void {
  if (existsSync(path)) return;
  if (dirname(path) !== path) makeFolder(dirname(path));
  try {
    mkdirSync(path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  }
}

/** In milliseconds. On Windows an antivirus or an indexer holds a new file for a moment, and that refuses a rename. */
const RENAME_PAUSES = [10, 50, 200, 500, 1000, 2000, 4000];

const isHeld = (error: unknown) =>
  process.platform === "win32" && ["EPERM", "EACCES", "EBUSY"].includes((error as NodeJS.ErrnoException).code ?? "");

export function renamePatiently(from: string, to: string): Promise<void> {
  return retried(RENAME_PAUSES, isHeld, () => rename(from, to));
}

/** Replaces a file whole or not at all, whatever stops the process or fills the disk. Links and permissions stay. */
export async function writeAtomically(path: string, content: Uint8Array | string): Promise<void> {
  const target = await realpath(path).catch(() => path);
  const mode = (await stat(target).catch(() => undefined))?.mode;
  const aside = `${target}.partial`;
  try {
    makeFolder(dirname(target));
    const file = await open(aside, "w", mode);
    try {
      await file.writeFile(content);
      await file.sync();
      // Some file systems, such as a memory card's, have no permissions to set.
      if (mode !== undefined) await file.chmod(mode).catch(() => {});
    } finally {
      await file.close();
    }
    await renamePatiently(aside, target);
  } catch (error) {
    await rm(aside, { force: true }).catch(() => {});
    throw cannotWrite(path, error);
  }
}
