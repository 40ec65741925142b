// Both engines on every shipped spec, for five steps: at full depth, but the ablations one unit a stage.
// Usage: npx vitest run --config bench/vitest.config.ts
import { test } from "vitest";
import {
  compareEngines,
  expectAgreement,
  FRAME_SIZE,
  reducedSpec,
  SHIPPED_SPECS,
} from "../test/support/engine-parity.js";
import { workspace } from "../test/support/workspace.js";

const { data } = await workspace(FRAME_SIZE);
const [tfjs, onnx] = ["tfjs", "onnx"].map((engine) => ({ engine, device: "cpu" }));

test.for(SHIPPED_SPECS)("%s", async (spec) => {
  const { distances } = await compareEngines(
    reducedSpec(spec, "128x128", spec.startsWith("ablations/")),
    data,
    5,
    tfjs,
    onnx,
  );
  const worst = (key) => Math.max(...distances.map((distance) => distance[key])).toPrecision(2);
  console.log(`${spec}: losses within ${worst("loss")}, gradients within ${worst("gradient")}`);
  expectAgreement(distances);
});
