"""The twin of specs/fusion.suav."""

import torch.nn.functional as F
from backbones import Backbone
from boxes import SingleStage, encode, imagenet, match, per_anchor, sample, take
from torch import nn

WIDTH = 256


def up(x, like):
    return F.interpolate(x, size=[int(side) for side in like.shape[2:]], mode="bilinear")


def head_path(outputs):
    return nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 3, 1, 1), nn.ReLU(inplace=True), nn.Conv2d(WIDTH, outputs, 3, 1, 1))


class Twin(SingleStage):
    def __init__(self, job):
        super().__init__(job)
        per_cell = len(job["levels"][0]["shapes"])
        self.backbone = Backbone([3, 4, 6, 3])
        first = self.backbone.layer1[0]
        first.conv2.stride = first.downsample[0].stride = (2, 2)
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH))
            for inputs in (2048, 1024, 512)
        )
        self.heads = nn.ModuleList(
            nn.ModuleDict({"cls": head_path(per_cell), "loc": head_path(4 * per_cell)}) for _ in range(3)
        )

    def dense(self, image):
        _, c3, c4, c5 = self.backbone(imagenet(image))
        f1, f2, f3 = (lateral(x) for lateral, x in zip(self.lateral, (c5, c4, c3), strict=True))
        scale1, scale2 = up(f1, f3), up((up(f1, f2) + f2) / 2, f3)
        scale3 = (scale1 + up(f2, f3) + f3) / 3
        maps = [x.relu() for x in (scale1, scale2, scale3 + scale1 + scale2)]
        logits, deltas = ([head[path](x) for head, x in zip(self.heads, maps, strict=True)] for path in ("cls", "loc"))
        return per_anchor(logits, 1), per_anchor(deltas, 4)

    def losses(self, image, truth, state):
        logits, deltas = self.dense(image)
        finest = 2 * len(self.anchors) // 3
        _, positive, valid = match(self.anchors, truth, state, positive=0.7, negative=0.2, best_from=finest)
        picked = sample(positive, valid, count=128, max_positive=64)
        boxes, overlapping, valid = match(self.anchors, truth, state, positive=0.2, negative=0.2)
        near = sample(overlapping, valid, count=128, max_positive=128)
        errors = F.smooth_l1_loss(take(deltas, near), encode(take(boxes, near), self.anchors[near]), reduction="none")
        return {
            "cls": F.binary_cross_entropy_with_logits(take(logits, picked), take(positive[..., None], picked).float()),
            "loc": (errors * take(overlapping[..., None], near)).sum() / near.numel(),
        }
