"""Checks, exports or trains a detector's PyTorch twin. FOLDER holds what `npm run bench -- prepare` wrote for it.

twin.py prepare FOLDER
twin.py train FOLDER SETTINGS METRICS
"""

import importlib
import json
import sys
import time
from pathlib import Path

import onnx
import torch
from optimizers import open_optimizers
from safetensors.torch import load_file
from torch.utils.flop_counter import FlopCounterMode
from windows import open_loader

#: How far a twin's loss and best score may be from ours, as a share, unless it says otherwise.
TOLERANCE = 0.01


def open_twin(folder, job, levels):
    """With our run's weights, so that both sides meet the same numbers."""
    twin = importlib.import_module(job["name"].replace("-", "_")).Twin(job | {"levels": levels})
    count = sum(weight.numel() for weight in twin.parameters())
    assert count == job["parameters"], f"the twin has {count} parameters, and the spec has {job['parameters']}"
    weights = {name: value for name, value in load_file(folder / "start/last.safetensors").items() if ":" not in name}
    for ours, theirs in getattr(twin, "renamed", {}).items():
        weights = {name.replace(ours, theirs): value for name, value in weights.items()}
    twin.load_state_dict(weights)
    return twin


def nms_nodes(graph):
    for node in graph.node:
        if node.op_type == "NonMaxSuppression":
            yield node
        for attribute in node.attribute:
            yield from nms_nodes(attribute.g)


def export(twin, job, path):
    image = torch.rand(1, job["channels"], job["size"]["height"], job["size"]["width"])
    # torchvision's detection parts have branches for this exporter.
    torch.onnx.export(
        twin.eval(),
        image,
        path,
        input_names=["image"],
        output_names=["boxes", "scores"],
        opset_version=17,
        dynamo=False,
    )
    # torchvision's NMS never stops early. Ours stops at the boxes that it keeps, so the twin's may too.
    model = onnx.load(path)
    for node, limit in zip(nms_nodes(model.graph), twin.nms_limits, strict=True):
        node.input[2] = f"{node.name}/limit"
        model.graph.initializer.append(onnx.helper.make_tensor(node.input[2], onnx.TensorProto.INT64, [1], [limit]))
    onnx.save(model, path)


def prepare(folder, job):
    """Writes twin.onnx, and twin.json with the loss on our first batch and the cost of a forward pass."""
    batch = load_file(folder / "batch.safetensors")
    twin = open_twin(folder, job, job["windowLevels"]).train()
    torch.manual_seed(0)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        terms = twin.losses(batch["image"], batch["truth_boxes"], batch["truth_state"][..., 0])
    export(open_twin(folder, job, job["levels"]), job, folder / "twin.onnx")
    facts = {
        "loss": sum(terms.values()).item(),
        "tolerance": getattr(twin, "tolerance", TOLERANCE),
        "forwardFlops": counter.get_total_flops() / job["plan"]["batch"],
    }
    (folder / "twin.json").write_text(json.dumps(facts))


def train(folder, job, settings, metrics):
    """Steps until it is killed, and logs as `suavc train` does."""
    settings, plan = json.loads(settings), job["plan"]
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    layout = torch.channels_last if settings["channelsLast"] else torch.contiguous_format
    twin = open_twin(folder, job, job["windowLevels"]).to(memory_format=layout).train()
    if settings["compile"]:
        twin.compile_for_training()
    optimizers = open_optimizers(twin.parameters(), plan["optimizer"])
    began = time.perf_counter()
    with open(metrics, "w", buffering=1) as log:
        for step, (image, truth, state) in enumerate(open_loader(job, settings["workers"]), 1):
            loss = sum(twin.losses(image.contiguous(memory_format=layout), truth, state).values())
            assert loss.isfinite(), f"the loss is {loss.item()} at step {step}"
            loss.backward()
            if plan["optimizer"]["clip"] > 0:
                torch.nn.utils.clip_grad_norm_(twin.parameters(), plan["optimizer"]["clip"], foreach=True)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
            seconds, cpu_seconds = time.perf_counter() - began, time.process_time()
            print(json.dumps({"step": step, "loss": loss.item(), "seconds": seconds, "cpu": cpu_seconds}), file=log)


if __name__ == "__main__":
    action, folder, *others = sys.argv[1:]
    job = json.loads(Path(folder, "job.json").read_text())
    {"prepare": prepare, "train": train}[action](Path(folder), job, *others)
