/** `npm run bench`: suavc against PyTorch and Ultralytics. docs/benchmarks.md gives the method. */
import { writeFileSync } from "node:fs";
import { constants } from "node:os";
import { resolve } from "node:path";
import { Argument, Command, InvalidArgumentError, Option } from "commander";
import { wholeNumber } from "../../dist/cli/options.js";
import { int8, scout, yolo } from "./accuracy.js";
import { Bench, DETECTORS, NANOS, writeJson } from "./bench.js";
import { commands } from "./commands.js";
import { latency } from "./latency.js";
import { prepare } from "./prepare.js";
import { markdown, summarise } from "./table.js";
import { matmul, train, tune } from "./training.js";
import { watch } from "./watch.js";
import { wide } from "./wide.js";

/** In the order in which they need each other. The table is printed whatever is run. */
const SECTIONS = { prepare, tune, matmul, train, scout, yolo, int8, latency, watch, wide, commands, table: () => {} };

const path = (text) => resolve(text);

function duration(text) {
  if (!(Number(text) >= 0)) throw new InvalidArgumentError("It must be a number from 0 up.");
  return Number(text);
}

const program = new Command("npm run bench --")
  .addArgument(new Argument("[sections...]", "what to run; all by default").choices(Object.keys(SECTIONS)))
  .option("--data <folder>", "a one-class data set of 8-bit frames, with train and val splits", path)
  .option("--clip <video>", "of 320x256 or more, for `watch` and `wide`", path)
  .option("--out <folder>", "where results gather, from one call to the next", path, resolve("runs/bench"))
  .addOption(new Option("--only <names...>", "these detectors alone").choices([...Object.keys(DETECTORS), ...NANOS]))
  .option("--repeats <count>", "turns for each side", wholeNumber(1), 3)
  .option("--seconds <length>", "of a turn of training or watching; one of latency is half that", duration, 3)
  .addOption(
    new Option("--clock <kind>", "for `tune`; cpu suits a busy machine").choices(["wall", "cpu"]).default("wall"),
  )
  .option("--scout-minutes <length>", "of training", duration, 3)
  .option("--scout-run <run>", "take this run of scout, instead of training one", path)
  .option("--yolo-minutes <length>", "of training; 0 gives a model to time, and no score", duration, 15)
  .option("--fusion-run <run>", "a trained run of paper 1, for `int8`", path)
  .option("--json", "print JSON instead of Markdown")
  .parse();

// The default action would skip the exit handlers, which end the paused processes.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
  process.on(signal, () => process.exit(128 + constants.signals[signal]));

try {
  const bench = new Bench(program.opts());
  for (const [name, section] of Object.entries(SECTIONS)) {
    if (program.args.length === 0 || program.args.includes(name)) await section(bench);
  }
  const summary = summarise(bench.results);
  writeJson(bench.path("table.json"), summary);
  writeFileSync(bench.path("table.md"), markdown(summary));
  console.log(bench.options.json ? JSON.stringify(summary, null, 2) : markdown(summary));
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exit(1);
}
