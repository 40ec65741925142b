/** What a task of a Slurm array runs. Its one argument is a file that `--on slurm` wrote. */
import { readFile } from "node:fs/promises";
import type { TaskFile } from "../src/system/slurm.js";
import { spaceOutCollections } from "./garbage.js";
import { log, reportFailure } from "./output.js";
import { watched } from "./watched-training.js";

spaceOutCollections();
const { kind, setup, tasks } = JSON.parse(await readFile(process.argv[2]!, "utf8")) as TaskFile<never, never>;
for (const piece of tasks[Number(process.env.SLURM_ARRAY_TASK_ID)]!) {
  try {
    if (kind === "detect") await (await import("../src/watch/on-slurm.js")).searchPiece(setup, piece);
    else
      await (
        await import("../src/training/sweep/on-slurm.js")
      ).trainPiece(setup, piece, (start) => watched({}, start), log);
  } catch (error) {
    process.exitCode = reportFailure(error, false);
  }
  // A signal has set its own status, and the run is saved.
  if (Number(process.exitCode) > 128) break;
}
