#!/usr/bin/env python3
"""Runs a file from `suavc export` on a GPU, and finds what `suavc detect` finds.

    python3 suavc_runner.py scout.onnx frame.png flight.mp4 --provider tensorrt

    from suavc_runner import Detector
    detections = Detector("scout.onnx", provider="cuda").detect(frame)

Copy this one file. It needs Python 3.6, NumPy and ONNX Runtime; only the command line needs OpenCV.
A box is (x1, y1, x2, y2) in the frame's pixels, with pixel i spanning i to i + 1.
"""

import argparse
import contextlib
import hashlib
import json
import math
import os
import signal
import sys
from collections import namedtuple

import numpy as np

PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
OUTPUTS = ["boxes", "scores", "labels"]

# A 16-bit pixel is stuck when it lies this many counts from all its neighbours, and this many times their spread.
STUCK_GAP, STUCK_RATIO = 512, 8
# Tiles share this many pixels, and may disagree on a target's position by this part of them.
OVERLAP, SLACK = 64, 1 / 8
# Two tiles' boxes show one target above this IoU, once each is this many pixels larger on every side.
SAME_TARGET_IOU, MARGIN = 0.3, 1

# Older OpenCV lacks this name, and answers 0.
CAP_PROP_CODEC_PIXEL_FORMAT = 46
GREY_16_TAG = b"Y1\x00\x10"
DEEP_COLOUR_TAGS = {b"RGB0", b"0RGB", b"BGR0", b"0BGR", b"RBA@", b"@RBA", b"BRA@", b"@BRA"}

# A tile answers for boxes centred in `owned`. One that reaches out of `clear` may be only part of its target.
Tile = namedtuple("Tile", "window owned clear")
Sighting = namedtuple("Sighting", "box score label tile")


class RunnerError(Exception):
    """A fault in the model, a frame or the machine."""


