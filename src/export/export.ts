/** Writes a run as one checked ONNX file. */
import { readFile } from "node:fs/promises";
import { UsageError } from "../base/errors.js";
import { readOptionsOf } from "../data/dataset.js";
import type { Program } from "../graph/ir/index.js";
import { optimize } from "../graph/passes/optimize.js";
import { toHalf } from "../graph/precision/half.js";
import { deployRun, encodeModel, encodeProgram, type DeployedRun, type RunOptions } from "../models/deploy.js";
import type { ModelFacts, Precision, Provenance } from "../models/model-facts.js";
import { locateCheckpoint } from "../models/runs/checkpoint.js";
import { loadRecord } from "../models/runs/record.js";
import { openRun, specPath } from "../models/runs/run.js";
import { writeAtomically } from "../system/atomic-write.js";
import { checkExport, checkSelection, HALF_TOLERANCE, twinOutputs } from "./check.js";
import type { Agreement, CheckOptions } from "./check.js";
import { measureLoss, openInt8Data, quantizeOn, type Int8Data, type Int8Options, type Int8Report } from "./int8.js";
import { requireFit, TARGETS, type Target, type TargetName } from "./targets.js";

export interface ExportOptions extends RunOptions, Pick<CheckOptions, "engine" | "windows">, Int8Options {
  readonly target?: TargetName;
  readonly fp16?: boolean;
  readonly int8?: boolean;
}

export interface ExportResult extends Omit<Provenance, "record">, Omit<ModelFacts, "batch"> {
  readonly model: string;
  readonly bytes: number;
  readonly raw: boolean;
  readonly precision: Precision;
  /** For int8, of the model before it was quantised. */
  readonly agreement: Agreement;
  readonly quantization?: Int8Report;
  /** What to mind in the target runtime. */
  readonly advice?: string;
}

type Checked = Pick<ExportResult, "precision" | "agreement" | "quantization"> & { readonly model: Uint8Array };
type Settled = ExportOptions & CheckOptions;

/** Marks the outputs that select. A change of precision is made once, to a program with both kinds, so that file and twin share it. */
const SELECTED = "selected/";

function withBothOutputs({ deployment, weights }: DeployedRun): Program {
  const outputs = twinOutputs(deployment);
  for (const [name, tensor] of Object.entries(deployment.selected)) outputs[SELECTED + name] = tensor;
  return optimize({ outputs, weights }, "deployment");
}

function encodeKind(run: DeployedRun, both: Program, kind: "selecting" | "twin", precision?: Precision): Uint8Array {
  const kept = Object.entries(both.outputs).filter(([name]) => name.startsWith(SELECTED) === (kind === "selecting"));
  const outputs = Object.fromEntries(kept.map(([name, tensor]) => [name.replace(SELECTED, ""), tensor]));
  return encodeProgram(run, { ...both, outputs }, precision);
}

async function inFloat32(run: DeployedRun, options: Settled): Promise<Checked> {
  const model = encodeModel(run, options.raw ? run.deployment.dense : run.deployment.selected);
  return { model, precision: "fp32", agreement: await checkExport(model, run, options) };
}

async function inFloat16(run: DeployedRun, options: Settled): Promise<Checked> {
  const exact = withBothOutputs(run);
  // The tolerance below is too wide to check the optimiser and the lowering.
  await checkExport(encodeKind(run, exact, "twin"), run, { ...options, raw: true });
  const half = toHalf(exact);
  const twin = encodeKind(run, half, "twin", "fp16");
  const model = options.raw ? twin : encodeKind(run, half, "selecting", "fp16");
  const twins = [twin, encodeKind(run, toHalf(exact, { simulated: true }), "twin")];
  const agreement = await checkExport(model, run, { ...options, twins, tolerance: HALF_TOLERANCE });
  return { model, precision: "fp16", agreement };
}

async function inInt8(run: DeployedRun, data: Int8Data, symmetric: boolean, options: Settled): Promise<Checked> {
  const exact = withBothOutputs(run);
  const before = encodeKind(run, exact, "selecting");
  const agreement = await checkExport(before, run, { ...options, raw: false, twins: [encodeKind(run, exact, "twin")] });
  const facts = { ...run.facts, batch: Math.max(1, options.batch ?? 1) };
  const quantized = await quantizeOn(exact, data.train, facts, { ...options, symmetric });
  const [after, twin] = [encodeKind(run, quantized, "selecting", "int8"), encodeKind(run, quantized, "twin", "int8")];
  await checkSelection(after, twin, run);
  const quantization = await measureLoss([before, after], data.val, facts, options);
  return { model: options.raw ? twin : after, precision: "int8", agreement, quantization };
}

function requireSense(output: string, { target, fp16, int8, data, maxLoss, ...rest }: ExportOptions): void {
  // Which also keeps a slip of the hand from replacing a checkpoint or a spec.
  if (!/\.onnx$/i.test(output)) throw new UsageError(`${output} does not end in .onnx`);
  if (target !== undefined && !Object.hasOwn(TARGETS, target))
    throw new UsageError(`there is no target "${target}"`, `choose from ${Object.keys(TARGETS).join(", ")}`);
  if (fp16 && int8) throw new UsageError("give either --fp16 or --int8, not both");
  if (!int8 && [data, maxLoss, ...Object.values(readOptionsOf(rest))].some((flag) => flag !== undefined))
    throw new UsageError("--data, --max-loss and the flags that say how labels are read serve only --int8");
}

export async function exportModel(runPath: string, output: string, given: ExportOptions = {}): Promise<ExportResult> {
  requireSense(output, given);
  const target: Target | undefined = given.target && TARGETS[given.target];
  const raw = Boolean(given.raw) || Boolean(target?.raw);
  const stored = await openRun(locateCheckpoint(runPath).folder);
  const { folder, detector, settings } = stored;
  if (target) {
    const path = specPath(folder);
    requireFit(target, detector, { path, text: await readFile(path, "utf8") }, { ...given, raw });
  }
  const deployed = await deployRun(runPath, { ...given, raw });
  const record = await loadRecord(stored);
  const run = { ...deployed, provenance: { ...deployed.provenance, record }, nativeRoiAlign: !target?.slowRoiAlign };
  const data = given.int8 && (await openInt8Data(settings, detector.classes, record, given));
  const single = (given.batch ?? 1) === 1 ? run : await deployRun(runPath, { ...given, batch: 1 });
  const options = { ...given, raw, single };

  const { model, ...checks } = data
    ? await inInt8(run, data, target?.symmetric ?? false, options)
    : await (given.fp16 ? inFloat16 : inFloat32)(run, options);
  await writeAtomically(output, model);
  const { batch: _, ...facts } = run.facts;
  return {
    model: output,
    bytes: model.length,
    ...deployed.provenance,
    ...facts,
    raw,
    ...checks,
    advice: target?.advice,
  };
}
