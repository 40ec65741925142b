import { Command } from "commander";
import { messageOf, UserError } from "../../src/base/errors.js";
import { printResult, reportFailure, type JsonFlag } from "../output.js";

export const fmt = new Command("fmt")
  .description("rewrite specs in the one style, keeping their comments")
  .argument("[paths...]", ".suav files, or folders to search", ["."])
  .option("--check", "change nothing, and fail if a file would change")
  .action(async (paths: string[], flags: JsonFlag & { check?: boolean }) => {
    const { formatFile, specsAt } = await import("../../src/editor/format-files.js");
    const files = [...new Set((await Promise.all(paths.map(specsAt))).flat())];
    if (files.length === 0) throw new UserError(`there is no .suav file in ${paths.join(", ")}`);

    const changed: string[] = [];
    const failed: { file: string; error: string }[] = [];
    for (const file of files) {
      try {
        if (await formatFile(file, flags.check ? "check" : "write")) changed.push(file);
      } catch (error) {
        reportFailure(error, false);
        failed.push({ file, error: messageOf(error) });
      }
    }
    const lines = [
      ...changed.map((file) => `${flags.check ? "would format" : "formatted"} ${file}`),
      ...failed.map(({ file }) => `could not format ${file}`),
      `${files.length - changed.length - failed.length} of ${files.length} already formatted`,
    ];
    printResult(flags, { files: files.length, changed, failed }, lines.join("\n"));
    if (failed.length > 0 || (flags.check && changed.length > 0)) process.exitCode = 1;
  });
