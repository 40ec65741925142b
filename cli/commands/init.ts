import { existsSync } from "node:fs";
import { Command, Option } from "commander";
import { UserError } from "../../src/base/errors.js";
import { starterSpec } from "../../src/editor/starter.js";
import { writeAtomically } from "../../src/system/atomic-write.js";
import { printResult, shellWord, type JsonFlag } from "../output.js";

export const init = new Command("init")
  .description("write a starter spec to edit")
  .argument("[file]", "the spec to write", "detector.suav")
  .addOption(
    new Option("--from <spec>", "the shipped spec to start from").choices(["scout", "fusion"]).default("scout"),
  )
  .action(async (file: string, flags: JsonFlag & { from: string }) => {
    const spec = file.endsWith(".suav") ? file : `${file}.suav`;
    if (existsSync(spec)) throw new UserError(`${spec} already exists`, "name another file");
    await writeAtomically(spec, await starterSpec(flags.from));
    printResult(flags, { spec }, `wrote ${spec}\nnext: suavc train ${shellWord(spec)} --data FOLDER --time 3m`);
  });
