import { describe, expect, test } from "vitest";
import { anchorGrid, decode, encode } from "../../../src/graph/boxes/geometry.js";
import { matchByIou, matchNearest, sample, truthInputs, TruthState } from "../../../src/graph/boxes/match.js";
import * as ir from "../../../src/graph/ir/index.js";
import { ENGINES, isInstalled, needEngine, runOnce } from "../../support/engines.js";
import { expectClose, tensor } from "../../support/numbers.js";

// A row of six 10×10 anchors, centred at x = 5, 15, ... 55.
const anchors = anchorGrid([{ grid: { width: 6, height: 1 }, stride: 10, shapes: [{ width: 10, height: 10 }] }]);
const PADDING = { box: [0, 0, 1, 1], label: 0, state: TruthState.padding };
const real = (left, right, label = 0) => ({ box: [left, 0, right, 10], label, state: TruthState.real });
const images = [
  [real(10, 20, 1), real(33, 43)], // an exact fit; and IoUs of 7/13 and 3/17
  [PADDING, PADDING],
  [{ ...real(0, 20), state: TruthState.ignored }, real(48, 52)], // a tie of 1/6 between two anchors
];
const truth = truthInputs(3, 2);
const feeds = {
  truth_boxes: tensor(
    images.flat().flatMap(({ box }) => box),
    [3, 2, 4],
  ),
  truth_labels: tensor(
    images.flat().map(({ label }) => label),
    [3, 2, 1],
  ),
  truth_state: tensor(
    images.flat().map(({ state }) => state),
    [3, 2, 1],
  ),
  random_draw: tensor(
    images.flatMap(() => [0.1, 0.2, 0.9, 0.8, 0.7, 0.3]),
    [3, 6, 1],
  ),
};

/** The class of each row, or -1 for one that takes no part. */
const roles = ({ valid, classes }) => ir.where(valid, classes, -1);
const withBest = matchByIou(anchors, truth, { positive: 0.7, negative: 0.15, keepBest: true });
const drawn = sample(withBest, 5, 1, "draw");
const outputs = {
  anchors: ir.relu(anchors),
  strict: roles(matchByIou(anchors, truth, { positive: 0.7, negative: 0.15, keepBest: false })),
  withBest: roles(withBest),
  targets: ir.where(withBest.positive, ir.slice(withBest.truth, 2, 0, 1), 0),
  nearest: roles(matchNearest(anchors, truth, 1)),
  drawnRows: drawn.indices,
  drawnRoles: roles(drawn.matches),
  encoded: encode(withBest.truth, anchors),
  roundTrip: ir.sub(decode(encode(withBest.truth, anchors), anchors), withBest.truth),
};

describe.each(ENGINES)("on the %s engine", async (engine) => {
  const results = isInstalled(engine) ? await runOnce(engine, outputs, feeds) : {};
  const perImage = (name) =>
    images.map((_, image) =>
      [...results[name].data].slice(image * results[name].shape[1]).slice(0, results[name].shape[1]),
    );
  const check = (name, assertions) =>
    test(name, (context) => {
      needEngine(context, engine);
      assertions();
    });

  check("anchors are centred on their cells", () => {
    expect([...results.anchors.data.slice(0, 8)]).toEqual([0, 0, 10, 10, 10, 0, 20, 10]);
  });
  check("thresholds split positives, negatives and the ignored; padding and crowds claim nothing", () => {
    expect(perImage("strict")).toEqual([
      [0, 2, 0, -1, -1, 0],
      [0, 0, 0, 0, 0, 0],
      [-1, -1, 0, 0, -1, -1],
    ]);
  });
  check("each real box keeps its best anchors, ties included", () => {
    expect(perImage("withBest")).toEqual([
      [0, 2, 0, 1, -1, 0],
      [0, 0, 0, 0, 0, 0],
      [-1, -1, 0, 0, 1, 1],
    ]);
    expect(perImage("targets")).toEqual([
      [0, 10, 0, 33, 0, 0],
      [0, 0, 0, 0, 0, 0],
      [0, 0, 0, 0, 48, 48],
    ]);
  });
  check("nearest matching needs no overlap threshold", () => {
    expect(perImage("nearest")).toEqual([
      [0, 2, 0, 1, 0, 0],
      [0, 0, 0, 0, 0, 0],
      [-1, -1, 0, 0, 1, 1],
    ]);
  });
  check("sampling caps the positives, follows the keys, and marks what it could not fill", () => {
    expect(perImage("drawnRows")).toEqual([
      [3, 2, 5, 0, 1],
      [2, 3, 4, 5, 1],
      [4, 2, 3, 0, 1],
    ]);
    expect(perImage("drawnRoles")).toEqual([
      [1, 0, 0, 0, -1],
      [0, 0, 0, 0, 0],
      [1, 0, 0, -1, -1],
    ]);
  });
  check("encoding is the paper's equation 14, and decoding undoes it", () => {
    expectClose(results.encoded.data.slice(-4), [-0.5, 0, Math.log(0.4), 0], 1e-6);
    expectClose(results.roundTrip.data, new Array(72).fill(0), 1e-4);
  });
});
