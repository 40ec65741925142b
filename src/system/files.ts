/** Reading many small files quickly. */
import { closeSync, open, read } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { promisify } from "node:util";
import pMap from "p-map";

/** Enough to keep a disk or a network share busy, and well under any limit on open files. */
const FILES_AT_ONCE = 64;

const SMALL_FILE_BYTES = 2048;

// With small files the cost is in the trips to the thread pool, so only the calls that may wait for a disk go there.
const [openFile, readInto] = [promisify(open), promisify(read)];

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
    closeSync(file);
  }
}

export async function readBytes(path: string): Promise<Buffer> {
  const start = await readPart(path, SMALL_FILE_BYTES);
  return start.length < SMALL_FILE_BYTES ? start : readFile(path);
}

/** Maps several at a time, and keeps the order. */
export function mapFiles<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  return pMap(items, work, { concurrency: FILES_AT_ONCE });
}
