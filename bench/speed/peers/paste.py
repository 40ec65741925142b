"""The `paste` transform: targets and unlabelled spots from a batch's frames, added to a window."""

import random

import cv2
import numpy as np

FEATHER, ATTEMPTS, CELL, MOST_SPOTS = 4, 8, 8, 4


def touches(a, b):
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def find_spots(pixels):
    """A (box, weight) for the few cells that stand out most from a square ring around them."""
    grey = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    found = []
    for levels in (grey, ~grey):
        peaks = cv2.dilate(levels, np.ones((CELL, CELL)), anchor=(0, 0))[::CELL, ::CELL] / np.float32(255)
        for ring in (2, 4):
            square = np.ones((2 * ring + 1, 2 * ring + 1), np.uint8)
            border = square.copy()
            border[1:-1, 1:-1] = 0
            highest, lowest = cv2.dilate(peaks, border), cv2.erode(peaks, border)
            strength = (peaks - highest) / (highest - lowest + 0.02) * (peaks == cv2.dilate(peaks, square))
            for row, column in (np.argwhere(strength[ring:-ring, ring:-ring] >= 0.5) + ring).tolist():
                x, y, reach = (column + 0.5) * CELL, (row + 0.5) * CELL, (ring - 0.5) * CELL
                found.append((float(strength[row, column]), [x - reach, y - reach, x + reach, y + reach]))
    spots, taken = [], []
    for strength, box in sorted(found, reverse=True):
        if len(spots) < MOST_SPOTS and not any(touches(box, other) for other in taken):
            spots.append((box, min(strength, 3) ** 2))
            taken.append(box)
    return spots


def fade(length):
    steps = np.arange(length, dtype=np.float32)
    return np.minimum(np.minimum(steps, steps[::-1]) / FEATHER, 1)


def cut(frame, box, matrix):
    """What the box adds to its background, and the box's radii in that patch."""
    x1, y1, x2, y2 = box
    radii = np.hypot(*(matrix * [(x2 - x1) / 2, (y2 - y1) / 2]).T)
    width, height = (2 * np.ceil(radii + FEATHER).astype(int)).tolist()
    patch = frame.view(matrix, [round((x1 + x2) / 2), round((y1 + y2) / 2)], (width, height))
    left, right = (patch[:, :1] + patch[:, 1:2]) / 2, (patch[:, -2:-1] + patch[:, -1:]) / 2
    patch -= left + (right - left) * ((np.arange(width, dtype=np.float32)[:, None] - 0.5) / (width - 2))
    return patch * (fade(height)[:, None] * fade(width))[..., None], radii.tolist()


def paste(window, taken, donors, transform, draw_matrix):
    """Changes `window` clear of the boxes in `taken`, and returns the pasted targets' boxes."""
    targets = [(frame, box, True, 1) for frame in donors for box in frame.boxes.tolist()]
    spots = [(frame, box, False, weight) for frame in donors for box, weight in frame.spots]
    cuttings = []
    for choices, most in ((targets, transform["targets"]), (spots, transform["distractors"])):
        if choices:
            cuttings += random.choices(choices, [choice[3] for choice in choices], k=random.randint(0, most))

    pasted = []
    for frame, box, is_target, _ in cuttings:
        patch, (across, down) = cut(frame, box, draw_matrix())
        height, width, _ = patch.shape
        if height > window.shape[0] or width > window.shape[1]:
            continue
        for _ in range(ATTEMPTS):
            left, top = random.randint(0, window.shape[1] - width), random.randint(0, window.shape[0] - height)
            place = [left, top, left + width, top + height]
            if any(touches(place, other) for other in taken):
                continue
            under = window[top : top + height, left : left + width]
            kept = (under + patch).clip(0, 1) - under
            if np.vdot(kept, kept) < np.vdot(patch, patch) / 2:
                continue
            under += kept
            taken.append(place)
            if is_target:
                x, y = left + width / 2, top + height / 2
                pasted.append([x - across, y - down, x + across, y + down])
            break
    return pasted
