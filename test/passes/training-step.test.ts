import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openSession } from "../../src/engines/session.js";
import * as ir from "../../src/ir/index.js";
import { trainingPrograms, trainingStep } from "../../src/passes/training-step.js";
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

  test("a batch taken in two parts moves the weights as the whole batch does", async (context) => {
    needEngine(context, engine);
    const filter = {
      name: "filter",
      shape: [2, 2, 3, 3],
      role: "weight",
      initial: { kind: "normal", std: 0.3 },
    } as const;
    const optimizer = { kind: "sgd", momentum: 0.9, rate: 1, weightDecay: 0.1, clip: 0.05 } as const;
    const trainedIn = async (parts) => {
      const shape = torch.image.shape.with(0, 2 / parts);
      const loss = ir.total(
        ir.reduceMean(ir.softplus(ir.conv(ir.input("image", shape), ir.variable(filter))), [0, 1, 2, 3]),
      );
      const programs = trainingPrograms({ loss }, optimizer, parts);
      const session = await openSession(programs, { engine, device: "cpu" });
      context.onTestFinished(() => session.close());
      await session.writeState(initialValues(ir.variablesOf(Object.values(programs).flatMap(ir.rootsOf)), 0));
      for (const rate of [1, 0.5, 2].map((value) => tensor([value], []))) {
        const length = ir.elementCount(shape);
        for (let part = 0; part < parts; part++) {
          await session.run("step", {
            image: { shape, data: torch.image.data.slice(part * length, (part + 1) * length) },
            rate,
          });
        }
        if (programs.update) await session.run("update", { rate });
      }
      return (await session.readState()).filter.data;
    };
    expectClose(await trainedIn(2), await trainedIn(1), 1e-6);
  });
});
