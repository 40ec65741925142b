/** The values that a new run starts from. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { UserError } from "../base/errors.js";
import type { HostTensors } from "../base/host-tensor.js";
import { quoted } from "../data/classes.js";
import type { DataPaths, ReadOptions } from "../data/dataset.js";
import { folded } from "../data/names.js";
import { joinRecords, type TrainingRecord } from "../data/record.js";
import { isOfNetwork, type Variable } from "../graph/ir/index.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import type { Pretrained } from "../language/plan.js";
import { checkpointPath, loadCheckpoint, locateCheckpoint } from "../models/runs/checkpoint.js";
import { loadRecord } from "../models/runs/record.js";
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

/** Weights of the right shapes may still mean something else. */
export async function requireSameMeaning(init: string, detector: CompiledDetector): Promise<void> {
  const { detector: parent } = await openRun(locateCheckpoint(init).folder, { mayBeEdited: true });
  const otherwise = "or take only some layers with pretrained() in the spec; --force starts from it anyway";
  if (!isDeepStrictEqual(parent.classes.map(folded), detector.classes.map(folded))) {
    throw new UserError(
      `${init} learned the classes [${quoted(parent.classes)}], but the spec has [${quoted(detector.classes)}]`,
      `list the same in the same order, which --map lets any data fit, ${otherwise}`,
    );
  }
  if (!isDeepStrictEqual([parent.scaling, parent.past], [detector.scaling, detector.past]))
    throw new UserError(`${init} has another scaling or past than the spec's input`, `give the same, ${otherwise}`);
}

/** What the runs that lend their weights trained on, whether by `--init` or by the spec's `pretrained`. */
export async function inheritedRecord(
  init: string | undefined,
  sources: readonly Pretrained[],
  data: DataPaths,
  options: ReadOptions,
): Promise<TrainingRecord | undefined> {
  const files = sources.flatMap(({ source }) => (source.kind === "file" ? locateCheckpoint(source.path).folder : []));
  const parents =
    init === undefined
      ? files.filter((folder) => existsSync(join(folder, "run.json")))
      : [locateCheckpoint(init).folder];
  const records: TrainingRecord[] = [];
  for (const folder of new Set(parents)) {
    const record = await loadRecord(await openRun(folder, { mayBeEdited: true }), data, options);
    if (record) records.push(record);
  }
  if (records.length === 0) return undefined;
  const doubt = records.find((record) => record.doubt)?.doubt;
  return { ...joinRecords(records), caveats: records.flatMap(({ caveats }) => caveats), doubt };
}

/** Every weight and statistic of another run, but not its optimiser's state. */
export async function runWeights(path: string, variables: readonly Variable[], log: Log) {
  const { folder, name = "last" } = locateCheckpoint(path);
  const { settings } = await openRun(folder, { mayBeEdited: true });
  const wanted = variables.filter(isOfNetwork);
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
