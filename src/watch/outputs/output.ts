/** What `detect` says of a frame, and the rule that keeps its files from replacing the user's. */
import { mkdirSync, openSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { messageOf, UsageError, UserError } from "../../base/errors.js";
import type { NamedDetection } from "../../models/open.js";
import { looksLikeAddress, shownAddress } from "../../system/address.js";
import { readPart } from "../../system/files.js";
import type { Frame } from "../../vision/frame.js";
import type { TrackEvent } from "../../vision/track/tracker.js";

export interface FrameResult {
  readonly source: string;
  /** Within its source, from 0; an image is one frame. */
  readonly frame: number;
  /** In seconds from the source's start. */
  readonly time?: number;
  /** Of a live source: when the frame came, in ISO 8601, and the frames dropped just before it. */
  readonly clock?: string;
  readonly dropped?: number;
  readonly detections: readonly (NamedDetection & { readonly track?: number })[];
  readonly events?: readonly TrackEvent[];
  readonly picture?: string;
}

/** It touches no file before its first frame, so a call that fails to start leaves earlier results alone. */
export interface Output {
  write(result: FrameResult, pixels: Frame): void | Promise<void>;
  close(): void | Promise<void>;
}

/** The same for every name of one file, through links and letter case. */
function identityOf(path: string): string | undefined {
  try {
    const { dev, ino } = statSync(path, { bigint: true });
    return `${dev} ${ino}`;
  } catch {
    return undefined;
  }
}

/** A URL would become folders, named after its password. */
export function refuseAddress(path: string): void {
  if (looksLikeAddress(path)) throw new UsageError(`${shownAddress(path)} is an address, where a file's name belongs`);
}

const SIGNATURE_BYTES = 4096;

export class OutputGuard {
  private readonly inputs: ReadonlyMap<string | undefined, string>;
  private readonly claimed = new Set<string>();

  constructor(inputs: readonly string[]) {
    this.inputs = new Map(inputs.map((input) => [identityOf(input), input]));
  }

  check(path: string): void {
    const identity = identityOf(path);
    const input = identity && this.inputs.get(identity);
    if (input) throw new UsageError(`writing ${path} would replace the input ${input}`, "Choose another name.");
  }

  /**
   * A file is replaced only if its start shows that `detect` wrote it. Labels are often named as results would be,
   * and `--video *.mp4` names footage.
   */
  async claim(path: string, signature: RegExp): Promise<string> {
    refuseAddress(path);
    this.check(path);
    const identity = identityOf(path);
    if (this.claimed.has(identity ?? resolve(path))) throw new UsageError(`${path} is named for two outputs`);
    this.claimed.add(identity ?? resolve(path));
    if (identity === undefined) return path;
    const entry = statSync(path);
    if (!entry.isFile()) throw new UsageError(`${path} is not a file`, "Name a file to write.");
    if (entry.size === 0 || signature.test((await readPart(path, SIGNATURE_BYTES)).toString("latin1"))) return path;
    throw new UsageError(`${path} exists, and is not such an output of detect`, "Choose another name, or delete it.");
  }
}

export function writing<T>(path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new UserError(`cannot write ${path}: ${messageOf(error)}`);
  }
}

/** An empty file's descriptor. Its folder is made. */
export function createFile(path: string): number {
  return writing(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    return openSync(path, "w");
  });
}
