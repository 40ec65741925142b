import { test } from "vitest";
import * as ir from "../../../src/graph/ir/index.js";
import { ENGINES, needEngine, runOnce } from "../../support/engines.js";
import { expectClose } from "../../support/numbers.js";

test.for(ENGINES)("the mean of a large flat map is its level, on the %s engine", async (engine, context) => {
  needEngine(context, engine);
  const shape = [1, 8, 270, 480];
  const map = { shape, data: new Float32Array(ir.elementCount(shape)).fill(0.7) };
  const { mean } = await runOnce(engine, { mean: ir.reduceMean(ir.input("map", shape), [2, 3]) }, { map });
  expectClose(mean.data, new Array(8).fill(0.7), 1e-5);
});
