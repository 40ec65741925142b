import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Random } from "../../../src/base/random.js";
import { openSession } from "../../../src/engines/session.js";
import * as ir from "../../../src/graph/ir/index.js";
import { rules } from "../../../src/graph/ir/operators.js";
import { ENGINES, isInstalled, needEngine } from "../../support/engines.js";
import { expectClose } from "../../support/numbers.js";
import { expectAsPyTorch, gradientKey, names, program, torch } from "./operator-program.js";

const sessions = {};
const results = {};

beforeAll(async () => {
  for (const engine of ENGINES.filter(isInstalled)) {
    sessions[engine] = await openSession({ program }, { engine, device: "cpu" });
    await sessions[engine].writeState(torch);
    results[engine] = await sessions[engine].run("program", torch);
  }
});
afterAll(() => Promise.all(Object.keys(sessions).map((engine) => sessions[engine].close())));

test("the cases reach every operator", () => {
  const reached = new Set(ir.topologicalOrder(ir.rootsOf(program)).map(({ op }) => op));
  // Only exports have these two, which test/export/precision.test.ts runs.
  expect([...reached, "quantize", "dequantize"].sort()).toEqual(Object.keys(rules).sort());
});

describe.each(ENGINES)("on the %s engine", (engine) => {
  test.for(names)("%s has PyTorch's value and gradients", (name, context) => {
    needEngine(context, engine);
    expectAsPyTorch(name, results[engine]);
  });

  test("every gradient agrees with finite differences", async (context) => {
    needEngine(context, engine);
    const STEP = 2e-3;
    const smooth = names.filter((name) => !name.endsWith("ties"));
    const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
    let compared = 0;
    for (let trial = 0; trial < 9; trial++) {
      // Each trial moves one input of every case along a random direction.
      const random = new Random(trial, "direction");
      const moved = smooth
        .map((name) => `${name}/input${trial % 3}`)
        .filter((key) => gradientKey(key) in program.outputs);
      const directions = Object.fromEntries(
        moved.map((key) => [key, torch[key].data.map(() => random.between(-1, 1))]),
      );
      const runAt = async (distance) => {
        const shifted = ir.mapValues(directions, (direction, key) => ({
          shape: torch[key].shape,
          data: torch[key].data.map((value, index) => value + distance * direction[index]),
        }));
        await sessions[engine].writeState({ ...torch, ...shifted });
        return sessions[engine].run("program", torch);
      };
      const [ahead, behind] = [await runAt(STEP), await runAt(-STEP)];
      for (const key of moved) {
        const name = key.split("/")[0];
        const loss = (outputs) => dot(outputs[`${name}/result`].data, torch[`${name}/cotangent`].data);
        const slope = dot(results[engine][gradientKey(key)].data, directions[key]);
        expectClose([(loss(ahead) - loss(behind)) / (2 * STEP)], [slope], 1e-2, key);
        compared++;
      }
    }
    expect(compared).toBeGreaterThan(smooth.length * 3);
  });
});

test("TensorFlow and ONNX Runtime agree on every value and gradient", (context) => {
  needEngine(context, "tfjs");
  for (const key of Object.keys(program.outputs))
    expectClose(results.tfjs[key].data, results.onnx[key].data, 2e-5, key);
});
