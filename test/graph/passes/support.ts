import { expect } from "vitest";
import { Random } from "../../../src/base/random.js";
import { openOnnxSession } from "../../../src/engines/onnx-runtime.js";
import { lowerToOnnx } from "../../../src/graph/backends/onnx/model.js";
import * as ir from "../../../src/graph/ir/index.js";
import { verify } from "../../../src/graph/ir/verify.js";
import { differentiate } from "../../../src/graph/passes/differentiate.js";
import { expectClose } from "../../support/numbers.js";

export const weight = (name: string, shape: number[], role = "weight") =>
  ir.variable({ name, shape, role, initial: { kind: "constant", value: 0 } });

export const nodesOf = (outputs, op: string) => ir.topologicalOrder(Object.values(outputs)).filter((n) => n.op === op);

/** A value for each variable and each real input. Variances are positive, and a symbolic batch is 2. */
export function randomValues(outputs) {
  const roots = Object.values(outputs);
  const leaves = [...ir.variablesOf(roots), ...ir.inputsOf(roots).map(({ attrs }) => attrs)];
  return Object.fromEntries(
    leaves.map(({ name, shape: declared }) => {
      const [random, shape] = [new Random(0, name), declared.map((size) => (size === ir.ANY_BATCH ? 2 : size))];
      const low = name.endsWith("var") ? 0.2 : -0.6;
      return [name, { shape, data: new Float32Array(ir.elementCount(shape)).map(() => random.between(low, 0.6)) }];
    }),
  );
}

/** In this process, and with the runtime's own rewrites off, so that only ours are under test. */
export async function evaluate(outputs, values) {
  verify({ outputs });
  const session = await openOnnxSession(lowerToOnnx({ outputs }), {
    graphOptimizationLevel: "disabled",
    intraOpNumThreads: 1,
  });
  try {
    const state = Object.fromEntries(Object.entries(values).map(([name, value]) => [`state/${name}`, value]));
    return await session.run({ ...values, ...state });
  } finally {
    await session.close();
  }
}

export async function expectSameResults(before, after, values = randomValues(before), newWeights = {}) {
  const [expected, actual] = [await evaluate(before, values), await evaluate(after, { ...values, ...newWeights })];
  expect(Object.keys(after).sort()).toEqual(Object.keys(before).sort());
  for (const name of Object.keys(before)) expectClose(actual[name].data, expected[name].data, 1e-4, name);
}

/** A loss that weighs each value of each result differently, and its gradients. */
export function withGradients(results) {
  const terms = Object.entries(results).map(([name, y]) => ir.total(ir.mul(y, ir.input(`${name}/share`, y.shape))));
  return { ...results, ...differentiate(terms.reduce((sum, term) => ir.add(sum, term))) };
}
