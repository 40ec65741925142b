/** Proves an engine with one real training step on a tiny network. */
import { UserError } from "../base/errors.js";
import type { EngineChoice } from "../engines/choose.js";
import { openSession } from "../engines/session.js";
import * as ir from "../graph/ir/index.js";
import { trainingStep } from "../graph/passes/training-step.js";
import { initialValues } from "../models/weights/initial.js";
import { stepFeeds } from "./step-feeds.js";

function weight(name: string, shape: ir.Shape): ir.Tensor {
  return ir.variable({ name, shape, role: "weight", initial: { kind: "normal", std: 0.5 } });
}

/** Says what ran the step, or rejects with the cause. */
export async function probeEngine(choice: EngineChoice): Promise<string> {
  const hidden = ir.batchNorm(
    ir.conv(weight("image", [2, 4, 16, 16]), weight("filter", [8, 4, 3, 3])),
    weight("scale", [8]),
    weight("shift", [8]),
    1e-5,
  );
  // With what a GPU is most likely to lack: pooling, groups, and kernels that TensorFlow compiles at their first use.
  const pooled = ir.maxPool(ir.relu(hidden), { kernel: 3, stride: 2 });
  const grouped = ir.conv(pooled, weight("groups", [8, 4, 3, 3]), { groups: 2 });
  const loss = ir.total(ir.reduceMean(ir.abs(ir.minimum(ir.maximum(grouped, -9), 9)), [0, 1, 2, 3]));
  const step = trainingStep({ loss }, { kind: "sgd", rate: 0.1, momentum: 0, weightDecay: 0, clip: 0 });

  const session = await openSession({ step }, choice);
  try {
    await session.writeState(initialValues(ir.variablesOf(ir.rootsOf(step)), 0));
    const measure = async () => Number(ir.named(await session.run("step", stepFeeds(step, 0)(0, 0.1)), "loss").data[0]);
    const [before, after] = [await measure(), await measure()];
    if (!(after < before))
      throw new UserError(`${session.description} took a step, but the loss went from ${before} to ${after}`);
    return session.description;
  } finally {
    await session.close();
  }
}
