import { existsSync, readFileSync } from "node:fs";
import { Command, Option } from "commander";
import { UsageError, UserError } from "../../src/base/errors.js";
import { readOptionsOf, type ReadOptions } from "../../src/data/dataset.js";
import { writeAtomically } from "../../src/system/atomic-write.js";
import { packagePath } from "../../src/system/paths.js";
import { shellWord } from "../../src/system/programs.js";
import { dataOption, readingLabels } from "../options.js";
import { log, printResult, type JsonFlag } from "../output.js";

type Flags = JsonFlag & ReadOptions & { from: string; data?: string[] };

const OWN_DATA = '# data = "my-footage" # a COCO folder, relative to this file; or pass --data';

function copyOf(name: string): string {
  const shipped = readFileSync(packagePath("specs", `${name}.suav`), "utf8");
  // A paper's threshold suits the paper's data, and not the user's.
  return shipped.replace(/data = synthetic\(\).*/, OWN_DATA).replace(/min_score: [\d.]+/, "min_score: auto");
}

function dataFlags({ data = ["FOLDER"], ...flags }: Flags): string[] {
  const { map = {}, ...rest } = readOptionsOf(flags);
  return [
    ...data.flatMap((path) => ["--data", path]),
    ...Object.entries(map).flatMap(([name, role]) => ["--map", `${name}=${role}`]),
    ...Object.entries(rest).flatMap(([name, value]) => (value ? [`--${name}`, value] : [])),
  ];
}

export const init = readingLabels(new Command("init"))
  .description("write a starter spec, fitted to your data")
  .argument("[file]", "the spec to write", "detector.suav")
  .addOption(dataOption("a labelled data set, whose classes, frames and boxes shape the spec"))
  .addOption(
    new Option("--from <spec>", "without --data, the shipped spec to copy")
      .choices(["scout", "fusion"])
      .default("scout")
      .conflicts("data"),
  )
  .action(async (file: string, flags: Flags) => {
    const spec = file.endsWith(".suav") ? file : `${file}.suav`;
    if (existsSync(spec)) throw new UserError(`${spec} already exists`, "name another file");
    if (!flags.data && Object.values(readOptionsOf(flags)).some(Boolean))
      throw new UsageError("the flags that say how labels are read go with --data");
    const text = flags.data
      ? await (await import("../../src/training/starter/write.js")).fittedStarter(spec, flags.data, { ...flags, log })
      : copyOf(flags.from);
    await writeAtomically(spec, text);
    const next = [spec, ...dataFlags(flags)].map(shellWord).join(" ");
    printResult(flags, { spec }, `wrote ${spec}\nnext: suavc train ${next} --time 3m`);
  });
