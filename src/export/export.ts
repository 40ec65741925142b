/** Writes a run as one checked ONNX file. */
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { UsageError, UserError } from "../base/errors.js";
import { readOptionsOf } from "../data/dataset.js";
import { deployRun, type RunOptions } from "../models/deploy.js";
import type { ModelFacts, Provenance } from "../models/model-facts.js";
import { locateCheckpoint } from "../models/runs/checkpoint.js";
import { readMetricsLog } from "../models/runs/metrics-log.js";
import { loadRecord } from "../models/runs/record.js";
import { openRun, type Run } from "../models/runs/run.js";
import { sha256 } from "../system/digest.js";
import { claimFile, writeUserFile } from "../system/user-files.js";
import type { CheckOptions } from "./check.js";
import { inFloat16, inFloat32, inInt8, type Checked } from "./precisions.js";
import { requireFit, SIXTEEN_BIT_ADVICE, TARGETS, type Target, type TargetName } from "./targets.js";
import { openGateData, type GateOptions } from "./val-gate.js";

export interface ExportOptions extends RunOptions, Pick<CheckOptions, "engine" | "windows">, GateOptions {
  readonly target?: TargetName;
  readonly fp16?: boolean;
  readonly int8?: boolean;
}

export interface ExportResult extends Omit<Provenance, "record">, Omit<ModelFacts, "batch">, Omit<Checked, "model"> {
  readonly model: string;
  readonly bytes: number;
  readonly raw: boolean;
  /** What to mind in the target runtime. */
  readonly advice?: string;
}

/** The same for a run that was moved or resumed, and different for another: no two take their first step alike. */
async function identityOf({ folder, detector }: Run): Promise<string> {
  const [first] = await readMetricsLog(folder).catch(() => []);
  return sha256(JSON.stringify([detector.name, first ? [first.loss, first.seconds] : resolve(folder)]));
}

function requireSense(output: string, { target, fp16, int8, data, maxLoss, ...rest }: ExportOptions): void {
  // Which also keeps a slip of the hand from replacing a checkpoint or a spec.
  if (!/\.onnx$/i.test(output)) throw new UsageError(`${output} does not end in .onnx`);
  if (target !== undefined && !Object.hasOwn(TARGETS, target))
    throw new UsageError(`there is no target "${target}"`, `choose from ${Object.keys(TARGETS).join(", ")}`);
  if (fp16 && int8) throw new UsageError("give either --fp16 or --int8, not both");
  if (!int8 && !fp16 && [data, maxLoss, ...Object.values(readOptionsOf(rest))].some((flag) => flag !== undefined))
    throw new UsageError("--data, --max-loss and the flags that say how labels are read serve only --fp16 and --int8");
}

export async function exportModel(runPath: string, output: string, given: ExportOptions = {}): Promise<ExportResult> {
  requireSense(output, given);
  const target: Target | undefined = given.target && TARGETS[given.target];
  const raw = Boolean(given.raw) || Boolean(target?.raw);
  const stored = await openRun(locateCheckpoint(runPath).folder);
  const { detector, settings } = stored;
  const identity = await identityOf(stored);
  // Another run's model may be all that is left of it.
  const kind = { name: "a model of this run", mark: async (path: string) => (await readFile(path)).includes(identity) };
  await claimFile(output, kind);
  if (target) requireFit(target, detector, { ...given, raw });
  const deployed = await deployRun(runPath, { ...given, raw });
  const record = await loadRecord(stored);
  const provenance = { ...deployed.provenance, origin: identity, record };
  const run = { ...deployed, provenance, tunedFor: target?.tunedFor };
  const openData = (flag: string) => openGateData(flag, settings, detector.classes, record, given);
  // Float16 needs no data, so a run's own may be gone or have no val split.
  const doWithout = (error: unknown) => {
    if (given.data !== undefined || !(error instanceof UserError)) throw error;
    return void given.log?.(`note: no val split is scored: ${error.message}`);
  };
  const single = (given.batch ?? 1) === 1 ? run : await deployRun(runPath, { ...given, batch: 1, log: undefined });
  const options = { ...given, raw, single };

  const { model, ...checks } = given.int8
    ? await inInt8(run, await openData("--int8"), target?.symmetric ?? false, options)
    : given.fp16
      ? await inFloat16(run, await openData("--fp16").catch(doWithout), options)
      : await inFloat32(run, options);
  await writeUserFile(output, model, kind);
  // The facts say 1 for a dynamic batch too.
  const facts = { ...run.facts, batch: undefined };
  return {
    model: output,
    bytes: model.length,
    ...deployed.provenance,
    ...facts,
    raw,
    ...checks,
    advice: target ? target.advice : SIXTEEN_BIT_ADVICE,
  };
}
