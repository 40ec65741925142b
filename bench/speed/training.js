/** Training speed and memory: the search for each twin's best settings, and the race against both engines. */
import { join } from "node:path";
import { specArguments } from "./bench.js";
import { prepared } from "./prepare.js";
import { perStep, Trainee } from "./trainee.js";

export const ENGINES = ["tfjs", "onnx"];
/** So long that no run reaches a scoring or a save. */
const ENDLESS = 10_000_000;
/** The fewest whole steps in a turn, however long they take. */
const LEAST_STEPS = 2;
/** A change of settings must save this share of a step, or it may be noise. */
const LEAST_GAIN = 0.02;

function startTwin(bench, name, settings) {
  const metrics = join(bench.emptyFolder(name, "running", "torch"), "metrics.jsonl");
  return new Trainee(bench.python("twin.py", "train", bench.path(name), JSON.stringify(settings), metrics), metrics);
}

function startOurs(bench, name, data, engine) {
  const run = bench.emptyFolder(name, "running", engine);
  const flags = ["--data", data, "--init", bench.path(name, "start"), "--engine", engine, "--device", "cpu"];
  const length = ["--steps", ENDLESS, "--save-every", ENDLESS];
  return new Trainee(
    bench.suavc("train", ...specArguments(name), ...flags, ...length, "-o", run),
    join(run, "metrics.jsonl"),
  );
}

/** Tries one change at a time, and keeps each that helps. */
export async function tune(bench) {
  const { clock, seconds } = bench.options;
  // A thread that spins while it waits would count as work. And CPU time cannot show what a loading process gains.
  if (clock === "cpu") bench.env.OMP_WAIT_POLICY = "PASSIVE";
  const changes = [{}, { channelsLast: false }, { compile: true }, ...(clock === "wall" ? [{ workers: 0 }] : [])];
  for (const name of bench.detectors) {
    prepared(bench, name);
    const trials = [];
    let best = { settings: { channelsLast: true, compile: false, workers: 1 }, secondsPerStep: Infinity };
    for (const change of changes) {
      const settings = { ...best.settings, ...change };
      const twin = startTwin(bench, name, settings);
      await twin.turn(1, seconds / 2);
      const steps = await twin.turn(LEAST_STEPS, seconds);
      await twin.end();
      const trial = { settings, secondsPerStep: perStep(steps, clock === "cpu" ? "cpu" : "seconds") };
      if (trial.secondsPerStep < (1 - LEAST_GAIN) * best.secondsPerStep) best = trial;
      trials.push(trial);
      console.error(`${name}: ${JSON.stringify(trial)}`);
    }
    bench.record(`tune/${name}`, { clock, settings: best.settings, trials });
  }
  delete bench.env.OMP_WAIT_POLICY;
}

export function matmul(bench) {
  bench.record("matmul", JSON.parse(bench.run(bench.python("matmul.py"))));
}

export async function train(bench) {
  const { repeats, seconds } = bench.options;
  for (const name of bench.detectors) {
    const { plan, data } = prepared(bench, name);
    const settings = bench.results[`tune/${name}`]?.settings;
    if (!settings) throw new Error(`run \`tune --only ${name}\` first`);

    const sides = {};
    for (const side of [...ENGINES, "torch"]) {
      const trainee = side === "torch" ? startTwin(bench, name, settings) : startOurs(bench, name, data, side);
      await trainee.turn(1, seconds);
      sides[side] = { trainee, rates: [] };
    }
    for (let round = 0; round < repeats; round++) {
      for (const { trainee, rates } of Object.values(sides)) {
        rates.push(plan.batch / perStep(await trainee.turn(LEAST_STEPS, seconds), "seconds"));
      }
    }
    const result = { batch: plan.batch, window: plan.window, settings };
    for (const [side, { trainee, rates }] of Object.entries(sides)) {
      result[side] = { imagesPerSecond: rates, peakBytes: trainee.peakBytes };
      await trainee.end();
    }
    bench.record(`train/${name}`, result);
    bench.emptyFolder(name, "running");
  }
}
