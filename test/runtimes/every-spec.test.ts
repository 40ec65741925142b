/** Both engines on every shipped spec. `npm test` has time for only the three that the others extend, cut short. */
import { test } from "vitest";
import { compareEngines, expectAgreement, FRAME_SIZE, reducedSpec, SHIPPED_SPECS } from "../support/engine-parity.js";
import { needEngine } from "../support/engines.js";
import { workspace } from "../support/workspace.js";

const { data } = await workspace(FRAME_SIZE);
const [tfjs, onnx] = ["tfjs", "onnx"].map((engine) => ({ engine, device: "cpu" }));

test.for(SHIPPED_SPECS)("both engines give %s the same losses and gradients", async (spec, context) => {
  needEngine(context, "tfjs");
  const detector = reducedSpec(spec, "128x128", /^(ablations|quick)\//.test(spec));
  expectAgreement((await compareEngines(detector, data, 2, tfjs, onnx)).distances);
});
