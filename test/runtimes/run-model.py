"""Runs exported models in Python's runtimes. Takes a JSON file of jobs, and prints a JSON list of their results."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import openvino


def in_checker(model, _image):
    onnx.checker.check_model(model, full_check=True)
    return {}


def in_onnxruntime(model, image):
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    return dict(
        zip([output.name for output in session.get_outputs()], session.run(None, {"image": image}), strict=True)
    )


def in_openvino(model, image):
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    results = compiled({"image": image})
    return {output.name: results[output.name] for output in onnx.load(model).graph.output}


def in_opencv(model, image):
    net = cv2.dnn.readNetFromONNX(model)
    net.setInput(image, "image")
    return dict(zip(["boxes", "scores"], net.forward(["boxes", "scores"]), strict=True))


RUNTIMES = {"checker": in_checker, "onnxruntime": in_onnxruntime, "openvino": in_openvino, "opencv": in_opencv}


def run(job):
    image = np.fromfile(job["image"], np.float32).reshape(job["shape"])
    try:
        outputs = RUNTIMES[job["runtime"]](job["model"], image)
    except Exception as error:  # It fails that job's test alone.
        return {"error": str(error)}
    # As text, since JSON has no NaN.
    return {
        "outputs": {
            name: {"shape": values.shape, "type": values.dtype.name, "data": list(map(str, values.ravel()))}
            for name, values in outputs.items()
        }
    }


print(json.dumps([run(job) for job in json.loads(Path(sys.argv[1]).read_text())]))
