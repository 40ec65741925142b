/** Both engines on every shipped spec. */
import { test } from "vitest";
import { groupBy } from "../../src/base/lists.js";
import { printProgram } from "../../src/graph/ir/print.js";
import {
  BASE_SPECS,
  compareEngines,
  expectAgreement,
  FRAME_SIZE,
  reducedSpec,
  SHIPPED_SPECS,
  smoothed,
} from "../support/engine-parity.js";
import { needEngine } from "../support/engines.js";
import { workspace } from "../support/workspace.js";

const { data } = await workspace(FRAME_SIZE);
const [tfjs, onnx] = ["tfjs", "onnx"].map((engine) => ({ engine, device: "cpu" }));

const reduced = (spec) => reducedSpec(spec, "128x128", !spec.startsWith("examples/"));
/** Many differ only in their data or schedule. `parity.test.ts` takes the base specs in this form. */
const alike = groupBy(SHIPPED_SPECS, (spec) => printProgram({ outputs: reduced(spec).losses({ truthCapacity: 1 }) }));
const variants = [...alike.values()].filter((specs) => !specs.some((spec) => BASE_SPECS.includes(spec)));

async function expectAlike(context, detector) {
  needEngine(context, "tfjs");
  expectAgreement((await compareEngines(smoothed(detector), data, 1, tfjs, onnx)).distances, 1e-3);
}

test.for(variants)("both engines give %s the same losses and gradients", ([spec], context) =>
  expectAlike(context, reduced(spec)),
);

test.for(["fusion.suav", "gc-faster-rcnn.suav"])("and %s at its full depth", (spec, context) =>
  expectAlike(context, reducedSpec(spec, "128x128", false)),
);
