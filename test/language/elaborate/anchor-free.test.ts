/** What FCOS and RetinaNet are built from, against plain arithmetic. */
import { expect, test } from "vitest";
import { TruthState } from "../../../src/graph/boxes/match.js";
import { differentiate } from "../../../src/graph/passes/differentiate.js";
import { sum } from "../../../src/graph/passes/training-step.js";
import { ENGINES, needEngine, runOnce } from "../../support/engines.js";
import { expectClose, tensor } from "../../support/numbers.js";
import { build, diagnosticsOf, tiny } from "./support.js";

const mean = (values: number[]) => values.reduce((a, b) => a + b) / values.length;

test("distances, their inverse and centre-ness, which stays finite outside the box", async () => {
  // Cells of 4 px with centres at x = 2, 6 and 10, and y = 2. The first two lie in the box.
  const [first, second] = [Math.sqrt((1 / 6) * (2 / 3)), Math.sqrt((2 / 5) * (2 / 3))];
  const terms: [string, number][] = [
    ["sum(sides * [1, 10, 100, 1000], only: picked.positive)", (1 + 5 + 10 * 4 + 100 * (6 + 2) + 1000 * 6) / 4],
    ["sum(slice(sides, 2))", (6 + 2 - 2) / 4],
    ["sum(slice(sides, 1, count: 2), only: slice(sides > 1, 0))", (2 + 2 + 2 - 2) / 4],
    ["mean(iou(from_distances(sides, picked.candidates), picked.truth), only: picked.positive)", 1],
    ["sum(centerness(sides))", first + second],
    ["mean(binary_cross_entropy(logits[picked], centerness(sides)), only: picked.positive)", Math.LN2],
  ];
  const detector = build(`from "std/fcos" import cells, centerness
  detector Points {
    classes = ["drone"]
    image = input(12x4, channels: 1)
    score = Conv(1, kernel: 1, stride: 4, bias: false)
    points = cells([score(image)])
    logits = per_anchor([score(image)], points)
    output = detect(points, sigmoid(logits))
    train {
      picked = match_inside(points, truth)
      sides = distances(picked.truth, picked.candidates)
      loss { ${terms.map(([text], index) => `term${index} = ${text} + 0 * sum(logits)`).join("\n")} }
      batch = 1
      length = 1 steps
      optimizer = sgd(0.1)
    }
  }`);
  const losses = detector.losses({ truthCapacity: 1 });
  const feeds = {
    image: tensor(Array(48).fill(1), [1, 1, 4, 12]),
    truth_boxes: tensor([1, 0, 8, 5], [1, 1, 4]),
    truth_labels: tensor([0], [1, 1, 1]),
    truth_state: tensor([TruthState.real], [1, 1, 1]),
  };
  const outputs = { ...losses, slope: differentiate(sum(Object.values(losses)))["score.weight"] };
  const found = await runOnce("onnx", outputs, feeds, { "score.weight": tensor([0], [1, 1, 1, 1]) });
  terms.forEach(([text, value], index) => expectClose(found[`term${index}`].data, [value], 1e-5, text));
  expectClose(found.slope.data, [0.5 - mean([first, second])], 1e-5);
});

test.for(ENGINES)("LayerNorm normalises each cell, on %s", async (engine, context) => {
  needEngine(context, engine);
  const [scales, shifts] = [
    [1, 2, -1, 0.5],
    [0, 1, 2, 3],
  ];
  const body = "norm = LayerNorm()";
  const detector = build(tiny({ body, features: "norm(concat([image, 3 * image + 1, -image, image * image]))" }));
  const images = [0, 1].map((image) => Array.from({ length: 6 }, (_, at) => Math.sin(at + 7 * image) + image));
  const expected = images.flatMap((pixels) => {
    const channels = [(x) => x, (x) => 3 * x + 1, (x) => -x, (x) => x * x].map((channel) => pixels.map(channel));
    return channels.flatMap((values, channel) =>
      values.map((x, at) => {
        const cell = channels.map((other) => other[at]);
        const deviation = Math.sqrt(mean(cell.map((value) => (value - mean(cell)) ** 2)) + 1e-5);
        return ((x - mean(cell)) / deviation) * scales[channel] + shifts[channel];
      }),
    );
  });
  const { features } = await runOnce(
    engine,
    { features: detector.probe("features", { batch: 2, size: { width: 3, height: 2 } }) },
    { image: tensor(images.flat(), [2, 1, 2, 3]) },
    { "norm.weight": tensor(scales), "norm.bias": tensor(shifts) },
  );
  expectClose(features.data, expected, 1e-5);
});

test("`flatten` joins lists in order, and `slice` takes a map's channels", () => {
  const body = 'all = flatten([[4, 5], [], [6]])\n require len(all) == 3 and all[2] == 6, "in order"';
  const detector = build(tiny({ body, features: "slice(to_rgb(image), 1, count: 2)" }));
  expect(detector.probe("features").shape).toEqual([1, 2, 16, 32]);
});

test.each([
  ["train.picked = match_inside(anchors, truth, limits: [8])", "0 numbers, one between each two of 1 level"],
  [
    "train.picked = match_inside(anchor_grid([[1x1], [1x1], [1x1]], [image, image, image]), truth, 1, [8, 8])",
    "rising",
  ],
  ["train.picked = match_inside(decode(logits * [1, 1, 1, 1], anchors), truth)", "`anchor_grid` themselves"],
  ["output = detect(from_distances(logits, anchors), sigmoid(logits))", "a box needs 4 sides"],
  ["features = slice(image, 1)", "runs past the end"],
  ["features = flatten([image])[0]", "each item of `x` of `flatten`"],
  ["score = [LayerNorm(), Conv(1, kernel: 1)]", "`LayerNorm` cannot work"],
])("%s is refused", (override, words) => {
  expect(diagnosticsOf(() => build(tiny(), override))[0].message).toContain(words);
});
