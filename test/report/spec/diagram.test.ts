import { parseXml } from "@rgrove/parse-xml";
import { expect, test } from "vitest";
import { compile, compileText } from "../../../src/language/files.js";
import { routeArrows } from "../../../src/report/spec/arrows.js";
import { blocksOf } from "../../../src/report/spec/blocks.js";
import { drawDiagram } from "../../../src/report/spec/diagram.js";
import { summarize } from "../../../src/report/spec/summary.js";
import { packagePath } from "../../../src/system/paths.js";

const shipped = (name) => compile(packagePath(`specs/${name}.suav`));
const draw = (detector) => drawDiagram(summarize(detector), detector.deployment());

/** A line for each block: its title, what it reads, and what it gives. */
function flowOf(detector) {
  const blocks = blocksOf(detector.deployment());
  return blocks.map(({ title, sources, shapes }) =>
    `${title}(${sources
      .map((index) => blocks[index].title)
      .sort()
      .join(", ")}) ${shapes.join(", ")}`.trim(),
  );
}

const withBody = (body) =>
  compileText(
    `detector Test {
      classes = ["drone"]
      image = input(64x64, channels: 1)
      ${body}
      score = Conv(1, kernel: 1)
      locate = Conv(4, kernel: 1)
      anchors = anchor_grid([[1x1]], over: [x])
      output = per_anchor([locate(x)], anchors) -> decode(anchors) -> detect(scores: sigmoid(per_anchor([score(x)], anchors)))
    }`,
    "test.suav",
  );

test("scout's figure has its stages and both of its skip links", () => {
  expect(flowOf(shipped("scout"))).toEqual(
    expect.arrayContaining([
      "image() 320×256×1",
      "stage4(image) 80×64×24",
      "stage16(stage8) 20×16×64",
      "resize to 40×32(merge8)",
      "+(resize to 40×32, stage8)",
      "+(resize to 80×64, stage4)",
      "scores(score) 5,120 rows of 1",
      "decode(locate) 5,120 boxes",
      "detect(decode, scores) 100 boxes",
    ]),
  );
});

test("a two-stage figure opens the backbone, repeats the shared head, and shows the second stage", () => {
  const flow = flowOf(shipped("gc-faster-rcnn"));
  const pyramid = [0, 1, 2, 3].map((level) => `fpn.layer_blocks.${level}`);
  expect(flow).toEqual(
    expect.arrayContaining([
      "backbone.layer1(max pool 3×3 /2) 480×272×256",
      "backbone.layer4(backbone.layer3) 60×34×2048",
      "global average(backbone.layer1)",
      "×(backbone.layer4, gse.from_picture, gse.from_shallow)",
      "rpn.head(fpn.layer_blocks.3) 60×34×12, 60×34×3",
      "propose(rpn.head, rpn.head, rpn.head, rpn.head) 1,000 boxes",
      `RoiAlign(${pyramid.join(", ")}, propose) 1,000 rows of 12,544`,
      "decode(propose, roi.head) 1,000 boxes",
    ]),
  );
});

test("the figure follows the graph: a layer that nothing reads is not drawn", () => {
  const flow = flowOf(compile(packagePath("specs/ablations/scales-2.suav"))).join("\n");
  expect(flow).toContain("lateral.1(backbone.layer3)");
  expect(flow).not.toContain("lateral.2");
});

test("a long list of layers is drawn as one stage for each grid", () => {
  const body = "body = [Conv(8, kernel: 3, stride: s) for s in [2, 1, 2, 1, 1, 2]]\nx = body(image)";
  expect(flowOf(withBody(body)).slice(1, 4)).toEqual([
    "body.0–1(image) 32×32×8",
    "body.2–4(body.0–1) 16×16×8",
    "body.5(body.2–4) 8×8×8",
  ]);
});

test("the figure is well-formed, and the same each time", () => {
  const svg = draw(shipped("fusion"));
  expect(parseXml(svg).root.text).toContain("heads.2.loc");
  expect(svg).not.toMatch(/NaN|undefined/);
  expect(draw(shipped("fusion"))).toBe(svg);
});

test("a detector of hundreds of blocks gets a note in place of the figure", () => {
  const names = Array.from({ length: 310 }, (_, index) => `part${index}`);
  const body = [
    ...names.map((name) => `${name} = Conv(1, kernel: 1)`),
    `x = concat([${names.map((name) => `${name}(image)`)}])`,
  ].join("\n");
  expect(draw(withBody(body))).toContain("too many to draw");
});

test("an arrow turns only below the tallest block of its row", () => {
  const block = (x, y, height) => ({ x, y, width: 40, height });
  const [from, tall, to] = [block(0, 50, 20), block(50, 50, 100), block(100, 160, 20)];
  expect(routeArrows([from, tall, to], [{ from, to, points: [] }])).toEqual(["M0 50V100C0 121 100 121 100 142V150"]);
});
