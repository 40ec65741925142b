import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openSession } from "../../src/engines/session.js";
import * as ir from "../../src/ir/index.js";
import { trainingStep } from "../../src/passes/training-step.js";
import { initialValues } from "../../src/weights/initial.js";
import { decodeSafetensors } from "../../src/weights/safetensors.js";
import { ENGINES, needEngine } from "../support/engines.js";
import { expectClose, tensor } from "../support/numbers.js";

const { tensors: torch } = decodeSafetensors(readFileSync("test/fixtures/training.safetensors"), "training");
const under = (prefix) =>
  Object.fromEntries(
    Object.entries(torch).flatMap(([key, value]) => (key.startsWith(`${prefix}/`) ? [[key.split("/")[1], value]] : [])),
  );

function tinyLoss() {
  const declare = (name, role) => ({
    name,
    role,
    shape: torch[`start/${name}`].shape,
    initial: { kind: "constant", value: 0 } as const,
  });
  const weight = (name) => ir.variable(declare(name, "weight"));
  const running = {
    mean: declare("bn.running_mean", "statistic"),
    variance: declare("bn.running_var", "statistic"),
    momentum: 0.1,
  };
  const layer = (x) =>
    ir.batchNorm(ir.conv(x, weight("conv.weight")), weight("bn.weight"), weight("bn.bias"), 1e-5, running);
  const image = ir.input("image", torch.image.shape);
  return ir.total(ir.power(ir.sub(layer(ir.tanh(layer(image))), image), 2));
}

describe.each(ENGINES)("on the %s engine", (engine) => {
  test.for([
    { kind: "sgd", momentum: 0.9 },
    { kind: "adamw", beta1: 0.9, beta2: 0.99 },
  ] as const)(
    "three steps of $kind, with decay, clipping and shared layers, end where PyTorch's do",
    async (optimizer, context) => {
      needEngine(context, engine);
      const step = trainingStep({ loss: tinyLoss() }, { ...optimizer, rate: 1, weightDecay: 0.1, clip: 300 });
      const session = await openSession({ step }, { engine, device: "cpu" });
      context.onTestFinished(() => session.close());
      await session.writeState({ ...initialValues(ir.variablesOf(ir.rootsOf(step)), 0), ...under("start") });
      for (const rate of [0.1, 0.05, 0.02]) await session.run("step", { image: torch.image, rate: tensor([rate], []) });

      const state = await session.readState();
      const expected = Object.entries(under(optimizer.kind));
      expect(expected).toHaveLength(5);
      for (const [name, { data }] of expected) expectClose(state[name].data, data, 1e-4, name);
    },
  );
});
