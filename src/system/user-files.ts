/** The rule for a file that the user names: suavc replaces only what suavc wrote. */
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { UsageError } from "../base/errors.js";
import { refuseAddress } from "./address.js";
import { writeAtomically } from "./atomic-write.js";
import { readPart } from "./files.js";

/** How to tell an earlier output of the same kind. */
export interface OutputKind {
  /** Completes "… exists, and is not", as in "a report". */
  readonly name: string;
  /** Found in the file's first bytes, read as Latin-1; or any other test of the file. */
  readonly mark: RegExp | ((path: string) => Promise<boolean>);
}

const MARK_BYTES = 4096;

/** The same for every name of one file, through links and letter case. */
function identityOf(path: string): string {
  try {
    const { dev, ino } = statSync(path, { bigint: true });
    return `${dev} ${ino}`;
  } catch {
    return resolve(path);
  }
}

export async function hasMark(path: string, mark: OutputKind["mark"]): Promise<boolean> {
  return mark instanceof RegExp ? mark.test((await readPart(path, MARK_BYTES)).toString("latin1")) : mark(path);
}

/** Refuses a path that holds anything but an output of this kind. Call it before long work, to refuse at once. */
export async function claimFile(path: string, { name, mark }: OutputKind): Promise<void> {
  refuseAddress(path);
  const entry = statSync(path, { throwIfNoEntry: false });
  if (entry && !entry.isFile()) throw new UsageError(`${path} is not a file`, "Name a file to write.");
  if (!entry?.size || (await hasMark(path, mark))) return;
  throw new UsageError(`${path} exists, and is not ${name}`, "Choose another name, or delete it.");
}

export async function writeUserFile(path: string, content: Uint8Array | string, kind: OutputKind): Promise<void> {
  await claimFile(path, kind);
  await writeAtomically(path, content);
}

/** The result refuses an output that is one of `inputs`, or that it was given before. */
export function outputGuard(inputs: readonly string[]) {
  const inputAt = new Map(inputs.map((input) => [identityOf(input), input]));
  const outputs = new Set<string>();
  return (path: string, { remember = true } = {}): void => {
    const identity = identityOf(path);
    const input = inputAt.get(identity);
    if (input) throw new UsageError(`writing ${path} would replace the input ${input}`, "Choose another name.");
    if (outputs.has(identity)) throw new UsageError(`${path} is named for two outputs`);
    if (remember) outputs.add(identity);
  };
}
