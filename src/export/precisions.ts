/** A run's model in each precision, with the checks that it must pass there. */
import { UserError } from "../base/errors.js";
import type { Program } from "../graph/ir/index.js";
import { optimize } from "../graph/passes/optimize.js";
import { toHalf } from "../graph/precision/half.js";
import { planQuantization } from "../graph/precision/quantization-plan.js";
import { toInt8 } from "../graph/precision/quantize.js";
import { encodeModel, encodeProgram, type DeployedRun } from "../models/deploy.js";
import type { Precision } from "../models/model-facts.js";
import { calibrate, calibrationImages } from "./calibrate.js";
import { checkExport, checkSelection, HALF_TOLERANCE, OVERFLOW_TOLERANCE, twinOutputs } from "./check.js";
import type { Agreement, CheckOptions } from "./check.js";
import { measureLoss, UnmeasuredError, type GateData, type GateOptions, type LossReport } from "./val-gate.js";

export interface Checked {
  readonly model: Uint8Array;
  readonly precision: Precision;
  /** For int8, of the model before it was quantised. */
  readonly agreement: Agreement;
  /** What a lower precision lost on val. */
  readonly quantization?: LossReport;
}

type Options = CheckOptions & GateOptions & { readonly batch?: number };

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
  return encodeProgram(run, optimize({ ...both, outputs }, "file"), precision);
}

const factsOf = (run: DeployedRun, { batch = 1 }: Options) => ({ ...run.facts, batch: Math.max(1, batch) });

export async function inFloat32(run: DeployedRun, options: Options): Promise<Checked> {
  const model = encodeModel(run, options.raw ? run.deployment.dense : run.deployment.selected);
  return { model, precision: "fp32", agreement: await checkExport(model, run, options) };
}

/** Where no val split shows what is lost, every box and score must instead stay close to float32's. */
export async function inFloat16(run: DeployedRun, data: GateData | undefined, options: Options): Promise<Checked> {
  const exact = withBothOutputs(run);
  // The tolerances below are too wide to check the optimiser and the lowering.
  await checkExport(encodeKind(run, exact, "twin"), run, { ...options, raw: true });
  const [half, simulated] = [toHalf(exact), toHalf(exact, { simulated: true })];
  const twin = encodeKind(run, half, "twin", "fp16");
  const model = options.raw ? twin : encodeKind(run, half, "selecting", "fp16");

  let quantization: LossReport | undefined;
  try {
    const selecting = (program: Program) => encodeKind(run, program, "selecting");
    const facts = factsOf(run, options);
    quantization =
      data && (await measureLoss([selecting(exact), selecting(simulated)], "fp16", data.val, facts, options));
  } catch (error) {
    if (!(error instanceof UnmeasuredError)) throw error;
    options.log?.(`note: ${error.message}`);
  }
  const twins = [twin, encodeKind(run, simulated, "twin")];
  const tolerance = quantization ? OVERFLOW_TOLERANCE : HALF_TOLERANCE;
  const agreement = await checkExport(model, run, { ...options, twins, tolerance });
  return { model, precision: "fp16", agreement, quantization };
}

export async function inInt8(run: DeployedRun, data: GateData, symmetric: boolean, options: Options): Promise<Checked> {
  const exact = withBothOutputs(run);
  const before = encodeKind(run, exact, "selecting");
  const agreement = await checkExport(before, run, { ...options, raw: false, twins: [encodeKind(run, exact, "twin")] });

  const [plan, images, facts] = [planQuantization(exact), calibrationImages(data.train.images), factsOf(run, options)];
  if (plan.results.size === 0)
    throw new UserError("--int8 keeps the first and last convolutions in float32, and this detector has no others");
  options.log?.(`calibrating on ${images.length} images of ${data.train.source}`);
  const quantized = toInt8(exact, plan, await calibrate(exact, [...plan.maps.keys()], images, facts), symmetric);

  const [after, twin] = [encodeKind(run, quantized, "selecting", "int8"), encodeKind(run, quantized, "twin", "int8")];
  await checkSelection(after, twin, run);
  const quantization = await measureLoss([before, after], "int8", data.val, facts, options);
  return { model: options.raw ? twin : after, precision: "int8", agreement, quantization };
}
