/** The values that a new run starts from. */
import type { HostTensors } from "../base/host-tensor.js";
import type { Variable } from "../graph/ir/index.js";
import type { Pretrained } from "../language/plan.js";
import { checkpointPath, loadCheckpoint, locateCheckpoint } from "../models/runs/checkpoint.js";
import { openRun } from "../models/runs/run.js";
import { initialValues } from "../models/weights/initial.js";
import { loadPretrained } from "../models/weights/pretrained.js";

type Log = (line: string) => void;

export async function pretrainedWeights(sources: readonly Pretrained[], variables: readonly Variable[], log: Log) {
  const loaded: HostTensors = {};
  for (const init of sources) {
    const { tensors, unused } = await loadPretrained(init, variables, log);
    const source = init.source.kind === "hub" ? init.source.repo : init.source.path;
    const leftOver = unused.length > 0 ? `; unused: ${unused.join(", ")}` : "";
    log(`${init.layer}: ${Object.keys(tensors).length} tensors from ${source}${leftOver}`);
    Object.assign(loaded, tensors);
  }
  return loaded;
}

/** Every weight and statistic of another run, but not its optimiser's state. */
export async function runWeights(path: string, variables: readonly Variable[], log: Log) {
  const { folder, name = "last" } = locateCheckpoint(path);
  const { settings } = await openRun(folder);
  const wanted = variables.filter(({ role }) => role !== "optimizer");
  const file = checkpointPath(folder, name);
  const hint = `to take only some layers, put init = [pretrained(LAYER, source: ${JSON.stringify(file)})] in the spec`;
  const { state, step } = await loadCheckpoint(folder, name, wanted, hint);
  log(`starting from ${file}, from step ${step}`);
  return { weights: state, synthetic: settings.synthetic };
}

/** Whatever `loaded` lacks is drawn from the seed. */
export function firstState(variables: readonly Variable[], loaded: HostTensors, seed: number): HostTensors {
  const missing = variables.filter(({ name }) => !loaded[name]);
  return { ...initialValues(missing, seed), ...loaded };
}