def with_channels(frame, channels):
    """HxWxC, with colour as BT.601 luma for a grey model."""
    frame = np.asarray(frame)
    shape = frame.shape
    if frame.ndim == 2:
        frame = frame[:, :, None]
    if frame.dtype.kind != "u" or frame.dtype.itemsize > 2:
        raise RunnerError(f"a frame must hold uint8 or uint16, not {frame.dtype}")
    if frame.ndim != 3 or frame.shape[2] not in (1, 3, 4) or frame.size == 0:
        raise RunnerError(f"a frame must be HxW, HxWx3 (RGB) or HxWx4 (RGBA), not {shape}")
    if frame.shape[2] == 1:
        return np.broadcast_to(frame, frame.shape[:2] + (channels,))
    if channels == 3:
        return frame[:, :, :3]
    red, green, blue = (frame[:, :, at : at + 1].astype(np.uint32) for at in range(3))
    return ((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16).astype(frame.dtype)


def without_stuck(frame):
    height, width = frame.shape[:2]
    if height == 1 or width == 1:
        return frame
    # Reflection gives a pixel at the edge only neighbours that it really has.
    padded = np.pad(frame, ((1, 1), (1, 1), (0, 0)), mode="reflect")
    around = [padded[y : y + height, x : x + width] for y in range(3) for x in range(3) if (x, y) != (1, 1)]
    low, high = np.minimum.reduce(around).astype(np.int32), np.maximum.reduce(around).astype(np.int32)
    return frame[np.maximum(frame - high, low - frame) <= np.maximum(STUCK_GAP, STUCK_RATIO * (high - low))]


def to_levels(frame, scaling):
    """CxHxW float32 from 0 to 1. `scaling` is the rule for 16 bits, which looks at the whole frame."""
    if frame.dtype.itemsize == 1:
        table = np.arange(256) * (1 / 255)
    else:
        if scaling["kind"] == "levels":
            low, span = scaling["low"], scaling["high"] - scaling["low"]
        else:
            counts = without_stuck(frame)
            lowest, highest = int(counts.min()), int(counts.max())
            span = max(highest - lowest, scaling["leastSpan"])
            low = (lowest + highest - span) / 2
        table = np.clip((np.arange(65536) - low) / span, 0, 1)
    return table.astype(np.float32)[frame.transpose(2, 0, 1)]


def tile_axis(length, side):
    """Tiles whose regions are intervals."""
    overlap = min(OVERLAP, side // 2)
    slack = overlap * SLACK
    steps = max(0, math.ceil((length - side) / (side - overlap)))
    starts = [0] + [math.floor(index * (length - side) / steps + 0.5) for index in range(1, steps + 1)]
    seams = [(start + following + side) / 2 for start, following in zip(starts, starts[1:])]
    for index, start in enumerate(starts):
        first, last = index == 0, index == steps
        yield Tile(
            window=(start, start + side),
            owned=(-math.inf if first else seams[index - 1] - slack, length if last else seams[index] + slack),
            clear=(-math.inf if first else start + slack, math.inf if last else start + side - slack),
        )


def plan_tiles(width, height, tile_width, tile_height):
    """The fewest evenly spread tiles that cover the frame, row by row."""
    return [
        Tile(*((x[0], y[0], x[1], y[1]) for x, y in zip(column, row)))
        for row in tile_axis(height, tile_height)
        for column in tile_axis(width, tile_width)
    ]


def clip(box, bounds):
    return tuple(min(max(edge, bounds[side % 2]), bounds[side % 2 + 2]) for side, edge in enumerate(box))


def area(box):
    return (box[2] - box[0]) * (box[3] - box[1])


def meet(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def inside(a, b):
    return a[0] >= b[0] and a[1] >= b[1] and a[2] <= b[2] and a[3] <= b[3]


def grow(box):
    return (box[0] - MARGIN, box[1] - MARGIN, box[2] + MARGIN, box[3] + MARGIN)


def show_same_target(a, b, iou):
    """Compares only the pixels that both tiles saw, so that a part agrees with its whole."""
    if a.label != b.label or not meet(a.box, b.box):
        return False
    first, second = grow(clip(a.box, b.tile.window)), grow(clip(b.box, a.tile.window))
    shared = area(clip(first, second))
    return shared > iou * (area(first) + area(second) - shared)


def read_window(tile, boxes, scores, labels):
    """The boxes that the tile answers for, moved into the frame."""
    if np.isnan(scores).any() or np.isnan(boxes[scores > 0]).any():
        raise RunnerError("the model gave NaN for a box or a score")
    boxes = boxes.astype(np.float64) + tile.window[:2] * 2
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    kept = (scores > 0) & ((centres >= tile.owned[:2]) & (centres <= tile.owned[2:])).all(axis=1)
    return [Sighting(*row, tile) for row in zip(boxes[kept].tolist(), scores[kept].tolist(), labels[kept].tolist())]


def merge(tiles, sightings, threshold, nms_iou):
    """Each target that passes the threshold, once, best first, as its best sighting and its whole box."""
    iou = min(nms_iou, SAME_TARGET_IOU)
    targets, targets_near = [], {tile: [] for tile in tiles}
    for sighting in sorted(sightings, key=lambda sighting: -sighting.score):
        near = targets_near[sighting.tile]
        best, parts = next((known for known in near if show_same_target(known[0], sighting, iou)), (None, None))
        if best is not None:
            # A box that its tile's edge cut off takes in each other tile's best box for it, however weak.
            if not inside(best.box, best.tile.clear):
                parts.setdefault(sighting.tile, sighting.box)
        elif sighting.score >= threshold:
            target = (sighting, {sighting.tile: sighting.box})
            targets.append(target)
            for tile in tiles:
                if tile is not sighting.tile and meet(sighting.box, tile.window):
                    targets_near[tile].append(target)
    for best, parts in targets:
        x1, y1, x2, y2 = zip(*parts.values())
        yield best, (min(x1), min(y1), max(x2), max(y2))


def engine_cache(model, runtime_version):
    """A folder for these very bytes: an engine holds weights, and another model's would give wrong boxes."""
    root = os.environ.get("SUAVC_CACHE") or os.path.expanduser("~/.cache/suavc")
    folder = os.path.join(root, "tensorrt", f"{hashlib.sha256(model).hexdigest()[:32]}-{runtime_version}")
    os.makedirs(folder, exist_ok=True)
    return folder


def open_session(path, provider):
    """A session on that provider, or an error. Left to itself, ONNX Runtime would carry on with the CPU."""
    # Its telemetry is on by default, and reads this when the library loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    wanted, available = PROVIDERS[provider], onnxruntime.get_available_providers()
    if wanted not in available:
        others = " or ".join(name for name in PROVIDERS if PROVIDERS[name] in available)
        raise RunnerError(f"this ONNX Runtime has no {wanted}: install a GPU build, or choose the provider {others}")
    try:
        with open(path, "rb") as file:
            model = file.read()
        providers = [wanted]
        if provider == "tensorrt":
            folder = engine_cache(model, onnxruntime.__version__)
            options = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": folder}
            # TensorRT builds no engine for layers of a precision that it was not told of. A session would show the
            # file's metadata too late, so this looks for the entry's bytes.
            for precision in ("fp16", "int8"):
                if f'precision\x12\x06"{precision}"'.encode() in model:
                    options[f"trt_{precision}_enable"] = "True"
            # CUDA takes the nodes that TensorRT cannot.
            providers = [(wanted, options), PROVIDERS["cuda"]]
        with contextlib.redirect_stdout(sys.stderr):
            session = onnxruntime.InferenceSession(model, providers=providers)
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        raise RunnerError(f"cannot load {path}: {error}") from error
    if session.get_providers()[0] != wanted:
        raise RunnerError(f"{wanted} did not start: check the GPU's driver and libraries, or choose another provider")
    session.disable_fallback()
    return session


class Detector:
    """`provider` is "tensorrt", "cuda" or "cpu". Every other setting comes from the file."""

    def __init__(self, path, provider="tensorrt"):
        if provider not in PROVIDERS:
            raise RunnerError(f"the provider must be one of {', '.join(PROVIDERS)}, not {provider!r}")
        self.session = open_session(path, provider)
        metadata = self.session.get_modelmeta().custom_metadata_map
        if "suavc_format" not in metadata:
            raise RunnerError(f"{path} lacks the metadata that `suavc export` writes")
        if metadata["suavc_format"] != "1":
            raise RunnerError(f"{path} was exported by a newer suavc: use the runner that came with it")
        if not set(OUTPUTS) <= {output.name for output in self.session.get_outputs()}:
            raise RunnerError(f"{path} is a --raw export, which selects no boxes: export it again without --raw")
        self.classes = json.loads(metadata["classes"])
        # In float32, as the scores are: there 0.7 is a little less.
        self.threshold = float(np.float32(json.loads(metadata["threshold"])))
        self.nms_iou = json.loads(metadata["nms_iou"])
        self.scaling = json.loads(metadata["scaling"])["uint16"]
        batch, self.channels, self.height, self.width = self.session.get_inputs()[0].shape
        self.batch = batch if isinstance(batch, int) else 1

    def detect(self, frame):
        """Dicts of `box`, `score` and `class`, best first, for grey, RGB or RGBA of 8 or 16 bits, at any size.

        OpenCV's frames are BGR: pass `frame[:, :, ::-1]`.
        """
        levels = to_levels(with_channels(frame, self.channels), self.scaling)
        height, width = levels.shape[1:]
        image = np.zeros((self.batch, self.channels, self.height, self.width), np.float32)
        if width < self.width or height < self.height:
            image[:] = levels.mean(axis=(1, 2), dtype=np.float64, keepdims=True)

        tiles, sightings = plan_tiles(width, height, self.width, self.height), []
        for first in range(0, len(tiles), self.batch):
            group = tiles[first : first + self.batch]
            for slot, tile in enumerate(group):
                left, top, right, bottom = tile.window
                image[slot, :, :height, :width] = levels[:, top:bottom, left:right]
            for window in zip(group, *self.session.run(OUTPUTS, {"image": image})):
                sightings += read_window(*window)
        return [
            {"box": list(clip(box, (0, 0, width, height))), "score": best.score, "class": self.classes[best.label]}
            for best, box in merge(tiles, sightings, self.threshold, self.nms_iou)
        ]


def read_video(cv2, path):
    capture = cv2.VideoCapture(os.path.abspath(path))
    try:
        # FFmpeg's tag for a pixel format starts or ends with its depth. OpenCV would cut deep frames to 8 bits.
        tag = (int(capture.get(CAP_PROP_CODEC_PIXEL_FORMAT)) % 2**32).to_bytes(4, "little")
        if capture.isOpened() and tag in (b"\x00" * 4, b"\xff" * 4):
            raise RunnerError("this OpenCV cannot tell the video's depth: upgrade it, or give Detector the frames")
        is_deep = 9 <= tag[0] <= 16 or 9 <= tag[3] <= 16 or tag in DEEP_COLOUR_TAGS
        if tag == GREY_16_TAG:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        count, stated = 0, capture.get(cv2.CAP_PROP_FRAME_COUNT)
        is_read, frame = capture.read()
        while is_read:
            if is_deep and frame.dtype != np.uint16:
                raise RunnerError("this OpenCV would cut its levels to 8 bits: save its frames as 16-bit PNG")
            count += 1
            yield frame
            is_read, frame = capture.read()
    finally:
        capture.release()
    if count == 0:
        raise RunnerError("OpenCV cannot read it as an image or a video")
    # Only a note, since some containers' length is an estimate.
    if count < stated:
        print(f"{path} gave {count} of about {stated:.0f} frames, and may be cut short", file=sys.stderr)


def read_frames(path):
    """Grey or RGB, with the stored levels."""
    import cv2

    if not os.path.isfile(path):
        raise RunnerError("there is no such file")
    if cv2.haveImageReader(path):
        if hasattr(cv2, "imcount") and cv2.imcount(path) > 1:
            raise RunnerError("it holds several pictures: save each as a file of its own")
        # From memory, since `imread` paints the rest of a cut JPEG grey.
        frames = [cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)]
    else:
        frames = read_video(cv2, path)
    for frame in frames:
        if frame is None:
            raise RunnerError("the image is damaged")
        yield frame if frame.ndim == 2 else frame[:, :, 2::-1]


def main():
    parser = argparse.ArgumentParser(description="Find targets in images and videos, and print one JSON line a frame.")
    parser.add_argument("model", help="a file from `suavc export`")
    parser.add_argument("inputs", nargs="+", help="image and video files")
    parser.add_argument("--provider", choices=list(PROVIDERS), default="tensorrt", help="tensorrt by default")
    arguments = parser.parse_args()
    # Ctrl-C and a reader that has seen enough end it without a traceback. Windows has no SIGPIPE.
    for name in ("SIGINT", "SIGPIPE"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        detector = Detector(arguments.model, arguments.provider)
    except RunnerError as error:
        return f"error: {error}"
    status = 0
    for path in arguments.inputs:
        try:
            for number, frame in enumerate(read_frames(path)):
                print(json.dumps({"source": path, "frame": number, "detections": detector.detect(frame)}), flush=True)
        except RunnerError as error:
            print(f"error: {path}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
