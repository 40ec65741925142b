import { join } from "node:path";
import { Command } from "commander";
import { formatMetrics } from "../../src/scoring/format.js";
import { packagePath } from "../../src/system/paths.js";
import { seconds } from "../options.js";
import { logProvenance, printResult, type JsonFlag } from "../output.js";
import { watched } from "../watched-training.js";
import { describeExport } from "./export.js";

const SPEC = packagePath("specs", "scout.suav");
const PICTURES = 12;

export const demo = new Command("demo")
  .description("train the scout spec on synthetic frames, export it, and draw its detections")
  .option("--time <length>", "how long to train; 2m by default", seconds)
  .option("-o, --out <folder>", "the run's folder; runs/demo by default")
  .action(async (flags: JsonFlag & { time?: number; out?: string }) => {
    const { openSplit } = await import("../../src/data/open.js");
    const { detectFiles } = await import("../../src/watch/files.js");
    const { exportModel, loadDetector, train } = await import("../../src/index.js");
    const { freeFolder } = await import("../../src/models/runs/claim.js");

    const out = flags.out ?? freeFolder(join("runs", "demo"));
    // On the CPU, which every machine has set up.
    const result = await watched({ out, seconds: flags.time ?? 120, device: "cpu" }, (options) => train(SPEC, options));
    if (!result.finished) return printResult(flags, result, `stopped and saved ${out}`);

    const exported = await exportModel(out, join(out, "scout.onnx"));
    const detector = await loadDetector(exported.model);
    logProvenance(exported.model, detector);
    const frames = (await openSplit(String(result.data), "val")).images.slice(0, PICTURES).map(({ path }) => path);
    const pictures = join(out, "pictures");
    for await (const drawn of detectFiles(detector, frames, { pictures })) if (drawn instanceof Error) throw drawn;

    const lines = [
      ...(result.val ? [`on synthetic val frames: ${formatMetrics(result.val)}`] : []),
      describeExport(exported),
      `drew ${frames.length} frames in ${pictures}`,
      "next: suavc detect suavc/thermal VIDEO --track, or suavc init --data FOLDER",
    ];
    printResult(flags, { ...result, model: exported.model, pictures }, lines.join("\n"));
  });
