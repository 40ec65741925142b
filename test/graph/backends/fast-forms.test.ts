/** Forms that the back ends choose by shape, and that the small cases of test/graph/ir do not reach. */
import { beforeAll, describe, expect, test } from "vitest";
import { Random } from "../../../src/base/random.js";
import { openSession } from "../../../src/engines/session.js";
import * as ir from "../../../src/graph/ir/index.js";
import { makeNode } from "../../../src/graph/ir/operators.js";
import { splitGroups } from "../../../src/graph/passes/split-groups.js";
import { ENGINES, isInstalled, needEngine } from "../../support/engines.js";
import { relativeDistance } from "../../support/numbers.js";
import { evaluate, randomValues, weight, withGradients } from "../passes/support.js";

function convolution(name, shape, outputs, kernel, { stride = 1, groups = 1 } = {}) {
  const filter = weight(`${name}/filter`, [outputs, shape[1] / groups, kernel, kernel]);
  return [name, ir.conv(weight(`${name}/map`, shape), filter, { stride, groups })];
}

const convolutions = Object.fromEntries([
  convolution("depthwise", [2, 6, 7, 8], 6, 3, { groups: 6 }),
  convolution("depthwise of stride 2", [2, 6, 8, 9], 6, 5, { groups: 6, stride: 2 }),
  convolution("depthwise of stride 2 on odd sides", [2, 6, 7, 9], 6, 3, { groups: 6, stride: 2 }),
  convolution("two filters a channel", [2, 3, 5, 5], 6, 3, { groups: 3 }),
  convolution("a Winograd convolution", [2, 160, 15, 24], 176, 3),
]);
const dense = splitGroups({ outputs: withGradients(convolutions) }).outputs;

// Enough cells and bins to be cut into pieces, some of which no bin touches.
const [BINS, TAPS, CELLS, CHANNELS] = [1100, 16, 900, 128];
const random = new Random(0, "taps");
const cells = new Int32Array(2 * BINS * TAPS).map(() =>
  random.below(4) ? random.below(300) : 800 + random.below(100),
);
const shares = new Float32Array(cells.length).map(() => random.next());
const taps = [cells, shares].map((values) => ir.constant(values, [2, BINS, TAPS]));
const mixed = makeNode("gather_mix", [weight("mixing/cells", [2, CELLS, CHANNELS]), ...taps], {});

const [stack, turnedStack] = [weight("stacks/a", [3, 2, 4]), ir.turned(weight("stacks/b", [3, 5, 4]))];
const oneAtATime = [0, 1, 2].map((at) =>
  ir.matmul(ir.slice(stack, 0, at, 1), ir.reshape(ir.slice(turnedStack, 0, at, 1), [4, 5])),
);

const outputs = withGradients({ ...convolutions, mixing: mixed, stacks: ir.matmul(stack, turnedStack) });
const values = randomValues(outputs);

function mixedByHand() {
  const [source, dy] = [values["mixing/cells"].data, values["mixing/share"].data];
  const [result, gradient] = [new Float64Array(dy.length), new Float64Array(source.length)];
  cells.forEach((cell, tap) => {
    const bin = Math.floor(tap / TAPS);
    const [from, to] = [(Math.floor(bin / BINS) * CELLS + cell) * CHANNELS, bin * CHANNELS];
    for (let channel = 0; channel < CHANNELS; channel++) {
      result[to + channel] += shares[tap] * source[from + channel];
      gradient[from + channel] += shares[tap] * dy[to + channel];
    }
  });
  return { mixing: { data: result }, "mixing/cells": { data: gradient } };
}

let expected;
beforeAll(async () => {
  const plain = { ...dense, ...withGradients({ stacks: ir.concat(oneAtATime, 0) }) };
  expected = { ...(await evaluate(plain, values)), ...mixedByHand() };
});

describe.each(ENGINES)("on the %s engine", (engine) => {
  let first, second;
  beforeAll(async () => {
    if (!isInstalled(engine)) return;
    // An update makes it a training step, which is what takes Winograd's form.
    const session = await openSession({ step: { outputs, updates: { "stacks/a": stack } } }, { engine, device: "cpu" });
    await session.writeState(values);
    [first, second] = [await session.run("step", values), await session.run("step", values)];
    await session.close();
  });

  test.for([...Object.keys(convolutions), "mixing", "stacks"])(
    "%s has the plain form's values and gradients, and repeats exactly",
    (name, context) => {
      needEngine(context, engine);
      for (const key of Object.keys(outputs).filter((key) => key.split("/")[0] === name)) {
        expect(relativeDistance(first, { [key]: expected[key] }), key).toBeLessThan(1e-5);
        expect(relativeDistance(first, { [key]: second[key] }), key).toBe(0);
      }
    },
  );
});
