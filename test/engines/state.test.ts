import { expect, test } from "vitest";
import { openSession } from "../../src/engines/session.js";
import * as ir from "../../src/graph/ir/index.js";
import { weight } from "../graph/passes/support.js";
import { ENGINES, needEngine } from "../support/engines.js";
import { tensor } from "../support/numbers.js";

// This crashes the engine if a variable holds on to the array that it was written from.
test("TensorFlow's threads can replace many written variables at once", async (context) => {
  needEngine(context, "tfjs");
  const names = Array.from({ length: 300 }, (_, index) => `weight${index}`);
  const shape = [16];
  const doubled = (name) =>
    ir.mul(ir.variable({ name, shape, role: "weight", initial: { kind: "constant", value: 0 } }), 2);
  const updates = Object.fromEntries(names.map((name) => [name, doubled(name)]));
  const step = { outputs: { first: doubled(names[0]) }, updates };
  const session = await openSession({ step }, { engine: "tfjs", device: "cpu" });
  context.onTestFinished(() => session.close());

  for (let round = 0; round < 300; round++) {
    await session.writeState(Object.fromEntries(names.map((name) => [name, tensor(Array(16).fill(round), shape)])));
    await session.run("step", {});
  }
  const values = Object.values(await session.readState()).flatMap(({ data }) => [...data]);
  expect(new Set(values)).toEqual(new Set([598]));
});

test.for(ENGINES)("calls that overlap a state of several pieces keep their order, on %s", async (engine, context) => {
  needEngine(context, engine);
  const [names, shape] = [["a", "b", "c"], [1 << 20]];
  const updates = Object.fromEntries(names.map((name) => [name, ir.add(weight(name, shape), 1)]));
  const step = { outputs: { last: ir.slice(updates.c, 0, 0, 1) }, updates };
  const session = await openSession({ step }, { engine, device: "cpu" });
  context.onTestFinished(() => session.close());
  const filled = (value) => ir.mapValues(updates, () => ({ shape, data: new Float32Array(shape[0]).fill(value) }));

  const [, first, state, second, , third] = await Promise.all([
    session.writeState(filled(10)),
    session.run("step", {}),
    session.readState(),
    session.run("step", {}),
    session.writeState(filled(20)),
    session.run("step", {}),
  ]);
  expect([first, second, third].map(({ last }) => last.data[0])).toEqual([11, 12, 21]);
  expect(names.map((name) => state[name].data.every((value) => value === 11))).toEqual([true, true, true]);
});
