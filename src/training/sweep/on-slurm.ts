/** A sweep's runs as the tasks of a job array. Each leaves the files that a local sweep would. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../../base/errors.js";
import { readOptionsOf, type DataPaths } from "../../data/dataset.js";
import { compile } from "../../language/files.js";
import { isBeingTrained, STALE_MS } from "../../models/runs/claim.js";
import { runOnSlurm, type ClusterOptions } from "../../system/slurm.js";
import { dataOpener } from "./data.js";
import { Inputs } from "./inputs.js";
import { inputsDigest, type PreparedVariant } from "./prepare.js";
import {
  endingPath,
  finishRun,
  lockName,
  runFolder,
  saveVariant,
  specOf,
  type RunOptions,
  type Watch,
} from "./runs.js";

const LOCK_POLL_MS = 2000;

type Settings = RunOptions & { readonly data: DataPaths };

interface Piece {
  readonly folder: string;
  readonly seed: number;
  /** Of the inputs that the folder was named after. */
  readonly digest: string;
}

const isDone = (piece: Piece) => existsSync(endingPath(runFolder(piece, piece.seed)));

/** Gives the failure of each run that could not be finished, by its folder. */
export async function trainOnSlurm(
  variants: readonly PreparedVariant[],
  seeds: number,
  out: string,
  settings: Settings,
  options: ClusterOptions & { readonly log: (line: string) => void },
): Promise<Map<string, UserError>> {
  for (const variant of variants) await saveVariant(variant);
  const pieces = [...Array(seeds).keys()].flatMap((seed) =>
    variants.map(({ folder, digest }) => ({ folder, seed, digest })),
  );
  const job = { kind: "sweep", noun: "run", folder: join(out, "slurm"), setup: settings, pieces, isDone } as const;
  const failures = (await runOnSlurm<Piece>(job, options)) ?? [];
  return new Map([...failures].map(([piece, error]) => [runFolder(piece, piece.seed), error]));
}

export async function trainPiece(
  settings: Settings,
  piece: Piece,
  watch: Watch,
  log: (line: string) => void,
): Promise<void> {
  // A task that was killed on another node leaves its lock, which takes a while to count as stale.
  const isLocked = () =>
    isBeingTrained(piece.folder, lockName(piece.seed)) || isBeingTrained(runFolder(piece, piece.seed));
  for (let waited = 0; waited <= STALE_MS && isLocked(); waited += LOCK_POLL_MS) await sleep(LOCK_POLL_MS);
  if (isDone(piece)) return;
  const [inputs, detector] = [new Inputs(), compile(specOf(piece))];
  const data = await dataOpener(settings.data, { ...readOptionsOf(settings), log }, inputs)(detector);
  if ((await inputsDigest(detector, data, { inputs, log })) !== piece.digest)
    throw new UserError(
      "the data, the first weights or suavc changed during the sweep",
      "run it again, to train on what is there",
    );
  await finishRun(piece, piece.seed, settings, watch);
}
