/** Writes a run as one checked ONNX file. */
import { writeAtomically } from "../atomic-write.js";
import type { ModelFacts, Provenance } from "../detect/model-facts.js";
import { UsageError } from "../errors.js";
import { checkExport, type Agreement, type CheckOptions } from "./check.js";
import { deployRun, encodeModel, type RunOptions } from "./deploy.js";

export type ExportOptions = RunOptions & Pick<CheckOptions, "engine" | "windows">;

export interface ExportResult extends Provenance, Omit<ModelFacts, "batch"> {
  readonly model: string;
  readonly bytes: number;
  readonly agreement: Agreement;
}

export async function exportModel(runPath: string, output: string, options: ExportOptions = {}): Promise<ExportResult> {
  // Which also keeps a slip of the hand from replacing a checkpoint or a spec.
  if (!/\.onnx$/i.test(output)) throw new UsageError(`${output} does not end in .onnx`);
  const { raw = false, batch = 1, engine, windows } = options;
  const run = await deployRun(runPath, options);
  const model = encodeModel(run, raw ? run.deployment.dense : run.deployment.selected);
  const single = batch === 1 ? run : await deployRun(runPath, { ...options, batch: 1 });
  const agreement = await checkExport(model, run, { single, raw, engine, windows });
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
    agreement,
  };
}
