"""Prints the peers' versions, without the seconds that importing them takes."""

import json
import platform
from importlib.metadata import version

packages = {"PyTorch": "torch", "torchvision": "torchvision", "Ultralytics": "ultralytics-opencv-headless"}
print(json.dumps({"Python": platform.python_version()} | {name: version(packages[name]) for name in packages}))
