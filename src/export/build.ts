/** Writes what a spec compiles to. */
import { join } from "node:path";
import { lowerToOnnx } from "../graph/backends/onnx/model.js";
import { lowerToSavedModel } from "../graph/backends/tensorflow/saved-model.js";
import { dim, type Program } from "../graph/ir/index.js";
import { printProgram } from "../graph/ir/print.js";
import { verify } from "../graph/ir/verify.js";
import { trainingPrograms } from "../graph/passes/training-step.js";
import type { CompiledDetector } from "../language/elaborate/detector.js";
import { modelFacts } from "../models/model-facts.js";
import { drawDiagram } from "../report/spec/diagram.js";
import { formatSummary, summarize, type Summary } from "../report/spec/summary.js";
import { writeAtomically } from "../system/atomic-write.js";
import { generateModule } from "./module/module.js";

/** Only for the graphs that `build` shows: `train` lowers them again, with its data's capacity. */
const SHOWN_TRUTH_CAPACITY = 4;

export async function buildInto(folder: string, detector: CompiledDetector): Promise<Summary> {
  const { name, plan } = detector;
  const deployment = detector.deployment();
  const programs: Record<string, Program> = { detect: { outputs: deployment.selected } };
  if (plan) {
    const losses = detector.losses({ truthCapacity: SHOWN_TRUTH_CAPACITY });
    Object.assign(programs, trainingPrograms(losses, plan.optimizer, plan.accumulate, plan.average));
  }

  const summary = summarize(detector);
  const keep = dim(deployment.selected.scores, 1);
  const files: Record<string, string | Uint8Array> = {
    "layers.txt": `${formatSummary(summary)}\n`,
    "diagram.svg": drawDiagram(summary, deployment),
    "detector.ts": generateModule({ name, ...modelFacts(detector, deployment), keep }),
  };
  for (const [key, program] of Object.entries(programs)) {
    verify(program);
    files[`graphs/${key}.graph`] = printProgram(program);
    files[`graphs/${key}.onnx`] = lowerToOnnx(program);
  }
  files["graphs/saved_model.pb"] = lowerToSavedModel(programs);
  for (const [file, content] of Object.entries(files)) await writeAtomically(join(folder, file), content);
  return summary;
}
