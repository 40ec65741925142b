"""Finds targets in one 8-bit image with OpenCV's DNN module, which has no NMS inside the network.

suavc export runs/scout --raw --size 640x512 -o raw.onnx    # the camera's size
python3 detect.py raw.onnx frame.png
"""

import json
import sys

import cv2
import numpy as np
import onnx  # only for the file's settings, which OpenCV does not show

if len(sys.argv) != 3:
    sys.exit(__doc__)
model_path, image_path = sys.argv[1:]

model = onnx.load(model_path)
settings = {entry.key: entry.value for entry in model.metadata_props}
classes, threshold, nms_iou = (json.loads(settings[key]) for key in ("classes", "threshold", "nms_iou"))
thresholds = json.loads(settings.get("thresholds", "[]")) or [threshold] * len(classes)
batch, channels, height, width = (axis.dim_value for axis in model.graph.input[0].type.tensor_type.shape.dim)
if len(model.graph.output) != 2 or batch != 1:
    sys.exit("export the model with --raw, and without --batch")
if json.loads(settings.get("past", "[]")) or settings.get("depth") == "16":
    sys.exit("this model takes earlier frames or 16-bit ones: use examples/python/suavc_runner.py")

frame = cv2.imread(image_path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
if frame is None or frame.dtype != np.uint8:
    sys.exit(f"{image_path} is not an 8-bit image")
# Resizing would erase a small target.
if frame.shape[:2] != (height, width):
    sys.exit(f"export the model with --size {frame.shape[1]}x{frame.shape[0]}, the size of {image_path}")
frame = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_BGR2RGB)

net = cv2.dnn.readNetFromONNX(model_path)
net.setInput(cv2.dnn.blobFromImage(frame, 1 / 255), "image")
boxes, scores = (output[0] for output in net.forward(["boxes", "scores"]))

# NMSBoxes takes x, y, width and height.
rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()
detections = [
    {"box": boxes[anchor].tolist(), "score": float(scores[anchor, label]), "class": name}
    for label, name in enumerate(classes)
    for anchor in np.ravel(cv2.dnn.NMSBoxes(rectangles, scores[:, label].tolist(), thresholds[label], nms_iou))
]
print(json.dumps(sorted(detections, key=lambda detection: -detection["score"])))
