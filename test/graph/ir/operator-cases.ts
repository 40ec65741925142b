/** Our side of each case in test/fixtures/operators.py, by the same name. */
import { generalizedIou, iou } from "../../../src/graph/boxes/geometry.js";
import * as ir from "../../../src/graph/ir/index.js";

const ROWS = ir.constant(Int32Array.of(4, 0, 4, 4, 1, 1, 2, 0), [2, 4]);
const real = (x) => ir.cast(x, "float32");
const survivors = (boxes, scores) => real(ir.nms(boxes, scores, 0.3, 5));
const statistic = (of) => (x, scale, shift) => ir.batchStatistic(ir.batchNorm(x, scale, shift, 1e-5) as never, of);

const REGIONS = [
  [3.3, 2.1, 14.2, 9.7],
  [0, 0, 20, 12],
  [-5.3, -4.1, 6, 5],
  [13, 7, 27.4, 18.9],
  [30, 20, 40, 30],
  [7.1, 5.2, 7.9, 5.6],
  [4, 4, 4, 4],
  [18.5, 0, 20, 1.5],
];

function pooled(maps, { regions = REGIONS, levels = regions.map(() => 0), ...grid } = {}) {
  const batch = ir.dim(maps[0], 0);
  const asRows = (values, columns) => ir.constant(values, [batch, regions.length / batch, columns]);
  const settings = { width: 3, height: 2, samples: 2, strides: [2, 4].slice(0, maps.length), ...grid };
  return ir.roiAlign(maps, asRows(regions.flat(), 4), asRows(levels, 1), settings);
}

const cases = {
  power: (x) => ir.power(x, 1.5),
  stop_gradient: (a, b) => ir.mul(a, ir.stopGradient(b)),
  "maximum of ties": ir.maximum,
  "scalar operand": ir.mul,
  where: (a, b) => ir.where(ir.or(ir.and(ir.less(a, b), ir.not(ir.less(a, -1))), ir.equal(a, b)), a, ir.mul(b, 2)),
  "integer division": (x) => real(ir.div(ir.cast(x, "int32"), 3)),
  "reshape and transpose": (x) => ir.transpose(ir.reshape(ir.transpose(x, [0, 2, 3, 1]), [2, 15, 4]), [2, 0, 1]),
  broadcast: (x) => ir.broadcast(x, [2, 3, 5]),
  "concat and slice": (a, b) => ir.slice(ir.concat([a, b, a], 1), 1, 1, 5),
  pad: (x) => ir.pad(x, 1, 1, 2),
  reduce_sum: (x) => ir.reduceSum(x, [0, 2]),
  reduce_max: (x) => ir.reduceMax(x, [2, 3]),
  "reduce_max of ties": (x) => ir.reduceMax(x, [1]),
  log_softmax: (x) => ir.logSoftmax(x, 2),
  matmul: (x, weight) => ir.matmul(x, ir.transpose(weight, [1, 0])),
  "matmul on rows": (x, weight) => ir.matmul(x, ir.transpose(weight, [1, 0])),
  choice: (x) => ir.choice(x, "chosen"),
  roi_align: (x) => pooled([x], { samples: 3 }),
  "roi_align over two maps": (a, b) => pooled([a, b], { levels: [0, 1, 1, 0, 0, 1, 0, 0] }),
  "roi_align by mixing": (x) => ir.roiAlignByMixing(pooled([x])),
  "roi_align of one box 512 times": (x) => pooled([x], { regions: Array(512).fill(REGIONS[0]), width: 1, height: 1 }),
  gather: (x) => ir.gather(x, ROWS),
  "gather from a shared set": (x) => ir.gather(x, ROWS),
  "gather one row 512 times": (x) => ir.gather(x, ir.constant(new Int32Array(1024).fill(2), [2, 512])),
  scatter_add: (x) => ir.scatterAdd(x, ROWS, 5),
  "top_k of ties": (x) => real(ir.topK(x, 9)),
  nms: survivors,
  "nms of ties": survivors,
  iou,
  giou: generalizedIou,
  bias_add: ir.biasAdd,
  batch_norm: (x, scale, shift) => ir.batchNorm(x, scale, shift, 1e-5),
  "batch mean": statistic("mean"),
  "batch variance": statistic("variance"),
  frozen_norm: (x, scale, shift, mean, variance) => ir.frozenNorm(x, scale, shift, mean, variance, 1e-5),
  "max_pool of ties": (x) => ir.maxPool(x, { kernel: 3, stride: 2 }),
};

export function operatorCase(name: string): (...inputs: ir.Tensor[]) => ir.Tensor {
  if (name in cases) return cases[name];
  const [family, mode] = name.split(" ");
  const numbers = name.match(/\d+/g)?.map(Number) ?? [];
  if (family === "conv")
    return (x, filter, bias) => ir.biasAdd(ir.conv(x, filter, { stride: numbers[1], groups: numbers[2] }), bias);
  if (family === "max_pool") return (x) => ir.maxPool(x, { kernel: numbers[0], stride: numbers[1] });
  if (family === "resize") return (x) => ir.resize(x, numbers[1], numbers[0], mode as ir.ResizeMode);
  return ir[name];
}
