/** Keeps a run from being overwritten, and two processes from writing one. */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { UserError } from "../errors.js";

const LOCK_FILE = "lock";

function isFree(folder: string): boolean {
  return !existsSync(folder) || (statSync(folder).isDirectory() && readdirSync(folder).length === 0);
}

export function requireFree(folder: string): void {
  if (isFree(folder)) return;
  throw new UserError(
    `${folder} already exists, and a run is never overwritten`,
    "choose another --out, or carry on with --resume",
  );
}

/** `runs/NAME`, or else `runs/NAME-2` and so on. */
export function freeFolder(wanted: string): string {
  for (let number = 1; ; number++) {
    const folder = number === 1 ? wanted : `${wanted}-${number}`;
    if (isFree(folder)) return folder;
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

/** Locks of this process, which tell a live holder from a dead one whose pid a container reused. */
const held = new Set<string>();

/** Returns the release. The lock of a process that has died on this machine is taken over. */
export function lockRun(folder: string): () => void {
  const lock = join(folder, LOCK_FILE);
  mkdirSync(folder, { recursive: true });
  const { dev, ino } = statSync(folder);
  const identity = `${dev} ${ino}`;
  if (existsSync(lock)) {
    const [pid, host] = readFileSync(lock, "utf8").split(" ");
    const isLive = Number(pid) === process.pid ? held.has(identity) : isAlive(Number(pid));
    if (host && (host !== hostname() || isLive)) {
      throw new UserError(`process ${pid} on ${host} is training ${folder}`, `if it is not, delete ${lock}`);
    }
    rmSync(lock);
  }
  writeFileSync(lock, `${process.pid} ${hostname()}`, { flag: "wx" });
  held.add(identity);
  return () => {
    held.delete(identity);
    rmSync(lock, { force: true });
  };
}
