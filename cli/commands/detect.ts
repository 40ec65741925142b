import { Command } from "commander";
import type { DetectorOptions } from "../../src/detect/open.js";
import { checkpointOption, nmsIouOption, sizeOption, thresholdOption } from "../options.js";
import { logProvenance, printJson, reportFailure } from "../output.js";

export const detect = new Command("detect")
  .description("find targets in images and videos, and print one JSON line a frame")
  .argument("<model>", "a run's folder, or an exported .onnx file")
  .argument("<inputs...>", "images, videos and folders of them")
  .option("--pictures <folder>", "also draw the detections, on copies in this folder")
  .addOption(thresholdOption())
  .addOption(nmsIouOption())
  .addOption(checkpointOption())
  .addOption(sizeOption("a run's input size, in place of the spec's"))
  .action(async (path: string, inputs: string[], flags: DetectorOptions & { pictures?: string }) => {
    const { detectFiles } = await import("../../src/detect/files.js");
    const { loadDetector } = await import("../../src/detect/open.js");
    const detector = await loadDetector(path, flags);
    logProvenance(path, detector);
    for await (const result of detectFiles(detector, inputs, flags.pictures)) {
      if (result instanceof Error) process.exitCode = reportFailure(result, false);
      else printJson(result);
    }
  });
