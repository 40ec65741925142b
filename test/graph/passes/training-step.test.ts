import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { openSession } from "../../../src/engines/session.js";
import * as ir from "../../../src/graph/ir/index.js";
import { trainingPrograms, trainingStep } from "../../../src/graph/passes/training-step.js";
import { initialValues } from "../../../src/models/weights/initial.js";
import { decodeSafetensors } from "../../../src/models/weights/safetensors.js";
import { ENGINES, needEngine } from "../../support/engines.js";
import { expectClose, tensor } from "../../support/numbers.js";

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

  test("muon evens out a wide weight's singular values, and gives the other weights to AdamW", async (context) => {
    needEngine(context, engine);
    const shapes = { wide: [16, 8, 2, 2], tall: [32, 16], thin: [4, 16] };
    // Each gradient has one entry in each of its first 16 rows, and those are its singular values.
    const singular = Array.from({ length: 16 }, (_, row) => row + 1);
    const diagonal = (shape, of) =>
      Array.from({ length: ir.elementCount(shape) }, (_, at) => {
        const columns = ir.elementCount(shape.slice(1));
        const row = Math.floor(at / columns);
        return row < 16 && at % columns === (row + 3) % 16 ? of(singular[row]) : 0;
      });
    const terms = ir.mapValues(shapes, (shape, name) => {
      const weight = ir.variable({ name, shape, role: "weight", initial: { kind: "constant", value: 1 } });
      return ir.total(ir.mul(weight, ir.constant(diagonal(shape, Number), shape)));
    });
    const optimizer = { kind: "muon", momentum: 0.95, beta1: 0.9, beta2: 0.999, rate: 1, weightDecay: 0.5, clip: 0 };
    const step = trainingStep(terms, optimizer);
    const session = await openSession({ step }, { engine, device: "cpu" });
    context.onTestFinished(() => session.close());
    await session.writeState(initialValues(ir.variablesOf(ir.rootsOf(step)), 0));
    await session.run("step", { rate: tensor([0.1], []) });

    const evened = (value) =>
      [1, 2, 3, 4, 5].reduce((s) => 3.4445 * s - 4.775 * s ** 3 + 2.0315 * s ** 5, value / Math.hypot(...singular));
    expect(singular.map(evened).every((value) => value > 0.68 && value < 1.2)).toBe(true);
    const state = await session.readState();
    for (const [name, shape] of Object.entries(shapes)) {
      const moves = diagonal(shape, (value) => (name === "thin" ? 1 : 0.2 * Math.sqrt(32) * evened(value)));
      const expected = moves.map((move) => 0.95 - 0.1 * move);
      expectClose(state[name].data, expected, 1e-5, name);
    }
  });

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
