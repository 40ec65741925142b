"""An Ultralytics nano from random weights. FOLDER holds job.json, and takes model.onnx and the COCO results.

yolo.py FOLDER
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import torch
from nano import open_ultralytics, untrained

folder = Path(sys.argv[1])
job = json.loads((folder / "job.json").read_text())
size = [job["size"]["height"], job["size"]["width"]]
YOLO = open_ultralytics(folder, job["threads"])


def write_split(name, images):
    for kind in ("images", "labels"):
        (folder / "data" / kind / name).mkdir(parents=True)
    for index, image in enumerate(images):
        shutil.copy(image["path"], folder / f"data/images/{name}/{index}{Path(image['path']).suffix}")
        width, height = image["width"], image["height"]
        rows = (
            f"0 {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} {(x2 - x1) / width} {(y2 - y1) / height}\n"
            for x1, y1, x2, y2 in (entry["box"] for entry in image["boxes"])
        )
        (folder / f"data/labels/{name}/{index}.txt").write_text("".join(rows))


def train():
    """Gives the last weights, and an account of the run."""
    write_split("train", job["train"])
    # It insists on a val split. A few training frames keep that quick, and the real one unseen.
    write_split("val", job["train"][-4:])
    data = folder / "data.yaml"
    data.write_text(json.dumps({"path": str(folder / "data"), "train": "images/train", "val": "images/val", "nc": 1}))

    marks = []

    def mark(_):
        assert torch.get_num_threads() == job["threads"], f"it trains on {torch.get_num_threads()} threads"
        marks.append((time.perf_counter(), time.process_time()))

    model = YOLO(f"{job['name']}.yaml")
    for event in ("on_train_start", "on_train_batch_start", "on_train_epoch_end"):
        model.add_callback(event, mark)
    model.train(
        data=data,
        time=job["seconds"] / 3600,
        imgsz=max(size),
        device="cpu",
        pretrained=False,
        cache="ram",
        deterministic=False,
        val=False,
        plots=False,
        project=folder,
        name="run",
    )
    seconds, cpu_seconds = (last - first for first, last in zip(marks[0], marks[-1], strict=True))
    return YOLO(model.trainer.last), {
        "seconds": seconds,
        "cores": cpu_seconds / seconds,
        "epochs": model.trainer.epoch + 1,
    }


def coco_results(model, nms_iou):
    for image in job["val"]:
        [found] = model.predict(image["path"], imgsz=size, conf=0.001, iou=nms_iou, max_det=100, verbose=False)
        for x1, y1, x2, y2, score, _ in found.boxes.data.tolist():
            box = [x1, y1, x2 - x1, y2 - y1]
            yield {"image_id": image["id"], "category_id": job["categoryId"], "bbox": box, "score": score}


if job["seconds"] > 0:
    model, account = train()
    (folder / "run.json").write_text(json.dumps(account))
    for nms_iou in job["nmsIous"]:
        (folder / f"results-{nms_iou}.json").write_text(json.dumps(list(coco_results(model, nms_iou))))
else:
    model = untrained(YOLO, job["name"], size)

# Either way the file gives final boxes: YOLO26 has a head that needs no NMS, and YOLO11 takes NMS into its graph.
os.chdir(folder)
exported = model.export(format="onnx", imgsz=size, nms=job["name"] == "yolo11n", max_det=100, device="cpu")
shutil.move(exported, folder / "model.onnx")
