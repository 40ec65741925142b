/** Waits for files to change. Asking by path survives a save by rename, a missing folder and a network drive. */
import { statSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

const POLL_MS = 100;

function stampOf(path: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(path);
    return `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch {
    return "unreadable";
  }
}

export class WatchedFiles {
  private readonly stamps = new Map<string, string>();

  /** To be called ahead of reading the file, so that no change can fall between the two. */
  add(path: string): void {
    if (!this.stamps.has(path)) this.stamps.set(path, stampOf(path));
  }

  /** Resolves once a file has changed and all have come to rest, as a save may take several writes. */
  async changed(): Promise<void> {
    const first = [...this.stamps.values()].join();
    for (let last = first, differed = false; ;) {
      await setTimeout(POLL_MS);
      const now = [...this.stamps.keys()].map(stampOf).join();
      if (differed && now === last) return;
      differed ||= now !== first;
      last = now;
    }
  }
}
