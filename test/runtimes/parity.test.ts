import { expect, test } from "vitest";
import { mapValues } from "../../src/graph/ir/index.js";
import { BASE_SPECS, compareEngines, expectAgreement, FRAME_SIZE, reducedSpec } from "../support/engine-parity.js";
import { needEngine } from "../support/engines.js";
import { expectAllBelow } from "../support/numbers.js";
import { workspace } from "../support/workspace.js";

const { data } = await workspace(FRAME_SIZE);
const [tfjs, onnx] = ["tfjs", "onnx"].map((engine) => ({ engine, device: "cpu" }));

test.for(BASE_SPECS)(
  "both engines give %s the same losses and gradients, five steps running",
  async (spec, context) => {
    needEngine(context, "tfjs");
    const { distances } = await compareEngines(reducedSpec(spec, "128x128", true), data, 5, tfjs, onnx);
    expect(distances).toHaveLength(5);
    expectAgreement(distances);
    // Kinks come and go, but a wrong gradient is wrong at every step in which it is not zero.
    const closest = (_, name) => {
      const apart = distances.map(({ each }) => each[name]).filter(Boolean);
      return apart.length > 0 ? Math.min(...apart) : 0;
    };
    expectAllBelow(mapValues(distances[0].each, closest), 5e-3);
  },
);
