/** Reading many small files quickly. */
import { close, open, read, readFile } from "node:fs";
import { stat } from "node:fs/promises";
import { promisify } from "node:util";
import pMap from "p-map";

/** Enough to keep a disk or a network share busy, and well under any limit on open files. */
const FILES_AT_ONCE = 64;

// The callback forms cost half as much a file as those of fs/promises.
const [openFile, readInto, closeFile] = [promisify(open), promisify(read), promisify(close)];
export const readBytes = promisify(readFile);

export async function isFile(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isFile() ?? false;
}

/** Up to `length` bytes from `position`. */
export async function readPart(path: string, length: number, position = 0): Promise<Buffer> {
  const file = await openFile(path, "r");
  try {
    const { buffer, bytesRead } = await readInto(file, Buffer.allocUnsafe(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  } finally {
    await closeFile(file);
  }
}

/** Maps several at a time, and keeps the order. */
export function mapFiles<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  return pMap(items, work, { concurrency: FILES_AT_ONCE });
}
