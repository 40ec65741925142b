/** The values that built-ins and the library's losses compute, against plain arithmetic. */
import { expect, test } from "vitest";
import { TruthState } from "../../../src/graph/boxes/match.js";
import { runOnce } from "../../support/engines.js";
import { expectClose, tensor } from "../../support/numbers.js";
import { build } from "./support.js";

const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
const sigmoid = (x: number) => 1 / (1 + Math.exp(-x));
const bce = (x: number, t: number) => -t * Math.log(sigmoid(x)) - (1 - t) * Math.log(1 - sigmoid(x));

// Four 1×1 anchors in a row. The head multiplies each pixel by 1, 2, ... for its columns.
const pixels = [0.1, -0.4, 0.7, 0.9];
const columns = (count: number) => Array.from({ length: count }, (_, index) => index + 1);
const weights = (count: number) => tensor(columns(count), [count, 1, 1, 1]);
const state = { "two.weight": weights(2), "three.weight": weights(3), "four.weight": weights(4) };

// Anchor 2 is a bird, anchor 3 is ignored, and anchors 0 and 1 are background.
const scored = [0, 1, 2].flatMap((row) => [1, 2].map((k) => [pixels[row] * k, Number(row === 2 && k === 2)]));
const softmax = (x: number, column: number) => Math.exp(x * (column + 1)) / sum(columns(3).map((k) => Math.exp(x * k)));
const [cx, cy, w, h] = [2.5 + 0.07, 0.5 + 0.14, Math.exp(0.21), Math.exp(0.28)];
const [left, top, right, bottom] = [cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2];
const shared = (Math.min(right, 3) - Math.max(left, 2)) * (Math.min(bottom, 1) - Math.max(top, 0));
const around = (Math.max(right, 3) - Math.min(left, 2)) * (Math.max(bottom, 1) - Math.min(top, 0));
const union = w * h + 1 - shared;

const terms: [string, number][] = [
  ["sum(logits)", 3 * sum(pixels)],
  ["mean(logits[picked])", (3 * 0.4) / 6],
  ["mean(logits[picked], only: picked.positive)", (3 * 0.7) / 2],
  ["mean(logits[picked], only: logits[picked] > 9)", 0],
  ["sum(log(0.8 - logits[picked] / [1, 2]))", 2 * sum([0.7, 1.2, 0.1].map(Math.log))],
  ["sum(logits) * picked.count / picked.positives", 3 * sum(pixels) * 3],
  ["sum(logits[drawn]) / drawn.count", (3 * (0.7 - 0.4)) / 2],
  ["sum(where(logits < 0 or logits >= 1.5, -logits, 0))", 0.4 + 0.8 - 1.8],
  ["sum(binary_cross_entropy(logits[picked], picked.one_hot))", sum(scored.map(([x, t]) => bce(x, t)))],
  ["sum(binary_cross_entropy(1000 * logits, 0)) / 1000", 3 * (0.1 + 0.7 + 0.9)],
  [
    "sum(quality_focal(logits[picked], 0.6 * picked.one_hot))",
    sum(scored.map(([x, t]) => (sigmoid(x) - 0.6 * t) ** 2 * bce(x, 0.6 * t))),
  ],
  [
    "sum(focal(logits[picked], picked.one_hot))",
    sum(scored.map(([x, t]) => (t ? 0.25 * (1 - sigmoid(x)) ** 2 : 0.75 * sigmoid(x) ** 2) * bce(x, t))),
  ],
  [
    "sum(cross_entropy(rivals[picked], picked.class))",
    -sum([softmax(0.1, 0), softmax(-0.4, 0), softmax(0.7, 2)].map(Math.log)),
  ],
  ["sum(foreground(rivals))", sum(pixels.map((x) => 1 - softmax(x, 0)))],
  ["box_loss(deltas[picked], picked)", (0.5 * 0.7 ** 2 + 0.9 + 1.6 + 2.3) / 3],
  ["sum(silu(logits))", sum(pixels.flatMap((x) => [x, 2 * x]).map((x) => x * sigmoid(x)))],
  ["sum(hard_sigmoid(10 * slice(logits, 0)))", 4 / 6 + 0 + 1 + 1],
  ["sum(hard_swish(10 * slice(logits, 0)))", 4 / 6 + 0 + 7 + 9],
  ["sum(picked.truth.centre * [1, 10] + picked.truth.size * logits[picked], only: picked.positive)", 7.5 + 2.1],
  [
    "wasserstein_loss(decode(deltas / 10, anchors)[picked], picked, scale: 2)",
    1 - Math.exp(-Math.hypot(0.07, 0.14, (w - 1) / 2, (h - 1) / 2) / 2),
  ],
  ["giou_loss(decode(deltas / 10, anchors)[picked], picked)", 1 - (shared / union - (around - union) / around)],
];

