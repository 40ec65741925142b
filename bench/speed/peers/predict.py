"""An untrained YOLO11n on a video, from file to boxes, as its users run it. It prints a line a frame.

predict.py prepare FOLDER WIDTH HEIGHT
predict.py pt|onnx FOLDER WIDTH HEIGHT VIDEO
"""

import json
import os
import sys
from pathlib import Path

from nano import open_ultralytics, untrained

STRIDE = 32

action, folder, width, height, *video = sys.argv[1:]
folder = Path(folder)
# Its default would shrink the frame to 640 pixels, and a drone with it.
size = [-(-int(side) // STRIDE) * STRIDE for side in (height, width)]
YOLO = open_ultralytics(folder, int(os.environ["OMP_NUM_THREADS"]))

if action == "prepare":
    untrained(YOLO, "yolo11n", (256, 320)).save(folder / "model.pt")
    YOLO(folder / "model.pt").export(format="onnx", imgsz=size, device="cpu")
else:
    model = YOLO(folder / f"model.{action}", task="detect")
    for found in model.predict(video[0], imgsz=size, stream=True, device="cpu", verbose=False):
        print(json.dumps({"detections": found.boxes.data.tolist()}), flush=True)
