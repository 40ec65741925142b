"""The twin of specs/scout.suav. Its anchors, batch, crop, augmentation and optimiser come from the spec."""

import torch.nn.functional as F
from boxes import SingleStage, decode, giou, iou, match_nearest, per_anchor
from torch import nn


def unit(inputs, outputs, kernel=3, stride=1):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Merge(nn.Module):
    def __init__(self, coarse, fine):
        super().__init__()
        self.narrow = unit(coarse, fine, kernel=1)

    def forward(self, coarse, fine):
        return fine + F.interpolate(self.narrow(coarse), scale_factor=2, mode="nearest")


class Twin(SingleStage):
    def __init__(self, job):
        super().__init__(job)
        self.stage4 = nn.Sequential(unit(1, 16, stride=2), unit(16, 24, stride=2), unit(24, 24))
        self.stage8 = nn.Sequential(unit(24, 48, stride=2), unit(48, 48))
        self.stage16 = nn.Sequential(unit(48, 64, stride=2), unit(64, 64), unit(64, 64))
        self.merge8 = Merge(64, 48)
        self.merge4 = Merge(48, 24)
        self.neck = unit(24, 32)
        self.score = nn.Conv2d(32, 1, 1)
        self.locate = nn.Conv2d(32, 4, 1)

    def dense(self, image):
        c4 = self.stage4(image)
        c8 = self.stage8(c4)
        features = self.neck(self.merge4(self.merge8(self.stage16(c8), c8), c4))
        return per_anchor([self.score(features)], 1), per_anchor([self.locate(features)], 4)

    def losses(self, image, truth, state):
        logits, deltas = self.dense(image)
        logits, found = logits[..., 0], decode(deltas, self.anchors)
        boxes, positive, valid = match_nearest(self.anchors, truth, state, count=5)
        positives = positive.sum().clamp(min=1)
        quality = iou(found.detach(), boxes).clamp(min=0.1) * positive
        entropy = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        return {
            "cls": ((logits.sigmoid() - quality).square() * entropy * valid).sum() / positives,
            "loc": 2 * ((1 - giou(found, boxes)) * positive).sum() / positives,
        }
