/** RoIAlign as ONNX's own operator, which runtimes can map to kernels of their own. */
import * as ir from "../../ir/index.js";
import type { Lowerings } from "../lowering.js";
import type { OnnxGraph } from "./graph.js";

/** In cells. RoiAlign gives zeros for a box this far off the map. */
const OFF_THE_MAP = -4;

/** N·R: the image of each box. The batch may be known only when the model runs. */
function imageOfEachBox(graph: OnnxGraph, boxes: string, count: number): string {
  const [zero, one] = [graph.ints([0], []), graph.ints([1], [])];
  const images = graph.emit("Range", [zero, graph.emit("Gather", [graph.emit("Shape", [boxes]), zero]), one]);
  return graph.reshape(graph.emit("Expand", [graph.reshape(images, [-1, 1]), graph.ints([1, count])]), [-1]);
}

export const roiAlignLowering: Lowerings<"roi_align", OnnxGraph, string> = {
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
};
