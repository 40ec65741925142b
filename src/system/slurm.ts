/**
 * Runs pieces of work as a Slurm job array. Slurm's queue and the pieces' own files are the only state, so the same
 * call takes up a job that an earlier one left running.
 */
import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { UsageError, UserError } from "../base/errors.js";
import { counted } from "../base/lists.js";
import { writeAtomically } from "./atomic-write.js";
import { sha256 } from "./digest.js";
import { packagePath } from "./paths.js";
import { findProgram, runStep, shellWord } from "./programs.js";

/** Slurm's default limit on an array is one more. Past it, a task takes several pieces. */
const MOST_TASKS = 1000;
/** Slurm itself requeues a task that it pre-empts. One that was killed or ran out of time is submitted again. */
const MOST_SUBMISSIONS = 3;
/** The queue is shared, so it is asked less often as the wait grows. */
const POLL = { leastMs: 500, mostMs: 30_000, shareOfWait: 0.05, failures: 20 };
const ENDED = /^(COMPLETED|CANCELLED|FAILED|TIMEOUT|NODE_FAIL|PREEMPTED|BOOT_FAIL|DEADLINE|OUT_OF_MEMORY)/;
const SHOWN_LINES = 4;

export interface ClusterOptions {
  readonly on?: "slurm";
  /** More arguments for `sbatch`. */
  readonly sbatch?: readonly string[];
  /** Ends the job of an earlier call, and starts none. */
  readonly cancel?: boolean;
}

/** What `cli/task.ts` reads. */
export interface TaskFile<Setup = unknown, Piece = unknown> {
  readonly kind: "sweep" | "detect";
  readonly setup: Setup;
  /** By the task's index in its array. */
  readonly tasks: readonly (readonly Piece[])[];
}

export interface Job<Piece> extends Omit<TaskFile, "tasks"> {
  /** For task files and logs. Every node must see it. */
  readonly folder: string;
  /** They are JSON, and with `folder` they tell this job from any other. */
  readonly pieces: readonly Piece[];
  readonly isDone: (piece: Piece) => boolean;
  /** What a piece is called. */
  readonly noun: string;
}

interface Watching extends ClusterOptions {
  readonly log?: (line: string) => void;
  /** Ends the wait, and leaves the job running. */
  readonly signal?: AbortSignal;
}

export function checkCluster({ on, sbatch, cancel }: ClusterOptions): void {
  if (!on && (sbatch?.length || cancel)) throw new UsageError("--sbatch and --cancel go with --on slurm");
  if (on && !findProgram("sbatch"))
    throw new UserError("sbatch is not on PATH", "run this on one of the cluster's login nodes");
}

const slurm = (program: string, ...args: string[]) => runStep({ doing: `Slurm's ${program}`, program, args });

/** The state, and then its reason, of each task that Slurm still remembers, by its id. */
async function statesOf(name: string): Promise<Map<string, string>> {
  const listed = await slurm(
    "squeue",
    "--me",
    "--all",
    `--name=${name}`,
    "--states=all",
    "--array",
    "--noheader",
    "--format=%i %T %r",
  );
  return new Map([...listed.matchAll(/^(\S+) (.+)$/gm)].map(([, id, state]) => [id!, state!]));
}

/** Whether it ended by being cancelled. */
async function waitFor<Piece>(name: string, { pieces, isDone, noun }: Job<Piece>, { log, signal }: Watching) {
  const began = performance.now();
  let [active, told, failures]: [string[], string, number] = [[], "", 0];
  while (!signal?.aborted) {
    try {
      const [states, before] = [await statesOf(name), active];
      active = [...states.keys()].filter((id) => !ENDED.test(states.get(id)!));
      // Tasks that never started are listed as one, under the array's own id.
      const wasCancelled = (id: string) => (states.get(id) ?? states.get(id.split("_")[0]!))?.startsWith("CANCELLED");
      if (active.length === 0) return before.some(wasCancelled);
      const reasons = active.flatMap((id) => /^PENDING (.*)/.exec(states.get(id)!)?.[1] ?? []);
      // A held task waits for ever.
      const why = [...new Set(reasons)].filter((reason) => reason !== "None").map((reason) => ` (${reason})`);
      const done = `${pieces.filter(isDone).length} of ${counted(pieces.length, noun)} done`;
      const line = `slurm: ${done}; ${counted(active.length - reasons.length, "task")} running, ${reasons.length} waiting${why.join("")}`;
      if (line !== told) log?.((told = line));
      failures = 0;
    } catch (error) {
      // A busy controller misses a question now and then.
      if (!told || ++failures > POLL.failures) throw error;
    }
    const pause = Math.min(POLL.mostMs, POLL.leastMs + POLL.shareOfWait * (performance.now() - began));
    await sleep(pause, undefined, { signal }).catch(() => {});
  }
  return false;
}

