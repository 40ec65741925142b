"""Ultralytics, offline and on every core."""

import os
import shutil
from pathlib import Path

import matplotlib
import torch


def open_ultralytics(folder, threads):
    """Gives its `YOLO`. Its settings stay in `folder`."""
    # Read on import. Ultralytics also fetches a font, even when offline, unless its folder has one of this name.
    (folder / "config").mkdir(exist_ok=True)
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder / "config"))
    from ultralytics import YOLO
    from ultralytics.utils import USER_CONFIG_DIR, torch_utils

    shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), USER_CONFIG_DIR / "Arial.ttf")
    # It would leave one core idle.
    torch_utils.NUM_THREADS = threads
    return YOLO


def untrained(YOLO, name, size):
    """A one-class network to time. Its norms are fitted to noise, or signals would fade to slow, subnormal floats."""
    model = YOLO(f"{name}.yaml")
    network = type(model.model)(f"{name}.yaml", nc=1, verbose=False)
    network.args, network.task = model.model.args, model.task
    torch.optim.swa_utils.update_bn([torch.rand(2, 3, *size)], network)
    # Random scores would pass its threshold everywhere, and NMS would take longer than the network.
    for branch in [*network.model[-1].cv3, *(getattr(network.model[-1], "one2one_cv3", None) or [])]:
        torch.nn.init.zeros_(branch[-1].weight)
    model.model = network
    return model
