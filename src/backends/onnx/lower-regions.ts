/** ONNX's forms of RoIAlign and its gradient. src/ir/ops/regions.ts has the dimensions' letters. */
import * as ir from "../../ir/index.js";
import type { Lowerings, RegionOp } from "../lowering.js";
import type { OnnxGraph } from "./graph.js";

/** In cells. RoiAlign gives zeros for a box this far off the map. */
const OFF_THE_MAP = -4;

/** N·R: the image of each box. The batch may be known only when the model runs. */
function imageOfEachBox(graph: OnnxGraph, boxes: string, count: number): string {
  const [zero, one] = [graph.ints([0], []), graph.ints([1], [])];
  const images = graph.emit("Range", [zero, graph.emit("Gather", [graph.emit("Shape", [boxes]), zero]), one]);
  return graph.reshape(graph.emit("Expand", [graph.reshape(images, [-1, 1]), graph.ints([1, count])]), [-1]);
}

export const regionLowerings: Lowerings<RegionOp, OnnxGraph, string> = {
  // Every map pools every box, with those of other maps moved off it. So all shapes stay static.
  roi_align(graph, [boxes, level, ...maps], { shape, inputs, attrs: { width, height, samples, strides } }) {
    const images = imageOfEachBox(graph, boxes, ir.dim(inputs[0], 1));
    const pooled = maps.map((map, index) => {
      const stride = strides[index] ?? 1;
      const isOwn = graph.emit("Equal", [level, graph.float(index)]);
      const own = graph.emit("Where", [isOwn, boxes, graph.float(OFF_THE_MAP * stride)]);
      return graph.emit("RoiAlign", [map, graph.reshape(own, [-1, 4]), images], {
        coordinate_transformation_mode: "half_pixel",
        mode: "avg",
        output_height: height,
        output_width: width,
        sampling_ratio: samples,
        spatial_scale: { float: 1 / stride },
      });
    });
    return graph.reshape(
      pooled.reduce((sum, part) => graph.emit("Add", [sum, part])),
      shape,
    );
  },
  gather_mix(graph, [x, indices, weights], { shape, inputs }) {
    const columnOf = (values: string) => graph.reshape(values, [...inputs[1].shape, 1]);
    const rows = graph.emit("GatherND", [x, columnOf(graph.cast(indices, "int64"))], { batch_dims: 1 });
    const sums = graph.emit("ReduceSum", [graph.emit("Mul", [rows, columnOf(weights)]), graph.ints([2])]);
    return graph.reshape(sums, shape);
  },
  // One tap at a time: the scatter wants an index for every value, which for all taps takes gigabytes.
  scatter_mix(graph, [values, indices, weights], { shape, inputs }) {
    let sums = graph.zeros(shape);
    for (let tap = 0; tap < ir.dim(inputs[1], 2); tap++) {
      const perValue = graph.emit("Expand", [graph.slice(indices, 2, tap, 1), graph.ints(inputs[0].shape)]);
      sums = graph.scatterAdd(sums, 1, perValue, graph.emit("Mul", [values, graph.slice(weights, 2, tap, 1)]));
    }
    return sums;
  },
};
