#!/usr/bin/env python3
"""Runs a file from `suavc export` on a GPU, and finds what `suavc detect` finds.

    python3 suavc_runner.py scout.onnx frame.png flight.mp4 --provider tensorrt

    from suavc_runner import Detector
    detections = Detector("scout.onnx", provider="cuda").detect(frame)
    stream = Detector("scout-motion.onnx").stream()  # then, for each frame: stream.push(frame, seconds)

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

# Stuck 16-bit pixels lie this many counts from the middle one of their square, in clusters of up to this many.
# A lens gives a real point a skirt of at least this many pixels.
STUCK_GAP, STUCK_SQUARE, STUCK_CLUSTER, LEAST_SKIRT = 512, 5, 9, 3
# Tiles share this many pixels, and may disagree on a target's position by this part of them.
OVERLAP, SLACK = 64, 1 / 8
# Two tiles' boxes show one target above this IoU, once each is this many pixels larger on every side.
SAME_TARGET_IOU, MARGIN = 0.3, 1

# Alignment. suavc's src/vision/patches.ts, align.ts and stack.ts give the reason for each of these.
PATCH, MOST_PATCHES, FINEST_SIDE, COARSEST_SIDE = 6, 18, 100, 48
FIRST_STEPS, LATER_STEPS = (1, 1, 1, 0.3, 0.1), (0.3, 0.1)
NOISE_FLOOR, DAMPING, JUMP_REACH = 0.25, 1, 5
LEAST_PLACES, PLACES_APART, CREEP, CLEARLY_WORSE = 4, 0.18, 0.15, 3
CUT_SHARE, CUT_LEVELS = 1 / 3, 4
TIE_BREAK = 0.002

# Older OpenCV lacks this name, and answers 0.
CAP_PROP_CODEC_PIXEL_FORMAT = 46
GREY_16_TAG = b"Y1\x00\x10"
# FFmpeg's tags for the pixel formats that hold raw counts. Big-endian ones have theirs reversed.
COUNT_TAGS = {b"Y1\x00\x0c", b"Y1\x00\x0e", GREY_16_TAG, b"G3\x00\x10", b"G4\x00\x10"}
COUNT_TAGS |= {b"RGB0", b"BGR0", b"RBA@", b"BRA@"}
# In seconds and in frames. A container's length may be an estimate, or that of its sound.
LENGTH_SLACK, FRAMES_SLACK = 0.1, 2

# A tile answers for boxes centred in `owned`. One that reaches out of `clear` may be only part of its target.
Tile = namedtuple("Tile", "window owned clear")
Sighting = namedtuple("Sighting", "box score label tile")
# Of the patches at `index`: the mean and variance of the later pixels less their own, and its pull on x and y.
Mismatches = namedtuple("Mismatches", "index offset variance along")
# `step` is the camera's motion from the moment before.
Moment = namedtuple("Moment", "frame time pyramid step")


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


def is_stuck(frame, at):
    y, x, channel = np.unravel_index(at, frame.shape)
    if min(frame.shape[:2]) < STUCK_SQUARE:
        return False
    top, left = (min(max(to - STUCK_SQUARE // 2, 0), side - STUCK_SQUARE) for to, side in zip((y, x), frame.shape))
    around = frame[top : top + STUCK_SQUARE, left : left + STUCK_SQUARE, channel]
    usual = np.median(around)
    step = frame[y, x, channel] - usual
    if abs(step) <= STUCK_GAP:
        return False
    parts = (around - usual) / step
    raised = parts[parts > 1 / 8]
    return len(raised) <= STUCK_CLUSTER and (raised < 1 / 2).sum() < LEAST_SKIRT


def level_table(frame, scaling):
    """The level from 0 to 1 of each value. `scaling` is the rule for 16 bits, which looks at the whole frame."""
    if frame.dtype.itemsize == 1:
        return (np.arange(256) * (1 / 255)).astype(np.float32)
    if scaling["kind"] == "levels":
        low, span = scaling["low"], scaling["high"] - scaling["low"]
    else:
        order = np.argsort(frame, axis=None, kind="mergesort")
        lowest, highest = (
            int(frame.flat[next(at for at in end if not is_stuck(frame, at))]) for end in (order, order[::-1])
        )
        span = max(highest - lowest, scaling["leastSpan"])
        low = (lowest + highest - span) / 2
    return np.clip((np.arange(65536) - low) / span, 0, 1).astype(np.float32)


def pyramid_of(frame):
    """Grey pictures, coarsest first, each after the frame's pixels to one of its own."""

    def halve(level):
        even = level[: level.shape[0] // 2 * 2, : level.shape[1] // 2 * 2]
        return (even[::2, ::2] + even[::2, 1::2] + even[1::2, ::2] + even[1::2, 1::2]) / 4

    grey = frame.mean(axis=2)
    levels = [(2, halve(grey)) if max(grey.shape) >= 2 * FINEST_SIDE else (1, grey)]
    while max(levels[0][1].shape) > COARSEST_SIDE:
        levels.insert(0, (2 * levels[0][0], halve(levels[0][1])))
    return levels


def squares_of(level, corners, side):
    """N x side x side, from N x and y."""
    steps = np.arange(side)
    return level[corners[:, 1, None, None] + steps[:, None], corners[:, 0, None, None] + steps]


class LevelPair:
    """One level of two frames. A pose is in pixels: right, down, and what zoom and roll add at `radius`."""

    def __init__(self, scale, earlier, later, centre):
        def starts_along(side):
            count = max(0, min(MOST_PATCHES, (side - 2) // PATCH))
            return [1 + math.floor((index + 0.5) * (side - 2) / count - PATCH / 2) for index in range(count)]

        self.scale, self.later, self.radius = scale, later, max(centre)
        tops, lefts = (starts_along(side) for side in earlier.shape)
        self.corners = np.array([(left, top) for top in tops for left in lefts], int).reshape(-1, 2)
        self.centres = (self.corners + PATCH / 2) * scale
        framed = squares_of(earlier, self.corners - 1, PATCH + 2)
        self.own = framed[:, 1:-1, 1:-1]
        across, down = framed[:, 1:-1, 2:] - framed[:, 1:-1, :-2], framed[:, 2:, 1:-1] - framed[:, :-2, 1:-1]
        gradients = np.stack([across, down], 1).reshape(-1, 2, PATCH**2) / 2
        self.gradients = gradients - gradients.mean(axis=2, keepdims=True)
        self.firmness = np.einsum("nip,njp->nij", self.gradients, self.gradients) / PATCH**2
        self.texture = self.firmness[:, 0, 0] + self.firmness[:, 1, 1]
        u, v = ((self.centres - centre) / self.radius).T
        one, zero = np.ones_like(u), np.zeros_like(u)
        # N x 2 x 4: how each patch moves with each part of the pose.
        self.moves = np.array([[one, zero, u, -v], [zero, one, v, u]]).transpose(2, 0, 1)

    def mismatches(self, pose):
        """Of the patches that stay in the frame."""
        shifts = self.moves @ pose / self.scale
        corners = self.corners + np.floor(shifts).astype(int)
        index = np.flatnonzero(((corners >= 0) & (corners + PATCH < self.later.shape[::-1])).all(axis=1))
        part_x, part_y = (shifts - np.floor(shifts))[index].T[:, :, None, None]
        seen = squares_of(self.later, corners[index], PATCH + 1)
        seen = seen[:, :-1] + (seen[:, 1:] - seen[:, :-1]) * part_y
        seen = seen[:, :, :-1] + (seen[:, :, 1:] - seen[:, :, :-1]) * part_x
        differences = (seen - self.own[index]).reshape(-1, PATCH**2)
        along = np.einsum("nip,np->ni", self.gradients[index], differences) / PATCH**2
        return Mismatches(index, differences.mean(axis=1), differences.var(axis=1), along)

    def agreeing(self, found):
        return found.variance + NOISE_FLOOR < self.texture[found.index] / 2

    def improve(self, pose, tolerance):
        found = self.mismatches(pose)
        texture, moves = self.texture[found.index], self.moves[found.index]
        weighted = moves * (texture / (found.variance + tolerance * texture + NOISE_FLOOR) ** 2)[:, None, None]
        factors = DAMPING * np.eye(4) + np.einsum("nia,nib->ab", weighted, self.firmness[found.index] @ moves)
        return pose - self.scale * np.linalg.solve(factors, np.einsum("nia,ni->a", weighted, found.along))

    def best_jump(self):
        def votes(pose):
            found = self.mismatches(pose)
            return np.maximum(0, 1 - (found.variance + NOISE_FLOOR) / (self.texture[found.index] + NOISE_FLOOR)).sum()

        reach = range(-JUMP_REACH, JUMP_REACH + 1)
        jumps = [np.array([right, down, 0.0, 0.0]) * self.scale for down in reach for right in reach]
        return max([np.zeros(4)] + jumps, key=votes)

    def bears_out(self, pose, found):
        """Whether patches far apart show that the pose is better than no motion."""
        witnesses = self.agreeing(found)
        if np.linalg.norm(pose) >= CREEP * self.scale:
            at_rest = self.mismatches(np.zeros(4)).variance[found.index]
            witnesses &= at_rest > CLEARLY_WORSE * found.variance + NOISE_FLOOR
        left = self.centres[found.index[witnesses]]
        for _ in range(LEAST_PLACES - 1):
            if len(left):
                left = left[np.hypot(*(left - left[0]).T) >= 2 * self.radius * PLACES_APART]
        return len(left) > 0

    def is_cut(self, found):
        if len(found.index) == 0:
            return False
        usual, texture = (np.sort(values)[len(values) // 2] for values in (found.offset, self.texture[found.index]))
        return ((found.offset - usual) ** 2 > texture + CUT_LEVELS**2).sum() > CUT_SHARE * len(found.index)


def camera_motion(earlier, later, shape):
    """The 3x3 matrix that takes a point of one pyramid's frame to the next one's, or None at a cut."""
    centre = np.array([shape[1], shape[0]]) / 2
    pairs = [LevelPair(scale, before, after, centre) for (scale, before), (_, after) in zip(earlier, later)]
    finest = pairs[-1]

    def fit(pose):
        for pair in pairs:
            for tolerance in FIRST_STEPS if pair is pairs[0] else LATER_STEPS:
                pose = pair.improve(pose, tolerance)
        found = finest.mismatches(pose)
        return finest.agreeing(found).sum(), pose, found

    best = fit(np.zeros(4))
    if 2 * best[0] < (finest.texture > 4 * NOISE_FLOOR).sum():
        best = max(best, fit(pairs[0].best_jump()), key=lambda each: each[0])
    _, pose, found = best
    if not finest.bears_out(pose, found):
        pose, found = np.zeros(4), finest.mismatches(np.zeros(4))
    if finest.is_cut(found):
        return None
    zoom, roll = pose[2:] / finest.radius
    change = np.array([[zoom, -roll], [roll, zoom]])
    return np.eye(3) + np.vstack([np.column_stack([change, pose[:2] - change @ centre]), np.zeros(3)])


def seen_from_now(levels, back, present):
    """An earlier frame's CxHxW levels, aligned with the present. Where it shows nothing, it repeats the present."""
    height, width = levels.shape[1:]
    columns, rows = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
    x, y = (row[0] * columns + (row[1] * rows + row[2] - 0.5) for row in back[:2])
    is_shown = (x >= -0.5) & (y >= -0.5) & (x <= width - 0.5) & (y <= height - 0.5)
    x, y = np.clip(x, 0, width - 1), np.clip(y, 0, height - 1)
    left, top = x.astype(int), y.astype(int)
    right, bottom = np.minimum(left + 1, width - 1), np.minimum(top + 1, height - 1)
    above, below = (levels[:, at, left] * (1 - (x - left)) + levels[:, at, right] * (x - left) for at in (top, bottom))
    return np.where(is_shown, above + (below - above) * (y - top), present).astype(np.float32)


def stack_frames(moments, past, scaling):
    """CxHxW levels of the last moment, then of the one nearest to each age, all by the last one's range."""
    now, at, since_then = moments[-1], len(moments) - 1, np.eye(3)
    table = level_table(now.frame, scaling)
    planes = [table[now.frame.transpose(2, 0, 1)]]
    for age in past:
        misses = [abs(now.time - moment.time - age + TIE_BREAK) for moment in moments]
        while at > 0 and misses[at - 1] <= misses[at]:
            since_then, at = since_then @ moments[at].step, at - 1
        planes.append(seen_from_now(table[moments[at].frame.transpose(2, 0, 1)], np.linalg.inv(since_then), planes[0]))
    return np.concatenate(planes)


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


def merge(tiles, sightings, thresholds, nms_iou):
    """Each target that passes its class's threshold, once, best first, as its best sighting and its whole box."""
    iou = min(nms_iou, SAME_TARGET_IOU)
    targets, targets_near = [], {tile: [] for tile in tiles}
    for sighting in sorted(sightings, key=lambda sighting: -sighting.score):
        near = targets_near[sighting.tile]
        best, parts = next((known for known in near if show_same_target(known[0], sighting, iou)), (None, None))
        if best is not None:
            # A box that its tile's edge cut off takes in each other tile's best box for it, however weak.
            if not inside(best.box, best.tile.clear):
                parts.setdefault(sighting.tile, sighting.box)
        elif sighting.score >= thresholds[sighting.label]:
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

    try:
        with open(path, "rb") as file:
            model = file.read()
    except OSError as error:
        raise RunnerError(f"cannot load {path}: {error}") from error
    # A session would show the file's metadata too late, so this looks for the entry's bytes.
    precisions = [name for name in ("fp16", "int8") if f'precision\x12\x06"{name}"'.encode() in model]
    # TensorRT, once told of float16 layers, may decode the boxes in float16 too. CUDA keeps the file's types.
    provider = provider or ("cuda" if "fp16" in precisions else "tensorrt")
    if provider == "tensorrt" and "fp16" in precisions:
        raise RunnerError(f"TensorRT would decode the boxes of {path} in float16: choose cuda, or drop --fp16")
    wanted, available = PROVIDERS[provider], onnxruntime.get_available_providers()
    if wanted not in available:
        others = " or ".join(name for name in PROVIDERS if PROVIDERS[name] in available)
        raise RunnerError(f"this ONNX Runtime has no {wanted}: install a GPU build, or choose the provider {others}")
    try:
        providers = [wanted]
        if provider == "tensorrt":
            folder = engine_cache(model, onnxruntime.__version__)
            options = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": folder}
            # TensorRT builds no engine for layers of a precision that it was not told of.
            if "int8" in precisions:
                options["trt_int8_enable"] = "True"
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
    """`provider` is "tensorrt", "cuda" or "cpu": by default the first, or for an --fp16 file the second.

    With `any_depth`, it takes 16-bit frames though the model trained on 8-bit ones, or the reverse.
    Every other setting comes from the file.
    """

    def __init__(self, path, provider=None, any_depth=False):
        if provider is not None and provider not in PROVIDERS:
            raise RunnerError(f"the provider must be one of {', '.join(PROVIDERS)}, not {provider!r}")
        self.session = open_session(path, provider)
        metadata = self.session.get_modelmeta().custom_metadata_map
        if "suavc_format" not in metadata:
            raise RunnerError(f"{path} lacks the metadata that `suavc export` writes")
        if metadata["suavc_format"] not in ("1", "2"):
            raise RunnerError(f"{path} was exported by a newer suavc: use the runner that came with it")
        if not set(OUTPUTS) <= {output.name for output in self.session.get_outputs()}:
            raise RunnerError(f"{path} is a --raw export, which selects no boxes: export it again without --raw")
        self.classes = json.loads(metadata["classes"])
        # In float32, as the scores are: there 0.7 is a little less.
        self.threshold = float(np.float32(json.loads(metadata["threshold"])))
        self.thresholds = np.float32(json.loads(metadata.get("thresholds", "[]"))).tolist()
        self.past = json.loads(metadata.get("past", "[]"))
        self.depth = None if any_depth else json.loads(metadata.get("depth", "null"))
        self.nms_iou = json.loads(metadata["nms_iou"])
        self.scaling = json.loads(metadata["scaling"])["uint16"]
        batch, planes, self.height, self.width = self.session.get_inputs()[0].shape
        self.channels = planes // (1 + len(self.past))
        self.batch = batch if isinstance(batch, int) else 1

    def detect(self, frame):
        """Dicts of `box`, `score` and `class`, best first, for a still image of any size.

        It is grey, RGB or RGBA, of 8 or 16 bits. OpenCV's frames are BGR: pass `frame[:, :, ::-1]`.
        """
        return self.stream().push(frame, 0)

    def stream(self):
        """For the frames of one camera or video. Each stream has a past of its own."""
        return Stream(self)

    def search(self, levels):
        height, width = levels.shape[1:]
        image = np.zeros((self.batch, len(levels), self.height, self.width), np.float32)
        if width < self.width or height < self.height:
            means = levels[: self.channels].mean(axis=(1, 2), dtype=np.float64, keepdims=True)
            image[:] = np.tile(means, (1 + len(self.past), 1, 1))

        tiles, sightings = plan_tiles(width, height, self.width, self.height), []
        for first in range(0, len(tiles), self.batch):
            group = tiles[first : first + self.batch]
            for slot, tile in enumerate(group):
                left, top, right, bottom = tile.window
                image[slot, :, :height, :width] = levels[:, top:bottom, left:right]
            for window in zip(group, *self.session.run(OUTPUTS, {"image": image})):
                sightings += read_window(*window)
        thresholds = self.thresholds or [self.threshold] * len(self.classes)
        return [
            {"box": list(clip(box, (0, 0, width, height))), "score": best.score, "class": self.classes[best.label]}
            for best, box in merge(tiles, sightings, thresholds, self.nms_iou)
        ]


class Stream:
    def __init__(self, detector):
        self.detector, self.moments = detector, []

    def reset(self):
        """Forgets the past, as after a reconnection."""
        self.moments = []

    def push(self, frame, time):
        """As `Detector.detect`. `time` is in seconds; one that does not advance, like a cut, starts afresh."""
        detector, pyramid, step = self.detector, None, None
        if not math.isfinite(time):
            raise RunnerError(f"a frame's time must be a number of seconds, not {time}")
        frame = with_channels(frame, detector.channels)
        if detector.depth not in (None, 8 * frame.itemsize):
            raise RunnerError(
                f"the model trained on {detector.depth}-bit frames, and this one has {8 * frame.itemsize} bits: "
                "train it on frames like this one, or allow any depth (--any-depth, any_depth=True)"
            )
        if detector.past:
            # A camera's driver may fill the same buffer again.
            frame, pyramid = frame.copy(), pyramid_of(frame)
            last = self.moments[-1] if self.moments else None
            if last and last.time < time and (last.frame.shape, last.frame.dtype) == (frame.shape, frame.dtype):
                step = camera_motion(last.pyramid, pyramid, frame.shape)
        self.moments = ([] if step is None else self.moments) + [Moment(frame, time, pyramid, step)]
        while len(self.moments) > 1 and time - self.moments[1].time >= max(detector.past):
            del self.moments[0]
        return detector.search(stack_frames(self.moments, detector.past, detector.scaling))


def read_video(cv2, path):
    capture = cv2.VideoCapture(os.path.abspath(path))
    try:
        # OpenCV divides deep frames down to 8 bits. That is right for ordinary video, but wipes out raw counts.
        tag = (int(capture.get(CAP_PROP_CODEC_PIXEL_FORMAT)) % 2**32).to_bytes(4, "little")
        if capture.isOpened() and tag in (b"\x00" * 4, b"\xff" * 4):
            raise RunnerError("this OpenCV cannot tell the video's depth: upgrade it, or give Detector the frames")
        has_counts = tag in COUNT_TAGS or tag[::-1] in COUNT_TAGS
        if tag == GREY_16_TAG:
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        stated, interval = capture.get(cv2.CAP_PROP_FRAME_COUNT), 1 / (capture.get(cv2.CAP_PROP_FPS) or 25)
        count, time = 0, -interval
        is_read, frame = capture.read()
        while is_read:
            if has_counts and frame.dtype != np.uint16:
                raise RunnerError("this OpenCV would cut its levels to 8 bits: save its frames as 16-bit PNG")
            # Some versions give the last frames a time of 0.
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            count, time = count + 1, stamp if stamp > time else time + interval
            yield frame, time
            is_read, frame = capture.read()
    finally:
        capture.release()
    if count == 0:
        raise RunnerError("OpenCV cannot read it as an image or a video")
    if count < stated and (stated - 1) * interval - time > max(LENGTH_SLACK, FRAMES_SLACK * interval):
        raise RunnerError(f"it is cut short: it gave {count} of about {stated:.0f} frames")


def read_frames(path):
    """Grey or RGB, with the stored levels, and each one's time in seconds."""
    import cv2

    if not os.path.isfile(path):
        raise RunnerError("there is no such file")
    if cv2.haveImageReader(path):
        if hasattr(cv2, "imcount") and cv2.imcount(path) > 1:
            raise RunnerError("it holds several pictures: save each as a file of its own")
        # From memory, since `imread` paints the rest of a cut JPEG grey.
        frames = [(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR), 0)]
    else:
        frames = read_video(cv2, path)
    for frame, time in frames:
        if frame is None:
            raise RunnerError("the image is damaged")
        yield (frame if frame.ndim == 2 else frame[:, :, 2::-1]), time


def main():
    parser = argparse.ArgumentParser(description="Find targets in images and videos, and print one JSON line a frame.")
    parser.add_argument("model", help="a file from `suavc export`")
    parser.add_argument("inputs", nargs="+", help="image and video files")
    parser.add_argument("--provider", choices=list(PROVIDERS), help="tensorrt by default, or cuda for an --fp16 file")
    parser.add_argument("--any-depth", action="store_true", help="take frames of other bits than it trained on")
    arguments = parser.parse_args()
    # Ctrl-C and a reader that has seen enough end it without a traceback. Windows has no SIGPIPE.
    for name in ("SIGINT", "SIGPIPE"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    try:
        detector = Detector(arguments.model, arguments.provider, arguments.any_depth)
    except RunnerError as error:
        return f"error: {error}"
    status = 0
    for path in arguments.inputs:
        try:
            stream = detector.stream()
            for number, (frame, time) in enumerate(read_frames(path)):
                print(json.dumps({"source": path, "frame": number, "detections": stream.push(frame, time)}), flush=True)
        except RunnerError as error:
            print(f"error: {path}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
