/** Writes what a spec compiles to. */
import { join } from "node:path";
import { writeAtomically } from "../atomic-write.js";
import { lowerToOnnx } from "../backends/onnx/model.js";
import { lowerToSavedModel } from "../backends/tensorflow/saved-model.js";
import { generateModule } from "../backends/typescript/module.js";
import { modelFacts } from "../detect/model-facts.js";
import type { CompiledDetector } from "../elaborate/detector.js";
import { dim, type Program } from "../ir/index.js";
import { printProgram } from "../ir/print.js";
import { verify } from "../ir/verify.js";
import { trainingPrograms } from "../passes/training-step.js";
import { readSource } from "../standalone/sources.js";
import { drawDiagram } from "./diagram.js";
import { formatSummary, summarize, type Summary } from "./summary.js";

/** Only for the graphs that `build` shows: `train` lowers them again, with its data's capacity. */
const SHOWN_TRUTH_CAPACITY = 4;

export async function buildInto(folder: string, detector: CompiledDetector): Promise<Summary> {
  const { name, plan } = detector;
  const deployment = detector.deployment();
  const programs: Record<string, Program> = { detect: { outputs: deployment.selected } };
  if (plan) {
    const losses = detector.losses({ truthCapacity: SHOWN_TRUTH_CAPACITY });
    Object.assign(programs, trainingPrograms(losses, plan.optimizer, plan.accumulate));
  }

  const summary = summarize(detector);
  const keep = dim(deployment.selected.scores, 1);
  const files: Record<string, string | Uint8Array> = {
    "layers.txt": `${formatSummary(summary)}\n`,
    "diagram.svg": drawDiagram(summary, deployment),
    "detector.ts": generateModule({ name, ...modelFacts(detector, deployment), keep }, readSource),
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
