/** Writes a run as one checked ONNX file. */
import { readFile } from "node:fs/promises";
import { UsageError } from "../base/errors.js";
import type { Tensor } from "../graph/ir/index.js";
import { parseModel, serializeModel, type EditedModel } from "../graph/precision/edit-model.js";
import { toHalf } from "../graph/precision/half.js";
import { deployRun, encodeModel, type DeployedRun, type RunOptions } from "../models/deploy.js";
import type { ModelFacts, Precision, Provenance } from "../models/model-facts.js";
import { locateCheckpoint } from "../models/runs/checkpoint.js";
import { openRun, specPath } from "../models/runs/run.js";
import { writeAtomically } from "../system/atomic-write.js";
import {
  checkExport,
  checkSelection,
  HALF_TOLERANCE,
  twinOutputs,
  type Agreement,
  type CheckOptions,
} from "./check.js";
import { measureLoss, openInt8Data, quantizeOn, type Int8Data } from "./int8.js";
import type { Int8Options, Int8Report } from "./int8-types.js";
import { requireFit, TARGETS, type Target, type TargetName } from "./targets.js";

export interface ExportOptions extends RunOptions, Pick<CheckOptions, "engine" | "windows">, Int8Options {
  readonly target?: TargetName;
  readonly fp16?: boolean;
  readonly int8?: boolean;
}

export interface ExportResult extends Provenance, Omit<ModelFacts, "batch"> {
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

/** Prefixes of outputs. A change of precision is made once, to a model with both kinds, so that file and twin share it. */
const [SELECTED, TWIN] = ["selected/", "twin/"];

function withBothOutputs(run: DeployedRun, precision: Precision): EditedModel {
  const under = (prefix: string, outputs: Record<string, Tensor>) =>
    Object.entries(outputs).map(([name, tensor]) => [prefix + name, tensor] as const);
  const outputs = [...under(SELECTED, run.deployment.selected), ...under(TWIN, twinOutputs(run.deployment))];
  return parseModel(encodeModel(run, Object.fromEntries(outputs), precision));
}

async function inFloat32(run: DeployedRun, options: Settled): Promise<Checked> {
  const model = encodeModel(run, options.raw ? run.deployment.dense : run.deployment.selected);
  return { model, precision: "fp32", agreement: await checkExport(model, run, options) };
}

async function inFloat16(run: DeployedRun, options: Settled): Promise<Checked> {
  const exact = withBothOutputs(run, "fp16");
  // The tolerance below is too wide to check the optimiser and the lowering.
  await checkExport(serializeModel(exact, TWIN), run, { ...options, raw: true });
  const half = toHalf(exact);
  const twin = serializeModel(half, TWIN);
  const model = options.raw ? twin : serializeModel(half, SELECTED);
  const twins = [twin, serializeModel(toHalf(exact, { simulated: true }), TWIN)];
  const agreement = await checkExport(model, run, { ...options, twins, tolerance: HALF_TOLERANCE });
  return { model, precision: "fp16", agreement };
}

async function inInt8(run: DeployedRun, data: Int8Data, symmetric: boolean, options: Settled): Promise<Checked> {
  const exact = withBothOutputs(run, "int8");
  const before = serializeModel(exact, SELECTED);
  const agreement = await checkExport(before, run, { ...options, raw: false, twins: [serializeModel(exact, TWIN)] });
  const facts = { ...run.facts, batch: Math.max(1, options.batch ?? 1) };
  const quantized = await quantizeOn(exact, data.train, facts, { ...options, symmetric });
  const [after, twin] = [serializeModel(quantized, SELECTED), serializeModel(quantized, TWIN)];
  await checkSelection(after, twin, run);
  const quantization = await measureLoss([before, after], data.val, facts, options);
  return { model: options.raw ? twin : after, precision: "int8", agreement, quantization };
}

function requireSense(output: string, { target, fp16, int8, data, maxLoss, unlabelled }: ExportOptions): void {
  // Which also keeps a slip of the hand from replacing a checkpoint or a spec.
  if (!/\.onnx$/i.test(output)) throw new UsageError(`${output} does not end in .onnx`);
  if (target !== undefined && !Object.hasOwn(TARGETS, target))
    throw new UsageError(`there is no target "${target}"`, `choose from ${Object.keys(TARGETS).join(", ")}`);
  if (fp16 && int8) throw new UsageError("give either --fp16 or --int8, not both");
  if (!int8 && (data ?? maxLoss ?? unlabelled) !== undefined)
    throw new UsageError("--data, --max-loss and --unlabelled serve only --int8");
}

export async function exportModel(runPath: string, output: string, given: ExportOptions = {}): Promise<ExportResult> {
  requireSense(output, given);
  const target: Target | undefined = given.target && TARGETS[given.target];
  const raw = Boolean(given.raw) || Boolean(target?.raw);
  const { folder, detector, settings } = await openRun(locateCheckpoint(runPath).folder);
  if (target) {
    const path = specPath(folder);
    requireFit(target, detector, { path, text: await readFile(path, "utf8") }, { ...given, raw });
  }
  const run = { ...(await deployRun(runPath, { ...given, raw })), nativeRoiAlign: !target?.slowRoiAlign };
  const data = given.int8 && (await openInt8Data(settings, detector.classes, given));
  const single = (given.batch ?? 1) === 1 ? run : await deployRun(runPath, { ...given, batch: 1 });
  const options = { ...given, raw, single };

  const { model, ...checks } = data
    ? await inInt8(run, data, target?.symmetric ?? false, options)
    : await (given.fp16 ? inFloat16 : inFloat32)(run, options);
  await writeAtomically(output, model);
  const { classes, channels, scaling, size, threshold, nmsIou } = run.facts;
  return {
    model: output,
    bytes: model.length,
    ...run.provenance,
    classes,
    channels,
    scaling,
    size,
    threshold,
    nmsIou,
    raw,
    ...checks,
    advice: target?.advice,
  };
}
