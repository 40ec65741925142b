/** Each command imports what it needs when it runs, so that `check` and `--help` load no native code. */
import { Command, CommanderError } from "commander";
import { isUrl, refuseAddress } from "../src/system/address.js";
import { manifest } from "../src/system/paths.js";
import { anchors } from "./commands/anchors.js";
import { build } from "./commands/build.js";
import { check } from "./commands/check.js";
import { data } from "./commands/data.js";
import { demo } from "./commands/demo.js";
import { detect } from "./commands/detect.js";
import { doctor } from "./commands/doctor.js";
import { evaluate } from "./commands/eval.js";
import { explain } from "./commands/explain.js";
import { exportRun } from "./commands/export.js";
import { fmt } from "./commands/fmt.js";
import { init } from "./commands/init.js";
import { lsp } from "./commands/lsp.js";
import { report } from "./commands/report.js";
import { setup } from "./commands/setup.js";
import { sweep } from "./commands/sweep.js";
import { synth } from "./commands/synth.js";
import { train } from "./commands/train.js";
import { spaceOutCollections } from "./garbage.js";
import { refuseRepeats } from "./options.js";
import { loseStdout, printJson, redacted, reportFailure } from "./output.js";
import { showWaits } from "./waiting.js";

const program = new Command("suavc").description(manifest.description).version(manifest.version).exitOverride();
// Commander quotes a wrong argument, which may be a stream's address.
program.configureOutput({ outputError: (text, write) => write(redacted(text)) });

for (const command of [
  demo,
  init,
  check,
  build,
  train,
  evaluate,
  report,
  exportRun,
  detect,
  data,
  anchors,
  sweep,
  synth,
  fmt,
  explain,
  lsp,
  setup,
  doctor,
]) {
  program.addCommand(
    refuseRepeats(command)
      .option("--json", "put the result, as JSON, alone on standard output")
      .copyInheritedSettings(program),
  );
}

// Only `detect` takes addresses. Elsewhere one would be cut up as a path, into pieces that no longer look like a secret.
program.hook("preAction", (_, command) => {
  const words = [...command.args, ...Object.values<unknown>(command.opts()).flat().map(String)];
  if (command !== detect) words.filter(isUrl).forEach(refuseAddress);
});

process.stdout.on("error", loseStdout);
// Ctrl-C ends a `tee` before a run has saved, and losing its log must not stop that.
process.stderr.on("error", () => {});

spaceOutCollections();
showWaits();
const json = process.argv.includes("--json");
try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) process.exitCode = reportFailure(error, json);
  else if (error.exitCode !== 0) {
    // Commander has already said what is wrong with the call.
    if (json) printJson({ error: error.message });
    process.exitCode = 2;
  }
}
