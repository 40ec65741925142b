import { existsSync, readFileSync } from "node:fs";
import { Command, Option } from "commander";
import { UserError } from "../../src/base/errors.js";
import { writeAtomically } from "../../src/system/atomic-write.js";
import { packagePath } from "../../src/system/paths.js";
import { shellWord } from "../../src/system/programs.js";
import { printResult, type JsonFlag } from "../output.js";

const OWN_DATA = '# data = "my-footage" # a COCO folder, relative to this file; or pass --data';

export const init = new Command("init")
  .description("write a starter spec to edit")
  .argument("[file]", "the spec to write", "detector.suav")
  .addOption(
    new Option("--from <spec>", "the shipped spec to start from").choices(["scout", "fusion"]).default("scout"),
  )
  .action(async (file: string, flags: JsonFlag & { from: string }) => {
    const spec = file.endsWith(".suav") ? file : `${file}.suav`;
    if (existsSync(spec)) throw new UserError(`${spec} already exists`, "name another file");
    const shipped = readFileSync(packagePath("specs", `${flags.from}.suav`), "utf8");
    // A paper's threshold suits the paper's data, and not the user's.
    const starter = shipped.replace(/data = synthetic\(\).*/, OWN_DATA).replace(/min_score: [\d.]+/, "min_score: auto");
    await writeAtomically(spec, starter);
    printResult(flags, { spec }, `wrote ${spec}\nnext: suavc train ${shellWord(spec)} --data FOLDER --time 3m`);
  });
