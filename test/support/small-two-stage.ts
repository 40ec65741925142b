/** The network of test/fixtures/two-stage.py. */
export const SMALL_TWO_STAGE = `from "std/boxes" import shapes
from "suavc/gc-faster-rcnn" import GcFasterRcnn
detector Small extends GcFasterRcnn {
  override classes = ["drone", "bird"]
  override image = input(72x64, channels: 1)
  override pixels = to_rgb(image)
  override pretraining = false
  stem = [Conv(4, kernel: 3, stride: 2) for i in range(2)]
  override pyramid = [stem[0](image), stem(image)]
  override rpn.anchors = anchor_grid([shapes(side, ratios) for side in [12, 68]], over: pyramid)
  override rpn.ratios = [2, 0.5]
  override rpn.proposals.per_level = 40
  override rpn.proposals.keep = 80
  override roi.align.size = 3x3
  override roi.head.width = 8
  override output.keep = 10
  override train.picked.count = 32
  override train.picked.max_positive = 8
  override train.regions.count = 72
  override train.regions.max_positive = 6
  override train.batch = 2
  override train.accumulate = 1
}`;
