/**
 * Searches each recording in a task of a job array, which stores what it finds. The call that waits then writes every
 * output from that, as it would from a search of its own.
 */
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { UsageError, UserError } from "../base/errors.js";
import type { Source } from "../media/feed.js";
import type { TimedFrame } from "../media/ffmpeg.js";
import { framesOf } from "../media/sources.js";
import { loadDetector, type DetectorOptions } from "../models/open.js";
import { checkpointPath, locateCheckpoint } from "../models/runs/checkpoint.js";
import { renamePatiently } from "../system/atomic-write.js";
import { fileDigest, sha256 } from "../system/digest.js";
import { mapFiles } from "../system/files.js";
import { runOnSlurm, type ClusterOptions } from "../system/slurm.js";
import { framesIn, searchRecording, type Found, type Search, type Searcher } from "./search.js";

const FOLDER = join("runs", "detect");

/** A model's path, and how it is loaded. */
export interface StoredModel {
  readonly path: string;
  readonly loading: DetectorOptions;
}

interface Setup extends StoredModel, Pick<Search, "track" | "fps" | "video"> {
  readonly weights: string;
  /** Only `--labels` reads the weak boxes, which are many. */
  readonly keepsCandidates: boolean;
}

interface Piece {
  readonly recording: readonly string[];
  /** Where its lines go. */
  readonly file: string;
}

type Line =
  | Omit<Found, "pixels">
  | { readonly position: number; readonly error: string; readonly hint?: string }
  | { readonly note: string };

async function weightsDigest({ path, loading }: StoredModel): Promise<string> {
  const { folder, name } = locateCheckpoint(path);
  return fileDigest(
    (await stat(folder)).isDirectory() ? checkpointPath(folder, loading.checkpoint ?? name ?? "last") : path,
  );
}

export async function searchPiece(setup: Setup, { recording, file }: Piece): Promise<void> {
  if (existsSync(file)) return;
  if ((await weightsDigest(setup)) !== setup.weights) throw new UserError(`${setup.path} changed during the search`);
  const detector = await loadDetector(setup.path, setup.loading);
  const model = detector.forMany(framesIn(recording));
  async function* lines(): AsyncGenerator<Line> {
    const notes: Line[] = [];
    const search = { ...setup, model, grey: model.channels === 1, log: (note: string) => notes.push({ note }) };
    for await (const { position, result, candidates } of searchRecording(recording, search)) {
      yield* notes.splice(0);
      if (result instanceof UserError) yield { position, error: result.message, hint: result.hint };
      else yield { position, result, candidates: setup.keepsCandidates ? candidates : [] };
    }
  }
  async function* text() {
    for await (const line of lines()) yield `${JSON.stringify(line)}\n`;
  }
  const aside = `${file}.${randomUUID()}.partial`;
  await pipeline(text, createWriteStream(aside, { flush: true })).finally(() =>
    Promise.all([model.close(), detector.close()]),
  );
  await renamePatiently(aside, file);
}

/** Frames that are to be drawn or kept are decoded again here. */
async function* replay(
  { recording, file }: Piece,
  { log, signal }: Search,
  needsPixels: boolean,
): AsyncGenerator<Found> {
  let decoding: { position: number; frames: AsyncGenerator<TimedFrame | UserError> } | undefined;
  try {
    for await (const text of createInterface(createReadStream(file))) {
      const line = JSON.parse(text) as Line;
      if (signal?.aborted) return;
      if ("note" in line) log?.(line.note);
      else if ("error" in line) yield { position: line.position, result: new UserError(line.error, line.hint) };
      else if (!needsPixels) yield line;
      else {
        if (decoding?.position !== line.position) {
          await decoding?.frames.return(undefined);
          decoding = { position: line.position, frames: framesOf(recording[line.position]!) };
        }
        const frame = (await decoding.frames.next()).value as TimedFrame | UserError | undefined;
        if (!frame || frame instanceof UserError)
          throw new UserError(`${recording[line.position]} changed during the search`);
        yield { ...line, pixels: frame.pixels };
      }
    }
  } finally {
    await decoding?.frames.return(undefined);
  }
}

function filesOf(recording: readonly Source[]): string[] {
  const files = recording.filter((source) => typeof source === "string");
  if (files.length < recording.length) throw new UsageError("--on slurm searches files, not a camera or a stream");
  return files;
}

export function slurmSearcher(model: StoredModel, cluster: ClusterOptions, keepsCandidates: boolean): Searcher {
  return async function* (recordings, search, needsPixels) {
    const { track, fps, video, log, signal } = search;
    const setup: Setup = { ...model, track, fps, video, keepsCandidates, weights: await weightsDigest(model) };
    const lists = recordings.map(filesOf);
    // Footage is too large to digest, so it goes by its size and time.
    const stamps = await mapFiles(lists.flat(), (file) => stat(file).then(({ size, mtimeMs }) => [size, mtimeMs]));
    const folder = join(FOLDER, sha256(JSON.stringify([setup, lists, stamps])).slice(0, 12));
    const pieces = lists.map((recording, index) => ({ recording, file: join(folder, `${index}.jsonl`) }));
    const job = {
      kind: "detect",
      noun: "recording",
      folder,
      setup,
      pieces,
      isDone: ({ file }: Piece) => existsSync(file),
    } as const;
    const failures = await runOnSlurm<Piece>(job, { ...cluster, log, signal });
    if (!failures) {
      if (cluster.cancel || signal?.aborted) return;
      throw new UserError("nothing was written", "the same command carries on");
    }
    for (const piece of pieces) {
      const failure = failures.get(piece);
      const error = failure && new UserError(`${piece.recording[0]}: ${failure.message}`, failure.hint);
      yield error ? [{ position: 0, result: error }] : replay(piece, search, needsPixels);
    }
    if (failures.size === 0 && !signal?.aborted) await rm(folder, { recursive: true });
  };
}
