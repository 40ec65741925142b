"""Times a twin from random weights, on the GPU if PyTorch has one. It needs only torch and torchvision.

on_gpu.py JOB
"""

import importlib
import json
import statistics
import sys
import time
from pathlib import Path

import torch
from optimizers import open_optimizers

SECONDS, LEAST_CALLS = 3, 2

job = json.loads(Path(sys.argv[1]).read_text())
inputs = {name: torch.tensor(each["values"]).float().view(each["shape"]) for name, each in job["inputs"].items()}
frame = torch.rand(1, job["channels"], job["size"]["height"], job["size"]["width"])
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.set_default_device(device)
torch.set_flush_denormal(True)
torch.backends.cudnn.benchmark = True


def open_twin(levels):
    return importlib.import_module(job["name"].replace("-", "_")).Twin(job | {"levels": levels})


def seconds_of(call):
    """The median call's. It must end by reading a result, which waits for the GPU."""
    call()
    times, end = [], time.perf_counter() + SECONDS
    while len(times) < LEAST_CALLS or time.perf_counter() < end:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def step():
    image, truth, state = (inputs[name].to(device) for name in ("image", "truth_boxes", "truth_state"))
    loss = sum(trained.losses(image, truth, state[..., 0]).values())
    loss.backward()
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()
    loss.item()


trained, deployed = open_twin(job["windowLevels"]).train(), open_twin(job["levels"]).eval()
settings = job["plan"]["optimizer"]
optimizers = open_optimizers(trained.parameters(), settings | {"rate": settings["rate"] / 100})
rate = job["plan"]["batch"] / seconds_of(step)
result = {"place": f"PyTorch {torch.__version__} on {device}", "imagesPerSecond": rate}
with torch.inference_mode():
    result["milliseconds"] = 1000 * seconds_of(lambda: deployed(frame.to(device))[0].cpu())
print(json.dumps(result))
