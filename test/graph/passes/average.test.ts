import { expect, test } from "vitest";
import { openSession } from "../../../src/engines/session.js";
import * as ir from "../../../src/graph/ir/index.js";
import { deployedWeights, onAverages } from "../../../src/graph/passes/average.js";
import { trainingPrograms } from "../../../src/graph/passes/training-step.js";
import { initialValues } from "../../../src/models/weights/initial.js";
import { needEngine } from "../../support/engines.js";
import { expectClose, tensor } from "../../support/numbers.js";

const declare = (name, role) => ({ name, role, shape: [1], initial: { kind: "constant", value: 1 } }) as const;
const [scale, shift, frozen] = [declare("scale", "weight"), declare("shift", "weight"), declare("frozen", "statistic")];
const running = { mean: declare("mean", "statistic"), variance: declare("variance", "statistic"), momentum: 0.5 };
const image = ir.input("image", [1, 1, 1, 2]);
const normalized = ir.batchNorm(image, ir.variable(scale), ir.variable(shift), 1e-5, running);
const loss = ir.total(ir.power(ir.sub(normalized, ir.mul(image, ir.variable(frozen))), 2));
const read = Object.fromEntries([scale, running.mean, frozen].map((each) => [each.name, ir.variable(each)]));

test.for([
  ["onnx", 1],
  ["onnx", 2],
  ["tfjs", 1],
])("on %s, in %i parts, step t enters the deployed weights by 1 / (horizon × t)", async ([engine, parts], context) => {
  needEngine(context, engine);
  const training = trainingPrograms(
    { loss },
    { kind: "sgd", momentum: 0, rate: 1, weightDecay: 0, clip: 0 },
    parts,
    0.5,
  );
  const variables = ir.variablesOf(Object.values(training).flatMap(ir.rootsOf));
  const programs = { ...training, read: onAverages({ outputs: read }, variables) };
  const session = await openSession(programs, { engine, device: "cpu" });
  context.onTestFinished(() => session.close());
  const start = initialValues(variables, 0);
  expect(deployedWeights(start).scale).toBe(start.scale);
  await session.writeState(start);

  const states = [];
  for (let step = 1; step <= 4; step++) {
    const feeds = { image: tensor([step, 3 * step], image.shape), rate: tensor([0.1], []) };
    for (let part = 0; part < parts; part++) await session.run("step", feeds);
    if (training.update) await session.run("update", feeds);
    states.push(await session.readState());
  }
  const [deployed, scored] = [deployedWeights(states[3]), await session.run("read", {})];
  expect(Object.keys(deployed).sort()).toEqual(["frozen", "mean", "scale", "shift", "variance"]);
  for (const name of Object.keys(read)) {
    // The shares 1, 1, 2/3 and 1/2 leave the last three steps with a sixth, a third and a half.
    const [, second, third, fourth] = states.map((state) => state[name].data[0]);
    expectClose(deployed[name].data, [second / 6 + third / 3 + fourth / 2], 1e-5, name);
    expect(scored[name].data).toEqual(deployed[name].data);
  }
});
