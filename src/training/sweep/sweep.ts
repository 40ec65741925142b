/** Trains several variants over several seeds, at equal steps. Calling it again carries it on. */
import { UsageError, UserError } from "../../base/errors.js";
import { readOptionsOf, type DataPaths, type ReadOptions } from "../../data/dataset.js";
import type { EngineChoice } from "../../engines/choose.js";
import { checkCluster, type ClusterOptions } from "../../system/slurm.js";
import type { Size } from "../../vision/size.js";
import { scopeOf } from "../../data/scope.js";
import { dataOpener, type OpenData } from "./data.js";
import { Inputs } from "./inputs.js";
import { trainOnSlurm } from "./on-slurm.js";
import { prepareVariants, type PreparedVariant } from "./prepare.js";
import { finishRun, runFolder, saveVariant, storedEnding, type Watch } from "./runs.js";
import { summarize, type RunState, type SweepResult, type SweepRun } from "./table.js";
import { listVariants } from "./variants.js";

const MOST_SEEDS = 100;

export interface SweepOptions extends Partial<EngineChoice>, ReadOptions, ClusterOptions {
  readonly data: DataPaths;
  readonly steps: number;
  /** Runs take the seeds from 0 up to this, less one. */
  readonly seeds?: number;
  /** Each is `path=value` or `path=value,value`. */
  readonly set?: readonly string[];
  readonly size?: Size;
  readonly out?: string;
  readonly saveEvery?: number;
  /** Trains a variant though it cannot learn many of the boxes. */
  readonly force?: boolean;
  /** The signal that it gives a run stops the whole sweep. */
  readonly watch?: Watch;
}

/** Every run opens the data anew, and must get what the folders were named after. */
async function requireSameInputs({ detector, data }: PreparedVariant, openData: OpenData, inputs: Inputs) {
  const changed = await inputs.firstChanged();
  if (changed === undefined && (await openData(detector)).digest === data.digest) return;
  throw new UserError(`${changed ?? "the labels"} changed during the sweep`, "run it again, to train on what is there");
}

/** One run's lack of memory or of weights must not cost the others their night. */
function asFailure(error: unknown): RunState {
  if (!(error instanceof UserError) || error instanceof UsageError) throw error;
  return { status: "failed", error: error.message, hint: error.hint };
}

export async function sweep(specs: readonly string[], options: SweepOptions): Promise<SweepResult> {
  const { seeds = 3, set = [], size, out = "runs/sweep", log = () => {}, watch: given, ...rest } = options;
  const { on, sbatch, cancel, ...settings } = rest;
  checkCluster(options);
  const { data, steps, force } = settings;
  const watch = given ?? ((start) => start({ log }));
  if (!(Number.isInteger(seeds) && seeds >= 1 && seeds <= MOST_SEEDS))
    throw new UsageError(`a sweep takes 1 to ${MOST_SEEDS} seeds`);
  const listed = listVariants(specs, set);
  const inputs = new Inputs();
  const openData = dataOpener(data, { ...readOptionsOf(options), log }, inputs);
  const variants = await prepareVariants(listed, { out, steps, size, force, openData, inputs, log });

  const failures = on && (await trainOnSlurm(variants, seeds, out, settings, { sbatch, cancel, log }));

  let signal: AbortSignal | undefined;
  const watchSignal: Watch = (start) =>
    watch((hooks) => {
      signal = hooks.signal;
      return start(hooks);
    });

  const runs = variants.map((): SweepRun[] => []);
  // Seed by seed, so that a sweep that is cut short still compares every variant.
  for (let seed = 0; seed < seeds; seed++) {
    for (const [index, variant] of variants.entries()) {
      const run = runFolder(variant, seed);
      let state: RunState | undefined = await storedEnding(run);
      if (!state && failures?.has(run)) state = asFailure(failures.get(run));
      if (!state && !on && !signal?.aborted) {
        await requireSameInputs(variant, openData, inputs);
        await saveVariant(variant);
        log(`run ${seed * variants.length + index + 1} of ${seeds * variants.length}: ${variant.name}, seed ${seed}`);
        state = await finishRun(variant, seed, settings, watchSignal).catch(asFailure);
        if (state && "error" in state) log(`${variant.name}, seed ${seed}, ${state.status}: ${state.error}`);
      }
      runs[index]!.push({ seed, run, ...(state ?? { status: "waiting" }) });
    }
  }
  return {
    steps,
    seeds,
    data: [data].flat().join(" and "),
    ...scopeOf(variants[0]!.data),
    synthetic: variants.some(({ data: { train, val } }) => train.synthetic || val.synthetic),
    complete: runs.flat().every(({ status }) => status === "finished" || status === "diverged"),
    variants: variants.map(({ name, spec, set, folder }, index) => ({
      name,
      spec,
      set,
      folder,
      val: summarize(runs[index]!),
      runs: runs[index]!,
    })),
  };
}
