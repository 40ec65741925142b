import { readFileSync } from "node:fs";
import { compile } from "../../src/compile.js";
import { batchMaker, truthCapacity } from "../../src/data/batches.js";
import { openSplit } from "../../src/data/open.js";
import { openSession } from "../../src/engines/session.js";
import * as ir from "../../src/ir/index.js";
import { differentiate } from "../../src/passes/differentiate.js";
import { sum, trainingStep } from "../../src/passes/training-step.js";
import { packagePath } from "../../src/paths.js";
import { SHIPPED_DIGESTS } from "../../src/train/default-data.js";
import { stepFeeds } from "../../src/train/step-feeds.js";
import { initialValues } from "../../src/weights/initial.js";
import { relativeDistance } from "./numbers.js";

export const SHIPPED_SPECS = Object.keys(JSON.parse(readFileSync(SHIPPED_DIGESTS, "utf8")));

/**
 * Trains a shipped spec, reduced, on `leader`. Before each step `follower` takes the leader's state,
 * and both give their losses and gradients on the same batch.
 */
export async function compareEngines(spec: string, data: string, steps: number, leader, follower, window = "128x128") {
  const detector = compile(packagePath("specs", spec), { set: ["train.batch=2", `train.crop=${window}`] });
  const plan = detector.plan!;
  const { images } = await openSplit(data, "train", detector.classes);
  const losses = detector.losses({ truthCapacity: truthCapacity(images) });
  const gradients = differentiate(sum(Object.values(losses)));
  const { updates } = trainingStep(losses, plan.optimizer);
  const step = { outputs: { ...losses, ...gradients }, updates };

  const sessions = [await openSession({ step }, leader), await openSession({ step }, follower)];
  try {
    const batchAt = batchMaker(
      { images, plan, channels: detector.channels, scaling: detector.scaling, seed: 0 },
      1 << 24,
    );
    const feedsAt = stepFeeds(step, 0);
    let state = initialValues(ir.variablesOf(ir.rootsOf(step)), 0);
    const distances = [];
    for (let index = 0; index < steps; index++) {
      const feeds = { ...(await batchAt(index)), ...feedsAt(index, plan.optimizer.rate / 10) };
      const results = [];
      for (const session of sessions) {
        await session.writeState(state);
        results.push(await session.run("step", feeds));
      }
      state = await sessions[0].readState();
      const [expected, actual] = results;
      distances.push({
        loss: Math.max(...Object.keys(losses).map((term) => Math.abs(actual[term].data[0] - expected[term].data[0]))),
        gradient: relativeDistance(
          actual,
          ir.mapValues(gradients, (_, name) => expected[name]),
        ),
      });
    }
    return { distances, descriptions: sessions.map(({ description }) => description) };
  } finally {
    await Promise.all(sessions.map((session) => session.close()));
  }
}
