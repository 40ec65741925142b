import { Command, InvalidArgumentError, Option } from "commander";
import type { ExportOptions, ExportResult } from "../../src/export/export.js";
import type { TargetName } from "../../src/export/targets.js";
import { ANY_BATCH } from "../../src/graph/ir/tensor.js";
import { formatSize } from "../../src/vision/size.js";
import {
  checkpointOption,
  dataOption,
  engineOption,
  falseAlarmsOption,
  keepOption,
  nmsIouOption,
  readingLabels,
  sizeOption,
  thresholdOption,
  wholeNumber,
} from "../options.js";
import { log, logProvenance, printResult, type JsonFlag } from "../output.js";
import { ProgressBar } from "../progress.js";

const TARGET_NAMES: TargetName[] = ["tensorrt", "opencv", "openvino", "web", "onnxruntime"];

function points(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) > 100) throw new InvalidArgumentError("Give a number from 0 to 100.");
  return Number(text);
}

export function describeExport({ model, bytes, size, channels, precision, agreement }: ExportResult): string {
  const { reference, boxError, scoreError } = agreement;
  return [
    `wrote ${model}: ${(bytes / 1e6).toFixed(1)} MB, input ${formatSize(size)}x${channels}${precision === "fp32" ? "" : `, layers in ${precision}`}`,
    `checked${precision === "int8" ? " in float32" : ""} against ${reference}: boxes within ${boxError.toPrecision(2)} px, scores within ${scoreError.toPrecision(2)}`,
  ].join("\n");
}

export const exportRun = readingLabels(new Command("export"))
  .description("write a run as one ONNX file, and check that file")
  .argument("<run>", "a run's folder")
  .requiredOption("-o, --out <file>", "the .onnx file to write")
  .option("--raw", "give every anchor's box and scores, with no TopK or NMS")
  .option("--batch <size>", "images a call, or `dynamic`; 1 by default", (text) =>
    text === "dynamic" ? ANY_BATCH : wholeNumber(1)(text),
  )
  .addOption(new Option("--target <runtime>", "write a form that this runtime takes").choices(TARGET_NAMES))
  .option("--fp16", "compute the layers in float16; boxes are still decoded in float32")
  .option("--int8", "compute the inner convolutions in 8 bits")
  .addOption(dataOption("measure --fp16 or --int8 on its val split, and calibrate on train; the run's by default"))
  .option(
    "--max-loss <points>",
    "the most that --fp16 or --int8 may cost, in points of AP50 or per 100 targets; 1 by default",
    points,
  )
  .addOption(sizeOption())
  .addOption(thresholdOption())
  .addOption(falseAlarmsOption())
  .addOption(nmsIouOption())
  .addOption(keepOption())
  .option("--candidates <count>", "how many of the best boxes enter NMS; the spec's by default", wholeNumber(1))
  .addOption(checkpointOption())
  .addOption(engineOption("the engine to check against; tfjs when it is installed, else onnx"))
  .action(async (run: string, flags: ExportOptions & JsonFlag & { out: string }) => {
    const { exportModel } = await import("../../src/export/export.js");
    const { describeLoss } = await import("../../src/export/val-gate.js");
    const bar = new ProgressBar();
    const exporting = exportModel(run, flags.out, { ...flags, log: bar.note, onScored: bar.scoring });
    const result = await exporting.finally(() => bar.clear());
    logProvenance(run, result);
    if (result.advice) log(`note: ${result.advice}`);
    const loss = result.quantization ? [describeLoss(result.quantization)] : [];
    printResult(flags, result, [describeExport(result), ...loss].join("\n"));
  });
