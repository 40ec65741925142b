"""Calls the Python runner's parts for runners.test.ts, and prints the result as JSON."""

import json
import sys
from pathlib import Path
from unittest import mock

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "examples" / "python"))
import suavc_runner as runner  # noqa: E402


def merge(path):
    for case in json.loads(Path(path).read_text()):
        tiles = runner.plan_tiles(*case["sides"])
        sightings = []
        for index, tile in enumerate(tiles):
            boxes, scores, labels = (np.array(column) for column in case["windows"][index])
            sightings += runner.read_window(tile, boxes, scores, labels)
        merged = runner.merge(tiles, sightings, [0.5, 0.5], case["nmsIou"])
        bounds = (0, 0, *case["sides"][:2])
        yield [{"box": runner.clip(box, bounds), "score": best.score, "label": best.label} for best, box in merged]


def scale(path):
    for case in json.loads(Path(path).read_text()):
        frame = np.array(case["data"], case["dtype"]).reshape(case["shape"])
        frame = runner.with_channels(frame, case["channels"])
        yield runner.level_table(frame, case["scaling"])[frame.transpose(2, 0, 1)].ravel().tolist()


def stream(model, path):
    """The input that the model is given for each frame, as a file of floats."""
    detector = runner.Detector(model, "cpu")
    stream = detector.stream()
    with open(f"{path}.inputs", "wb") as file:
        detector.search = lambda levels: levels.tofile(file)
        for case in json.loads(Path(path).read_text()):
            stream.push(np.fromfile(case["path"], case["dtype"]).reshape(case["shape"]), case["time"])
    yield file.name


def start(model, provider, *started):
    """With a stand-in for a GPU build of ONNX Runtime, in which only `started` start."""
    runtime = mock.Mock(__version__="1.0")
    runtime.get_available_providers.return_value = list(runner.PROVIDERS.values())
    session = runtime.InferenceSession.return_value
    session.get_providers.return_value = [runner.PROVIDERS[name] for name in started]
    with mock.patch.dict(sys.modules, onnxruntime=runtime):
        runner.open_session(model, provider or None)
    yield runtime.InferenceSession.call_args[1]["providers"]
    yield session.disable_fallback.called


print(json.dumps(list(globals()[sys.argv[1]](*sys.argv[2:]))))