const spec = `from "std/boxes" import box_loss, giou_loss, shapes, wasserstein_loss
from "std/focal" import focal, quality_focal
detector Row {
  classes = ["drone", "bird"]
  image = input(4x1, channels: 1)
  two = Conv(2, kernel: 1, bias: false)
  three = Conv(3, kernel: 1, bias: false)
  four = Conv(4, kernel: 1, bias: false)
  anchors = anchor_grid([shapes(1, [1])], over: [image])
  logits = per_anchor([two(image)], anchors)
  rivals = per_anchor([three(image)], anchors)
  deltas = per_anchor([four(image)], anchors)
  output = detect(anchors, sigmoid(logits))
  train {
    picked = match(anchors, truth, positive: 0.5, negative: 0.5)
    drawn = sample(picked, 2)
    loss { ${terms.map(([text], index) => `term${index} = ${text}`).join("\n")} }
    batch = 1
    length = 1 steps
    optimizer = sgd(0.1)
  }
}`;

function lossesWith(states: number[]) {
  const feeds = {
    image: tensor(pixels, [1, 1, 1, 4]),
    truth_boxes: tensor([2, 0, 3, 1, 3, 0, 4, 1], [1, 2, 4]),
    truth_labels: tensor([1, 0], [1, 2, 1]),
    truth_state: tensor(states, [1, 2, 1]),
    random_sample_0: tensor([0.2, 0.8, 0.5, 0.9], [1, 4, 1]),
  };
  return runOnce("onnx", build(spec).losses({ truthCapacity: 2 }), feeds, state);
}

test("reductions and losses count only the valid rows", async () => {
  const losses = await lossesWith([TruthState.real, TruthState.ignored]);
  terms.forEach(([text, value], index) => expectClose(losses[`term${index}`].data, [value], 1e-5, text));
});

test("with no target, the box losses are zero and the scores' are finite", async () => {
  const losses = await lossesWith([TruthState.padding, TruthState.padding]);
  const valueOf = (start: string) => losses[`term${terms.findIndex(([text]) => text.startsWith(start))}`].data[0];
  expect([valueOf("box_loss"), valueOf("giou_loss")]).toEqual([0, 0]);
  expectClose([valueOf("sum(binary")], [sum(pixels.map((x) => bce(x, 0) + bce(2 * x, 0)))], 1e-5);
});

test("maps: upsampling keeps cells in place, and vectors and lists go by channel", async () => {
  const maps: [string, number[]][] = [
    // Two cells at stride 4 become eight, of which the last is cropped.
    ['upsample(coarse, to: image.size, mode: "bilinear")', [1, 1, 1.5, 2.5, 3.5, 4.5, 5]],
    ["upsample(coarse, to: image.size)", [1, 1, 1, 1, 5, 5, 5]],
    ["upsample(coarse, to: 3x1)", [1, 1, 5]],
    ["normalize(to_rgb(coarse), mean: [0, 1, 2], std: 2)", [0.5, 2.5, 0, 2, -0.5, 1.5]],
    ["pair * global_max(pair) + [0, 100]", [5, 25, 101, 105]],
    ["linear(global_avg(pair))", [3 * 1 - 3 * 2 + 10, 3 * 3 - 3 * 4 + 20, 3 * 5 - 3 * 7 + 30]],
  ];
  const names = maps.map((_, index) => `map${index}`);
  const detector = build(`detector Maps {
    classes = ["drone"]
    image = input(7x1, channels: 1)
    coarse = max_pool(image, kernel: 1, stride: 4)
    pair = concat([coarse, -coarse])
    linear = Linear(3)
    ${maps.map(([text], index) => `${names[index]} = ${text}`).join("\n")}
    require len([${names.join(", ")}]) > 0, "they are only probed"
    anchors = anchor_grid([[1x1]], over: [image])
    output = detect(anchors, per_anchor([image], anchors))
  }`);
  const results = await runOnce(
    "onnx",
    Object.fromEntries(names.map((name) => [name, detector.probe(name)])),
    { image: tensor([1, 2, 3, 4, 5, 6, 7], [1, 1, 1, 7]) },
    { "linear.weight": tensor([1, 2, 3, 4, 5, 7], [3, 2]), "linear.bias": tensor([10, 20, 30]) },
  );
  maps.forEach(([text, values], index) => expectClose(results[names[index]].data, values, 1e-6, text));
});
