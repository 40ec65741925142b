/** The shipped two-stage spec's heads, matching and losses on a tiny pyramid, against test/fixtures/two-stage.py. */
import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { TruthState } from "../../../src/graph/boxes/match.js";
import * as ir from "../../../src/graph/ir/index.js";
import { differentiate } from "../../../src/graph/passes/differentiate.js";
import { decodeSafetensors } from "../../../src/models/weights/safetensors.js";
import { ENGINES, isInstalled, needEngine, runOnce } from "../../support/engines.js";
import { expectClose, tensor } from "../../support/numbers.js";
import { SMALL_TWO_STAGE } from "../../support/small-two-stage.js";
import { build, codesOf } from "./support.js";

/** With the overrides worked in, since each would be checked again in every variation below. */
const SPEC = build(SMALL_TWO_STAGE).resolvedSource();

const { tensors: torch } = decodeSafetensors(readFileSync("test/fixtures/two-stage.safetensors"), "two-stage");
const PADDING = [0, 0, 1, 1];
const feeds = {
  ...torch,
  truth_boxes: tensor([5.2, 40.3, 21.6, 49.1, 6.4, 2.2, 70.1, 58.7, ...Array(4).fill(PADDING).flat()], [2, 3, 4]),
  truth_labels: tensor([0, 1, 0, 0, 0, 0], [2, 3, 1]),
  truth_state: tensor([TruthState.real, TruthState.real, 0, 0, 0, 0], [2, 3, 1]),
};

const detector = build(SPEC);
const losses = detector.losses({ truthCapacity: 3 });
const gradients = Object.fromEntries(
  Object.entries(losses).flatMap(([term, loss]) =>
    Object.entries(differentiate(loss)).map(([name, gradient]) => [`${term}/${name}`, gradient]),
  ),
);
const { selected, dense } = detector.deployment({ batch: 2 });
const outputs = {
  ...losses,
  ...gradients,
  ...selected,
  proposals: detector.probe("rpn.proposals", { batch: 2 }),
  scored: ir.reduceSum(ir.sign(dense.scores), [1, 2]),
};

describe.each(ENGINES)("on the %s engine", (engine) => {
  let ours;
  beforeAll(async () => {
    if (isInstalled(engine)) ours = await runOnce(engine, outputs, feeds, torch);
  });

  test("the proposals are torchvision's, in its order, and then padding", (context) => {
    needEngine(context, engine);
    const expected = torch.proposals.data.slice();
    torch.proposal_counts.data.forEach((count, image) => {
      // Fewer than are sampled, so that the losses below meet the padding.
      expect(count).toBeLessThan(70);
      for (let row = count; row < 80; row++) expected.set(PADDING, 4 * (80 * image + row));
    });
    expectClose(ours.proposals.data, expected, 1e-4);
  });

  test("the four losses and their gradients are torchvision's", (context) => {
    needEngine(context, engine);
    expect(Object.keys(losses)).toEqual(["rpn_cls", "rpn_loc", "roi_cls", "roi_loc"]);
    const theirGradients = Object.keys(torch).filter((key) => key.includes("/"));
    expect(Object.keys(gradients).sort()).toEqual(theirGradients.sort());
    for (const key of [...Object.keys(losses), ...theirGradients]) {
      expect(Math.max(...torch[key].data.map(Math.abs)), key).toBeGreaterThan(1e-3);
      expectClose(ours[key].data, torch[key].data, 1e-5, key);
    }
  });

  test("the detections are torchvision's, and padding gives none", (context) => {
    needEngine(context, engine);
    expectClose(ours.boxes.data, torch.boxes.data, 1e-4);
    expectClose(ours.scores.data, torch.scores.data, 1e-5);
    expect([...ours.labels.data]).toEqual([...torch.labels.data].map((label) => label - 1));
    expect([...ours.scored.data]).toEqual([...torch.proposal_counts.data].map((count) => 2 * count));
  });

  test("boxes outside the frame are never proposed, and the truth alone then trains the second stage", async (context) => {
    needEngine(context, engine);
    const state = { ...torch, "rpn.head.bbox_pred.bias": tensor([99, 0, 0, 0, 99, 0, 0, 0]) };
    const nearest = build(
      SPEC,
      "train.regions=match_nearest(join(rpn.proposals, truth), truth, count: 5)",
      "train.loss.roi_loc=sum(0 * scored.deltas + 1) / 4",
    );
    const rows = nearest.losses({ truthCapacity: 3 }).roi_loc;
    const results = await runOnce(engine, { ...outputs, rows }, feeds, state);
    expect([...results.scored.data, ...results.rows.data]).toEqual([0, 0, 2]);
    expect(Object.values(results).every(({ data }) => data.every(Number.isFinite))).toBe(true);
    expect(results.roi_loc.data[0]).toBeGreaterThan(0);
  });
});

test("only the anchors' matcher is reported", () => {
  expect(detector.matchers().map(({ rule }) => rule.positive)).toEqual([0.7]);
});

test("a second stage on the anchors themselves takes any batch", () => {
  const set = [
    "refined=roi.align(pyramid, rpn.anchors) -> roi.head",
    "output=detect(rpn.anchors, foreground(refined.logits))",
  ];
  expect(build(SPEC, ...set).deployment({ batch: ir.ANY_BATCH }).dense.scores.shape).toEqual([ir.ANY_BATCH, 2880, 2]);
});

test.each([
  ["maps out of order", "refined=roi.align([pyramid[1], pyramid[0]], rpn.proposals) -> roi.head", "out-of-range"],
  ["maps of two widths", "refined=roi.align([image, pyramid[0]], rpn.proposals) -> roi.head", "channel-mismatch"],
  ["four scores a proposal", "rpn.proposals.scores=dense.deltas", "channel-mismatch"],
  ["the anchors' scores on the proposals", "output.scores=sigmoid(rpn.dense.logits)", "box-set-mismatch"],
  ["anchors joined to the truth", "train.regions=match(join(rpn.anchors, truth), truth, 0.5, 0.5)", "out-of-range"],
])("refuses %s", (_, set, code) => {
  expect(codesOf(SPEC, set)).toEqual([code]);
});
