/**
 * On a terminal, a line that counts the seconds whenever a command has been silent for a while. A thread of its own
 * draws it, since compiling and running a model block this one.
 */
import { existsSync, readFileSync, writeSync } from "node:fs";
import { isMainThread, Worker, workerData } from "node:worker_threads";

const TICK_MS = 250;
const SILENT_TICKS = 4;
const ERASE = "\r\x1b[K";

/** Places in the memory that both threads see. */
const [SILENCE, IS_DRAWN, IS_MUTED, FRAMES] = [0, 1, 2, 3];
const shared = isMainThread ? new Int32Array(new SharedArrayBuffer(16)) : (workerData as Int32Array);

/** Call it before anything else is written to the terminal. `isMuted` keeps the line away until the next call. */
export function makeWay(isMuted = false): void {
  Atomics.store(shared, SILENCE, 0);
  Atomics.store(shared, IS_MUTED, Number(isMuted));
  if (Atomics.exchange(shared, IS_DRAWN, 0)) process.stderr.write(ERASE);
}

export const countFrame = (): void => void Atomics.add(shared, FRAMES, 1);

export function showWaits(): void {
  if (!process.stderr.isTTY || process.env.TERM === "dumb") return;
  // The command goes on if its terminal is gone.
  new Worker(new URL(import.meta.url), { workerData: shared, execArgv: [] }).on("error", () => {}).unref();
  process.on("exit", () => makeWay(true));
}

/** A job in the background would draw over the shell's prompt. Only Linux tells. */
function ownsTerminal(): boolean {
  if (!existsSync("/proc/self/stat")) return true;
  const [, , group, , , foreground] = readFileSync("/proc/self/stat", "utf8").split(") ").at(-1)!.split(" ");
  return group === foreground;
}

if (!isMainThread) {
  setInterval(() => {
    if (Atomics.add(shared, SILENCE, 1) < SILENT_TICKS || Atomics.load(shared, IS_MUTED) || !ownsTerminal()) return;
    const frames = Atomics.load(shared, FRAMES);
    Atomics.store(shared, IS_DRAWN, 1);
    writeSync(2, `${ERASE}working, ${Math.round(process.uptime())} s${frames > 0 ? `, frame ${frames}` : ""}`);
  }, TICK_MS);
}
