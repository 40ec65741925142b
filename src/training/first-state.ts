/** The values that a new run starts from. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { HostTensors } from "../base/host-tensor.js";
import type { DataPaths, ReadOptions } from "../data/dataset.js";
import { joinRecords, type TrainingRecord } from "../data/record.js";
import type { Variable } from "../graph/ir/index.js";
import type { Pretrained } from "../language/plan.js";
import { locateCheckpoint } from "../models/runs/checkpoint.js";
import { loadRecord } from "../models/runs/record.js";
import { initialValues } from "../models/weights/initial.js";
import { loadPretrained } from "../models/weights/pretrained.js";
import { openParent } from "./inherit.js";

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

/** What the runs that lend their weights trained on, whether by `--init` or by the spec's `pretrained`. */
export async function inheritedRecord(
  init: string | undefined,
  sources: readonly Pretrained[],
  data: DataPaths,
  options: ReadOptions,
): Promise<TrainingRecord | undefined> {
  const files = sources.flatMap(({ source }) => (source.kind === "file" ? locateCheckpoint(source.path).folder : []));
  const parents = init === undefined ? files.filter((folder) => existsSync(join(folder, "run.json"))) : [init];
  const records: TrainingRecord[] = [];
  for (const folder of new Set(parents)) {
    const record = await loadRecord(await openParent(folder), data, options);
    if (record) records.push(record);
  }
  if (records.length === 0) return undefined;
  const doubt = records.find((record) => record.doubt)?.doubt;
  return { ...joinRecords(records), caveats: records.flatMap(({ caveats }) => caveats), doubt };
}

/** Whatever `loaded` lacks is drawn from the seed. */
export function firstState(variables: readonly Variable[], loaded: HostTensors, seed: number): HostTensors {
  const missing = variables.filter(({ name }) => !loaded[name]);
  return { ...initialValues(missing, seed), ...loaded };
}
