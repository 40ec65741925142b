import fc from "fast-check";
import { beforeAll, test } from "vitest";
import { Random } from "../../src/base/random.js";
import { openSession } from "../../src/engines/session.js";
import * as ir from "../../src/graph/ir/index.js";
import { differentiate } from "../../src/graph/passes/differentiate.js";
import { sum } from "../../src/graph/passes/training-step.js";
import { compileText } from "../../src/language/files.js";
import { initialValues } from "../../src/models/weights/initial.js";
import { stepFeeds } from "../../src/training/step-feeds.js";
import { ENGINES, isInstalled, needEngine } from "../support/engines.js";
import { expectAllBelow, expectClose, relativeDistances, tensor } from "../support/numbers.js";

const pick = fc.constantFrom;
const conv = (stride) =>
  fc
    .tuple(pick(4, 8, 12), pick(1, 3, 5), stride, pick(1, 2, 4), fc.boolean())
    .map(
      ([channels, kernel, stride, groups, bias]) =>
        `Conv(${channels}, kernel: ${kernel}, stride: ${stride}, groups: ${groups}, bias: ${bias})`,
    );
const unit = (stride) =>
  fc
    .tuple(
      conv(stride),
      pick("", ", BatchNorm()", ", BatchNorm(frozen: true)"),
      pick("", ", relu", ", tanh", ", sigmoid"),
    )
    .map((parts) => parts.join(""));
const stage = fc
  .tuple(unit(pick(2, 3)), fc.array(unit(pick(1)), { maxLength: 1 }))
  .map((units) => `[${units.flat().join(", ")}]`);

const specs = fc.record({
  size: fc.tuple(fc.integer({ min: 32, max: 50 }), fc.integer({ min: 32, max: 50 })),
  channels: pick(1, 3),
  classes: pick('["a"]', '["a", "b"]'),
  fine: stage,
  coarse: stage,
  pool: pick("", "-> max_pool(kernel: 3, stride: 2)", "-> max_pool(kernel: 3, stride: 1)"),
  mode: pick("nearest", "bilinear"),
  join: pick("low + up", "low * sigmoid(up)", "concat([low, up])", "low * global_avg(up)", "up - global_max(low)"),
  picked: pick(
    "match_nearest(truth, count: 3)",
    "match(truth, positive: 0.5, negative: 0.3, keep_best: true) -> sample(16, max_positive: 8)",
  ),
  loc: pick("giou_loss(found[picked], picked)", "box_loss(deltas[picked], picked)"),
});

const textOf = ({ size, channels, classes, fine, coarse, pool, mode, join, picked, loc }) => `
  from "std/boxes" import ${loc.split("(")[0]}
  detector Drawn {
    classes = ${classes}
    image = input(${size.join("x")}, channels: ${channels})
    stem = Conv(4, kernel: 3)
    fine = ${fine}
    coarse = ${coarse}
    lateral = [Conv(6, kernel: 1), Conv(6, kernel: 1)]
    heads = [Conv(len(classes), kernel: 3), Conv(4, kernel: 1)]
    first = image -> stem ${pool} -> fine
    low = lateral[0](first)
    up = first -> coarse -> lateral[1] -> upsample(to: low.size, mode: "${mode}")
    joined = ${join}
    anchors = anchor_grid([[9x7]], over: [joined])
    logits = per_anchor([heads[0](joined)], anchors)
    deltas = per_anchor([heads[1](joined)], anchors)
    found = decode(deltas, anchors)
    output = detect(found, scores: sigmoid(logits), min_score: 0.5, nms_iou: 0.5, keep: 10)
    train {
      picked = anchors -> ${picked}
      loss {
        cls = mean(binary_cross_entropy(logits[picked], picked.one_hot))
        loc = ${loc}
      }
      batch = 2
      length = 1 steps
      optimizer = sgd(rate: 0.1)
    }
  }`;

/** Its layers get names of their own, since the programs of one session share variables by name. */
function caseOf(drawn, index) {
  const text = textOf(drawn).replace(/\b(stem|fine|coarse|lateral|heads)\b/g, `$1_${index}`);
  const detector = compileText(text, "drawn.suav");
  const losses = detector.losses({ truthCapacity: 1 });
  const gradients = differentiate(sum(Object.values(losses)));
  const outputs = { ...losses, ...gradients, ...detector.deployment({ batch: 2 }).dense };

  const random = new Random(0, "pixels");
  const shape = [2, drawn.channels, drawn.size[1], drawn.size[0]];
  const feeds = {
    image: { shape, data: new Float32Array(ir.elementCount(shape)).map(() => random.next()) },
    truth_boxes: tensor([3.3, 5.1, 13.7, 11.9, 17.2, 20.4, 25.1, 30.6], [2, 1, 4]),
    truth_labels: tensor([0, detector.classes.length - 1], [2, 1, 1]),
    truth_state: tensor([1, 1], [2, 1, 1]),
    ...stepFeeds({ outputs }, 0)(0, 0),
  };
  return { name: `spec_${index}`, outputs, gradients, feeds };
}

const cases = fc.sample(specs, { seed: 1, numRuns: 10 }).map(caseOf);
const sessions = {};

// Starting an engine takes longer than all the specs together.
beforeAll(async () => {
  const programs = Object.fromEntries(cases.map(({ name, outputs }) => [name, { outputs }]));
  const state = initialValues(ir.variablesOf(cases.flatMap(({ outputs }) => Object.values(outputs))), 0);
  for (const engine of ENGINES.filter(isInstalled)) {
    sessions[engine] = await openSession(programs, { engine, device: "cpu" });
    await sessions[engine].writeState(state);
  }
  return () => Promise.all(Object.values(sessions).map((session) => session.close()));
});

test.for(cases)(
  "random spec %# gives both back ends the same boxes, losses and gradients",
  async ({ name, gradients, feeds }, context) => {
    needEngine(context, "tfjs");
    const [tfjs, onnx] = await Promise.all([sessions.tfjs.run(name, feeds), sessions.onnx.run(name, feeds)]);
    for (const key of ["cls", "loc", "boxes", "scores"]) expectClose(tfjs[key].data, onnx[key].data, 1e-4, key);
    const expected = ir.mapValues(gradients, (_, key) => onnx[key]);
    expectAllBelow(relativeDistances(tfjs, expected, 1e-4), 1e-3);
  },
);
