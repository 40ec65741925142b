import { mkdir } from "node:fs/promises";
import { Random } from "../../src/base/random.js";
import { elementCount, variablesOf } from "../../src/graph/ir/index.js";
import { compile, type CompileOptions } from "../../src/language/files.js";
import { saveCheckpoint } from "../../src/models/runs/checkpoint.js";
import { saveSettings, saveSpec } from "../../src/models/runs/run.js";

/**
 * A run with no training behind it. Its random weights keep each map's size near 1, so every layer
 * bears on the result; after a few real steps all scores would nearly tie, and most faults would hide.
 */
export async function randomRun(folder: string, spec: string, options: CompileOptions, change = (state) => state) {
  const detector = compile(spec, options);
  const random = new Random(0, "random run");
  const entries = variablesOf(Object.values(detector.deployment().dense)).map(({ name, shape }) => {
    const isGain = shape.length === 1 && /\.(weight|running_var)$/.test(name);
    const reach = shape.length > 1 ? Math.sqrt(4 / elementCount(shape.slice(1))) : 0.1;
    const data = new Float32Array(elementCount(shape)).map(() => Number(isGain) + random.between(-reach, reach));
    return [name, { shape, data }];
  });
  await mkdir(folder, { recursive: true });
  await saveSpec(folder, detector);
  await saveCheckpoint(folder, "last", { step: 1, seconds: 0, state: change(Object.fromEntries(entries)) });
  await saveSettings(folder, { seed: 0, length: { steps: 1 }, data: `${folder}/no data`, synthetic: true });
  return folder;
}
