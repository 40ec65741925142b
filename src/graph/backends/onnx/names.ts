/** The names by which an engine or a tool finds its way around an ONNX model of ours. */

/** The constant that holds NMS's IoU limit. */
export const NMS_IOU = "nms_iou";

/** Prefixes that keep state apart from a program's own inputs and outputs. */
export const STATE = "state/";
export const UPDATED = "updated/";
