"""A spec's training windows, drawn with OpenCV and NumPy. Windows are H x W x C until they leave."""

import math
import random
from functools import cached_property

import cv2
import numpy as np
import torch
from boxes import IGNORED, REAL
from paste import find_spots, paste
from torch.utils.data import DataLoader, IterableDataset

GEOMETRIC = {"rescale", "rotate", "flip"}
LEAST_SHARE_SEEN = 0.9
NOISE_STARTS = 1 << 16


def log_uniform(transform):
    return transform["low"] * (transform["high"] / transform["low"]) ** random.random()


def draw_matrix(transforms):
    matrix = np.eye(2)
    for transform in transforms:
        if transform["kind"] == "rescale":
            matrix *= log_uniform(transform)
        elif transform["kind"] == "rotate":
            angle = math.radians(random.uniform(-1, 1) * transform["degrees"])
            matrix = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]) @ matrix
        elif transform["kind"] == "flip" and random.random() < 0.5:
            matrix[int(transform["axis"] == "vertical")] *= -1
    return matrix


class Frame:
    """Decoded when first shown, and then kept, as our loader does."""

    def __init__(self, image, channels):
        self.path, self.channels = image["path"], channels
        self.boxes = np.array([entry["box"] for entry in image["boxes"]], np.float32).reshape(-1, 4)

    @cached_property
    def pixels(self):
        return cv2.imread(self.path, cv2.IMREAD_GRAYSCALE if self.channels == 1 else cv2.IMREAD_COLOR_RGB)

    @cached_property
    def mean(self):
        return cv2.mean(self.pixels)

    @cached_property
    def spots(self):
        return [] if len(self.boxes) else find_spots(self.pixels)

    def view(self, matrix, centre, size):
        """The window of `size` around `centre`, from 0 to 1."""
        shift = np.subtract(size, 1) / 2 - matrix @ np.subtract(centre, 0.5)
        seen = cv2.warpAffine(self.pixels, np.column_stack([matrix, shift]), size, borderValue=self.mean)
        return np.multiply(seen, 1 / 255, dtype=np.float32).reshape(size[1], size[0], -1)


class Windows(IterableDataset):
    """Endless batches of N x C x H x W images, N x T x 4 boxes and N x T states."""

    def __init__(self, job):
        plan = job["plan"]
        self.frames = [Frame(image, job["channels"]) for image in job["images"]]
        self.batch, self.focus, self.capacity = plan["batch"], plan["focus"], job["truthCapacity"]
        self.size = (plan["window"]["width"], plan["window"]["height"])
        self.transforms = plan["augment"]["transforms"]
        ratio = plan["augment"].get("ratio")
        self.share_transformed = 1 if ratio is None else ratio / (ratio + 1)
        self.shape = (self.size[1], self.size[0], job["channels"])
        self.noise = np.random.default_rng(0).standard_normal(NOISE_STARTS + math.prod(self.shape), np.float32)

    def place(self, frame, matrix):
        """The window stays inside a larger frame, and a smaller frame inside the window."""
        reach = np.abs(np.linalg.inv(matrix)) @ self.size / 2
        far = frame.pixels.shape[1::-1] - reach
        draw = np.array([random.random(), random.random()])
        if len(frame.boxes) > 0 and random.random() < self.focus:
            box = random.choice(frame.boxes)
            centre = box[2:] - reach + draw * (2 * reach - (box[2:] - box[:2]))
        else:
            centre = draw * (far + 3 * reach) - reach
        return centre.clip(np.minimum(reach, far), np.maximum(reach, far))

    def adjust_levels(self, window, transforms):
        for transform in transforms:
            kind = transform["kind"]
            if kind == "gray_gain":
                window *= log_uniform(transform)
            elif kind == "contrast":
                factor, mean = log_uniform(transform), window.mean()
                window *= factor
                window += mean * (1 - factor)
            elif kind == "brightness":
                window += random.uniform(-1, 1) * transform["shift"]
            elif kind == "noise":
                run = self.noise[random.randrange(NOISE_STARTS) :][: window.size]
                window += run.reshape(self.shape) * random.uniform(0, transform["std"])
            elif kind not in GEOMETRIC | {"paste"}:
                raise ValueError(f"the twins' loader has no transform `{kind}`")
        return window.clip(0, 1, out=window)

    def draw(self, frame, donors):
        """A window, and a (box, state) for each target that it shows."""
        transforms = self.transforms if random.random() < self.share_transformed else []
        matrix = draw_matrix(transforms)
        centre = self.place(frame, matrix)
        window = frame.view(matrix, centre, self.size)
        shown = []
        for box in frame.boxes:
            middle = matrix @ ((box[:2] + box[2:]) / 2 - centre) + np.divide(self.size, 2)
            radii = np.hypot(*(matrix * (box[2:] - box[:2]) / 2).T)
            low, high = np.maximum(middle - radii, 0), np.minimum(middle + radii, self.size)
            if min(high - low) > 0.01:
                whole = math.prod(high - low) >= LEAST_SHARE_SEEN * math.prod(2 * radii)
                shown.append(([*low, *high], REAL if whole else IGNORED))
        for transform in transforms:
            if transform["kind"] == "paste":
                taken = [box for box, _ in shown]
                shown += [
                    (box, REAL) for box in paste(window, taken, donors, transform, lambda: draw_matrix(transforms))
                ]
        return self.adjust_levels(window, transforms), shown

    def __iter__(self):
        cv2.setNumThreads(0)
        order = []
        while True:
            while len(order) < self.batch:
                order = random.sample(self.frames, len(self.frames)) + order
            frames = [order.pop() for _ in range(self.batch)]
            images = np.empty((self.batch, *self.shape), np.float32)
            truth = np.tile(np.float32([0, 0, 1, 1]), (self.batch, self.capacity, 1))
            state = np.zeros((self.batch, self.capacity), np.float32)
            for slot, frame in enumerate(frames):
                images[slot], shown = self.draw(frame, frames)
                for row, (box, kind) in enumerate(shown):
                    truth[slot, row], state[slot, row] = box, kind
            yield torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(truth), torch.from_numpy(state)


def open_loader(job, workers):
    return DataLoader(Windows(job), batch_size=None, num_workers=workers)
