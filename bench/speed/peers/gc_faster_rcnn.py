"""The twin of specs/gc-faster-rcnn.suav, from torchvision's Faster R-CNN parts."""

import torch
from backbones import Backbone
from boxes import REAL, anchor_grid, imagenet
from torch import nn
from torchvision.models.detection.faster_rcnn import TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import RoIHeads
from torchvision.models.detection.rpn import RegionProposalNetwork, RPNHead
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

WIDTH = 256
LEVELS = ["p2", "p3", "p4", "p5"]
PER_LEVEL, PROPOSALS = 2000, 1000


def excite(inputs):
    return nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 2048), nn.Sigmoid())


class BoxHead(TwoMLPHead):
    """Unlike torchvision's, one box refinement serves all classes."""

    def __init__(self):
        super().__init__(WIDTH * 7 * 7, 1024)
        self.cls_score = nn.Linear(1024, 2)
        self.bbox_pred = nn.Linear(1024, 4)

    def forward(self, crops):
        hidden = super().forward(crops)
        return self.cls_score(hidden), self.bbox_pred(hidden).repeat(1, 2)


class Twin(nn.Module):
    # torchvision's pooling is half a cell off ours, so the second stage's results are close, not equal.
    tolerance = 0.1
    renamed = {"roi.head.": "roi.box_head."}

    def __init__(self, job):
        super().__init__()
        rule = job["rule"]
        self.nms_limits = [PROPOSALS, rule["keep"]]
        self.backbone = Backbone([3, 4, 6, 2], groups=32, width_per_group=4)
        self.gse = nn.ModuleDict({"from_picture": excite(3), "from_shallow": excite(256)})
        self.fpn = FeaturePyramidNetwork([256, 512, 1024, 2048], WIDTH)
        # torchvision's generator would round the anchors, and put them on their cells' corners.
        anchors = anchor_grid(job["levels"])
        self.rpn = RegionProposalNetwork(
            anchor_generator=lambda images, _: [anchors] * len(images.image_sizes),
            head=RPNHead(WIDTH, len(job["levels"][0]["shapes"])),
            fg_iou_thresh=0.7,
            bg_iou_thresh=0.3,
            batch_size_per_image=256,
            positive_fraction=0.5,
            pre_nms_top_n={"training": PER_LEVEL, "testing": PER_LEVEL},
            post_nms_top_n={"training": PROPOSALS, "testing": PROPOSALS},
            nms_thresh=0.7,
        )
        self.roi = RoIHeads(
            box_roi_pool=MultiScaleRoIAlign(LEVELS, output_size=7, sampling_ratio=2),
            box_head=BoxHead(),
            box_predictor=nn.Identity(),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=512,
            positive_fraction=0.25,
            bbox_reg_weights=(10, 10, 5, 5),
            score_thresh=rule["threshold"],
            nms_thresh=rule["nmsIou"],
            detections_per_img=rule["keep"],
        )

    def train(self, mode=True):
        """The batch norms keep their stored statistics, and still learn their scales and shifts."""
        super().train(mode)
        self.backbone.eval()
        return self

    def compile_for_training(self):
        """Past the RPN's head, shapes depend on the data."""
        self.pyramid = torch.compile(self.pyramid, dynamic=False)
        self.rpn.head.compile(dynamic=False)

    def pyramid(self, image):
        pixels = imagenet(image)
        c2, c3, c4, c5 = self.backbone(pixels)
        weights = self.gse["from_picture"](pixels.amax((2, 3))) * self.gse["from_shallow"](c2.mean((2, 3)))
        return self.fpn(dict(zip(LEVELS, (c2, c3, c4, c5 * weights[..., None, None]), strict=True)))

    def stages(self, image, targets=None):
        images = ImageList(image, [tuple(map(int, image.shape[2:]))] * len(image))
        pyramid = self.pyramid(image)
        proposals, rpn_losses = self.rpn(images, pyramid, targets)
        found, roi_losses = self.roi(pyramid, proposals, images.image_sizes, targets)
        return found, rpn_losses | roi_losses

    def losses(self, image, truth, state):
        real = [boxes[kinds == REAL] for boxes, kinds in zip(truth, state, strict=True)]
        _, terms = self.stages(image, [{"boxes": boxes, "labels": torch.ones(len(boxes)).long()} for boxes in real])
        return terms

    def forward(self, image):
        [found], _ = self.stages(image)
        return found["boxes"], found["scores"]
