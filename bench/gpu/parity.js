/** Compares two engines or devices, step by step. The tests use it too. */
import { openSplit } from "../../dist/src/data/open.js";
import { openSession } from "../../dist/src/engines/session.js";
import * as ir from "../../dist/src/graph/ir/index.js";
import { differentiate } from "../../dist/src/graph/passes/differentiate.js";
import { optimize } from "../../dist/src/graph/passes/optimize.js";
import { choicesOf, pinChoices } from "../../dist/src/graph/passes/pin-choices.js";
import { sum, trainingStep } from "../../dist/src/graph/passes/training-step.js";
import { compile } from "../../dist/src/language/files.js";
import { initialValues } from "../../dist/src/models/weights/initial.js";
import { packagePath } from "../../dist/src/system/paths.js";
import { batchMaker, truthCapacity } from "../../dist/src/training/loading/batches.js";
import { stepFeeds } from "../../dist/src/training/step-feeds.js";
import { relativeDistance, relativeDistances } from "./distances.js";

/** Larger than the windows: flat padding would make thousands of units cross a ReLU's kink as one. */
export const FRAME_SIZE = { width: 192, height: 160 };

/** A shipped spec on two small windows. A `shallow` one keeps every kind of layer, and saves most of the time. */
export function reducedSpec(spec, window, shallow) {
  const path = packagePath("specs", spec);
  const layers = compile(path)
    .deployment()
    .layers.map(({ name }) => name);
  const set = ["train.batch=2", "train.accumulate=1", `train.crop=${window}`];
  if (layers.includes("roi.head")) set.push("train.regions.count=16", "train.regions.max_positive=8");
  if (shallow && layers.includes("roi.head")) set.push("roi.head.width=64", "fpn.width=32");
  if (shallow && layers.includes("backbone")) set.push("backbone.layers=[1, 1, 1, 1]");
  return compile(path, { set });
}

/** The detector with softplus for each ReLU, so that rounding cannot put a unit on different sides of a kink. */
export function smoothed(detector) {
  const smooth = (node) => (node.op === "relu" && node.shape.length === 4 ? ir.softplus(node.inputs[0]) : node);
  return { ...detector, losses: (options) => ir.rewrite({ outputs: detector.losses(options) }, smooth).outputs };
}

/**
 * Trains a detector on `leader`. Before each step `follower` takes the leader's state,
 * and both give their losses and gradients on the same batch, and from the leader's proposals.
 */
export async function compareEngines(detector, data, steps, leader, follower) {
  const plan = detector.plan;
  const { images } = await openSplit(data, "train", detector.classes);
  const losses = optimize(
    { outputs: detector.losses({ truthCapacity: truthCapacity(images, detector.plan.augment) }) },
    "losses",
  ).outputs;
  const gradients = differentiate(sum(Object.values(losses)));
  const { updates } = trainingStep(losses, plan.optimizer);
  const step = { outputs: { ...losses, ...gradients }, updates };
  const choices = choicesOf(step);

  const sessions = [
    await openSession({ step: { outputs: { ...step.outputs, ...choices }, updates } }, leader),
    await openSession({ step: pinChoices(step) }, follower),
  ];
  try {
    const batchAt = batchMaker({ ...detector, images, plan, seed: 0 }, 1 << 24);
    const feedsAt = stepFeeds(step, 0);
    let state = initialValues(ir.variablesOf(ir.rootsOf(step)), 0);
    await sessions[0].writeState(state);
    const distances = [];
    for (let index = 0; index < steps; index++) {
      const feeds = { ...(await batchAt(index)), ...feedsAt(index, plan.optimizer.rate / 10) };
      await sessions[1].writeState(state);
      const expected = await sessions[0].run("step", feeds);
      const proposals = ir.mapValues(choices, (_, name) => expected[name]);
      const actual = await sessions[1].run("step", { ...feeds, ...proposals });
      state = await sessions[0].readState();
      const wanted = ir.mapValues(gradients, (_, name) => expected[name]);
      distances.push({
        loss: Math.max(...Object.keys(losses).map((term) => Math.abs(actual[term].data[0] - expected[term].data[0]))),
        gradient: relativeDistance(actual, wanted),
        each: relativeDistances(actual, wanted, 1e-7),
      });
    }
    return { distances, descriptions: sessions.map(({ description }) => description) };
  } finally {
    await Promise.all(sessions.map((session) => session.close()));
  }
}
