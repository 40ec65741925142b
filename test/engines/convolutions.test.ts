import { expect, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { openSession } from "../../src/engines/session.js";
import * as ir from "../../src/graph/ir/index.js";
import { differentiate } from "../../src/graph/passes/differentiate.js";
import { ENGINES, needEngine } from "../support/engines.js";
import { expectAllBelow, relativeDistances } from "../support/numbers.js";

// An engine picks its kernel by these and by the CPU, and one rare kernel may be wrong where the rest are right.
const GEOMETRIES = [1, 3]
  .flatMap((kernel) =>
    [1, 2, 3].flatMap((stride) => [1, 2, 7, 12, 16].map((channels) => ({ kernel, stride, channels }))),
  )
  .concat(
    [
      { kernel: 2, stride: 2 },
      { kernel: 4, stride: 2 },
      { kernel: 8, stride: 4 },
      { kernel: 3, dilation: 2 },
      { kernel: 3, dilation: 5 },
    ].flatMap((form) =>
      [{ channels: 1 }, { channels: 6, groups: 2 }, { channels: 6, groups: 6 }].map((width) => ({ ...form, ...width })),
    ),
  );

test.for([12, 13])("both engines agree on every form of convolution of %i cells a side", async (side, context) => {
  needEngine(context, "tfjs");
  const [random, state, outputs] = [new Random(0, "values"), {}, {}];
  const drawn = (name, shape) => {
    state[name] = { shape, data: new Float32Array(ir.elementCount(shape)).map(() => random.between(-1, 1)) };
    return ir.variable({ name, shape, role: "weight", initial: { kind: "constant", value: 0 } });
  };
  for (const { kernel, channels, stride = 1, groups = 1, dilation = 1 } of GEOMETRIES) {
    const name = `kernel_${kernel}_stride_${stride}_channels_${channels}_groups_${groups}_dilation_${dilation}`;
    const [map, filter] = [
      drawn(`${name}_map`, [2, channels, side, side]),
      drawn(name, [6, channels / groups, kernel, kernel]),
    ];
    const result = ir.conv(map, filter, { stride, groups, dilation });
    Object.assign(outputs, { [`${name}_result`]: result }, differentiate(ir.total(ir.mul(result, result))));
  }
  const results = await Promise.all(
    ENGINES.map(async (engine) => {
      const session = await openSession({ all: { outputs } }, { engine, device: "cpu" });
      context.onTestFinished(session.close);
      await session.writeState(state);
      return session.run("all", {});
    }),
  );
  expect(Object.keys(outputs)).toHaveLength(3 * GEOMETRIES.length);
  expectAllBelow(relativeDistances(...results), 1e-5);
});
