/** Keeps a run from being overwritten, and two processes from writing one. */
import { existsSync, readdirSync, readFileSync, rmSync, statSync, utimes, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../base/errors.js";
import { makeFolder } from "../../system/atomic-write.js";
import { isRunning } from "../../system/programs.js";

const LOCK_FILE = "lock";
/** What a new run writes before `run.json` makes it one. */
const FIRST_FILES = /^(lock|(last\.safetensors|spec\.suav|(pins|record)\.json)(\.partial)?|run\.json\.partial)$/;

/** A holder touches its lock, because another host cannot ask whether its process lives. */
const TOUCH_MS = 10_000;
export const STALE_MS = 60_000;
/** Long enough for a rival that found the same dead lock to have replaced it too. */
const TAKEOVER_MS = 100;

/** This process's locks, which tell a live holder from a dead one whose pid a container reused. */
const held = new Set<string>();

/** Who holds an existing lock, unless they have died. */
function holderOf(lock: string): string | undefined {
  const [pid, host] = readFileSync(lock, "utf8").split(" ");
  const isFresh = Date.now() - statSync(lock).mtimeMs < STALE_MS;
  const isLive =
    host !== hostname() ? isFresh : Number(pid) === process.pid ? held.has(resolve(lock)) : isRunning(Number(pid));
  return isLive ? `process ${pid} on ${host}` : undefined;
}

export function isBeingTrained(folder: string, name = LOCK_FILE): boolean {
  const lock = join(folder, name);
  return existsSync(lock) && holderOf(lock) !== undefined;
}

/** Absent, empty, or left by a run that was killed before it began. */
function isFree(folder: string): boolean {
  if (!existsSync(folder)) return true;
  if (!statSync(folder).isDirectory()) return false;
  const files = readdirSync(folder);
  const isAbandoned = files.includes(LOCK_FILE) && files.every((file) => FIRST_FILES.test(file));
  return files.length === 0 || (isAbandoned && !isBeingTrained(folder));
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

/** Gives the release. A dead process's lock is taken over. */
export async function lockRun(folder: string, name = LOCK_FILE): Promise<() => void> {
  const lock = join(folder, name);
  const taken = (holder = "another process") =>
    new UserError(`${holder} is training ${folder}`, `if it is not, delete ${lock}`);
  makeFolder(folder);
  const takesOver = existsSync(lock);
  if (takesOver) {
    const holder = holderOf(lock);
    if (holder) throw taken(holder);
    rmSync(lock, { force: true });
  }
  const owner = `${process.pid} ${hostname()}`;
  writeFileSync(lock, owner, { flag: "wx" });
  held.add(resolve(lock));
  if (takesOver) {
    await sleep(TAKEOVER_MS);
    if (readFileSync(lock, "utf8") !== owner) throw taken();
  }

  const touching = setInterval(() => utimes(lock, new Date(), new Date(), () => {}), TOUCH_MS).unref();
  return () => {
    clearInterval(touching);
    held.delete(resolve(lock));
    rmSync(lock, { force: true });
  };
}
