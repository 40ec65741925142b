/** Convolution for the built-ins, with a spec's errors in place of the graph's. */
import * as ir from "../../../graph/ir/index.js";
import type { Site } from "../run.js";
import { describe, type Value } from "../values.js";

/** `cells` is the N×C×H×W form of `x`. */
export function convolve(cells: ir.Tensor, filter: ir.Tensor, geometry: ir.ConvGeometry, x: Value, site: Site) {
  const [kernel, { stride, dilation }] = [ir.dim(filter, 2), geometry];
  if (kernel % 2 === 0 && (stride % 2 === 1 || stride > kernel)) {
    const expected = `even and at most ${kernel}, to centre an even kernel`;
    throw site.error("out-of-range", "`stride`", expected, String(stride));
  }
  if (dilation > 1 && stride > 1) throw site.error("out-of-range", "`stride`", "1 with a `dilation`", String(stride));
  if (kernel % 2 === 0 && cells.shape.slice(2).some((side) => side < stride)) {
    throw site.error("map-too-small", `a stride of ${stride}`, describe(x), "use a larger input or an odd kernel");
  }
  return ir.conv(cells, filter, geometry);
}
