import { Command } from "commander";
import type { ExportOptions, ExportResult } from "../../src/export/export.js";
import { ANY_BATCH } from "../../src/ir/tensor.js";
import { formatSize } from "../../src/plan.js";
import { checkpointOption, engineOption, nmsIouOption, sizeOption, thresholdOption, wholeNumber } from "../options.js";
import { logProvenance, printResult, type JsonFlag } from "../output.js";

export function describeExport({ model, bytes, size, channels, agreement }: ExportResult): string {
  const { reference, boxError, scoreError } = agreement;
  return [
    `wrote ${model}: ${(bytes / 1e6).toFixed(1)} MB, input ${formatSize(size)}x${channels}`,
    `checked against ${reference}: boxes within ${boxError.toPrecision(2)} px, scores within ${scoreError.toPrecision(2)}`,
  ].join("\n");
}

export const exportRun = new Command("export")
  .description("write a run as one ONNX file, and check that file")
  .argument("<run>", "a run's folder")
  .requiredOption("-o, --out <file>", "the .onnx file to write")
  .option("--raw", "give every anchor's box and scores, with no TopK or NMS")
  .option("--batch <size>", "images a call, or `dynamic`; 1 by default", (text) =>
    text === "dynamic" ? ANY_BATCH : wholeNumber(1)(text),
  )
  .addOption(sizeOption())
  .addOption(thresholdOption())
  .addOption(nmsIouOption())
  .addOption(checkpointOption())
  .addOption(engineOption("the engine to check against; tfjs when it is installed, else onnx"))
  .action(async (run: string, flags: ExportOptions & JsonFlag & { out: string }) => {
    const { exportModel } = await import("../../src/export/export.js");
    const result = await exportModel(run, flags.out, flags);
    logProvenance(run, result);
    printResult(flags, result, describeExport(result));
  });