/** Gives the log of each piece's task. */
async function submit<Piece>(name: string, job: Job<Piece>, left: readonly Piece[], { sbatch = [], log }: Watching) {
  const [{ kind, setup }, folder] = [job, resolve(job.folder)];
  const count = Math.min(MOST_TASKS, left.length);
  const tasks = Array.from({ length: count }, (_, task) => left.filter((_piece, index) => index % count === task));
  const text = JSON.stringify({ kind, setup, tasks } satisfies TaskFile);
  const file = join(folder, `tasks-${sha256(text).slice(0, 12)}.json`);
  await writeAtomically(file, text);
  const command = [process.execPath, packagePath("dist/cli/task.js"), file].map(shellWord).join(" ");
  // Ours come last, and so win. In a log's name, Slurm reads % as a pattern.
  const ours = [`--job-name=${name}`, `--array=0-${count - 1}`, `--output=${folder.replaceAll("%", "%%")}/%A_%a.log`];
  const given = await slurm(
    "sbatch",
    "--requeue",
    ...sbatch,
    ...ours,
    "--open-mode=append",
    "--parsable",
    `--wrap=exec ${command}`,
  );
  const id = /^\d+/m.exec(given)?.[0];
  if (!id) throw new UserError(`sbatch started no job: ${given}`);
  // It would otherwise seem to have ended, and be submitted again.
  if (![...(await statesOf(name)).keys()].some((task) => task.split("_")[0] === id))
    throw new UserError(
      `job ${id} was submitted, but squeue does not list it`,
      "unset any SQUEUE_ variable, and give no --clusters",
    );
  log?.(`slurm: job ${id} has ${counted(count, "task")}, with logs in ${job.folder}`);
  log?.("it goes on if this command ends; the same command waits for it again, or with --cancel ends it");
  return new Map(left.map((piece, index) => [piece, join(folder, `${id}_${index % count}.log`)]));
}

async function failureIn(log: string): Promise<UserError> {
  const text = await readFile(log, "utf8").catch(() => undefined);
  if (text === undefined)
    return new UserError(`its task left no ${log}`, "every node must see that folder, and suavc, at the same path");
  const last = text.trim().split("\n").slice(-SHOWN_LINES);
  return new UserError([`its task failed ${MOST_SUBMISSIONS} times; ${log} ends:`, ...last].join("\n  | "));
}

/** Gives the failure of each piece that could not be done; or nothing, when the job was cancelled or is left running. */
export async function runOnSlurm<Piece>(
  job: Job<Piece>,
  options: Watching,
): Promise<Map<Piece, UserError> | undefined> {
  const name = `suavc-${job.kind}-${sha256(JSON.stringify([resolve(job.folder), job.pieces])).slice(0, 12)}`;
  if (options.cancel) {
    const active = [...(await statesOf(name)).values()].filter((state) => !ENDED.test(state));
    if (active.length === 0)
      throw new UserError(
        "this command has no job in the queue",
        "if its inputs have changed, find the job with `squeue --me`",
      );
    await slurm("scancel", `--user=${process.getuid!()}`, `--name=${name}`);
    return void options.log?.(`slurm: cancelled ${counted(active.length, "task")} of this command`);
  }
  let logs = new Map<Piece, string>();
  for (let submissions = 0; ; submissions++) {
    const wasCancelled = await waitFor(name, job, options);
    const left = job.pieces.filter((piece) => !job.isDone(piece));
    if (options.signal?.aborted) return undefined;
    if (wasCancelled && left.length > 0) return void options.log?.("slurm: the job was cancelled");
    if (left.length === 0 || submissions === MOST_SUBMISSIONS)
      return new Map(await Promise.all(left.map(async (piece) => [piece, await failureIn(logs.get(piece)!)] as const)));
    logs = await submit(name, job, left, options);
  }
}
