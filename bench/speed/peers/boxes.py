"""What the twins share. N is the batch, A the anchors, T the truth's capacity. Boxes are corners, in pixels."""

import math

import torch
from torch import nn
from torchvision.ops import nms

REAL, IGNORED = 1, 2
LARGEST_LOG_GROWTH = math.log(1000 / 16)


def anchor_grid(levels):
    """A x 4, centred on their cells: by level, then row, column and shape."""
    parts = []
    for level in levels:
        rows, columns = torch.arange(level["grid"]["height"]), torch.arange(level["grid"]["width"])
        centres = (torch.cartesian_prod(rows, columns).flip(1)[:, None] + 0.5) * level["stride"]
        halves = torch.tensor([[shape["width"], shape["height"]] for shape in level["shapes"]]) / 2
        parts.append(torch.cat([centres - halves, centres + halves], -1).reshape(-1, 4))
    return torch.cat(parts)


def per_anchor(maps, columns):
    return torch.cat([x.permute(0, 2, 3, 1).reshape(x.shape[0], -1, columns) for x in maps], 1)


def imagenet(image):
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    return (image - mean[:, None, None]) / deviation[:, None, None]


def centres(boxes):
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sides(boxes):
    return boxes[..., 2:] - boxes[..., :2]


def area(boxes):
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def encode(boxes, anchors):
    return torch.cat([(centres(boxes) - centres(anchors)) / sides(anchors), (sides(boxes) / sides(anchors)).log()], -1)


def decode(deltas, anchors):
    centre = deltas[..., :2] * sides(anchors) + centres(anchors)
    half = deltas[..., 2:].clamp(max=LARGEST_LOG_GROWTH).exp() * (sides(anchors) / 2)
    return torch.cat([centre - half, centre + half], -1)


def shared_area(a, b):
    width = torch.minimum(a[..., 2], b[..., 2]) - torch.maximum(a[..., 0], b[..., 0])
    height = torch.minimum(a[..., 3], b[..., 3]) - torch.maximum(a[..., 1], b[..., 1])
    return width.relu() * height.relu()


def iou(a, b):
    shared = shared_area(a, b)
    return shared / (area(a) + area(b) - shared + 1e-6)


def giou(a, b):
    """torchvision's indexes by a mask, which torch.compile cannot keep in one graph."""
    shared = shared_area(a, b)
    union = area(a) + area(b) - shared + 1e-6
    around = area(torch.cat([torch.minimum(a[..., :2], b[..., :2]), torch.maximum(a[..., 2:], b[..., 2:])], -1))
    return shared / union + union / (around + 1e-6) - 1


def take(rows, indices):
    """N x R x C rows, by N x K indices."""
    return rows.gather(1, indices[..., None].expand(-1, -1, rows.shape[2]))


def assign(anchors, truth, state, claims, priority):
    """From N x T x A claims: each anchor's box, whether it is positive, and whether an ignored box excuses it."""
    owner = priority.masked_fill(~claims, -1e30).max(1).indices
    pairs = truth[:, :, None]
    covered = shared_area(anchors, pairs) >= torch.minimum(area(anchors), area(pairs)) / 2
    return take(truth, owner), claims.any(1), (covered & (state == IGNORED)[..., None]).any(1)


def match_nearest(anchors, truth, state, count):
    """Each anchor's box, and N x A masks of the positives and of all that count."""
    nearness = -(centres(anchors) - centres(truth)[:, :, None]).square().sum(-1)
    claims = (nearness >= nearness.topk(count).values[..., -1:]) & (state == REAL)[..., None]
    boxes, positive, excused = assign(anchors, truth, state, claims, nearness)
    return boxes, positive, positive | ~excused


def match(anchors, truth, state, positive, negative, best_from=0):
    """As `match_nearest`, by IoU. Each box also keeps its best anchors, of those numbered `best_from` and up."""
    overlaps = iou(anchors, truth[:, :, None]).masked_fill((state != REAL)[..., None], -1)
    eligible = overlaps.masked_fill(torch.arange(len(anchors)) < best_from, -1)
    best = (eligible > 0) & (eligible >= eligible.amax(2, keepdim=True) - 1e-6)
    boxes, claimed, excused = assign(anchors, truth, state, best | (overlaps >= positive), overlaps + best)
    return boxes, claimed, claimed | (~excused & (overlaps.amax(1) < negative))


def sample(positive, valid, count, max_positive):
    """N x count indices: up to `max_positive` positives, then negatives."""
    keys = torch.rand(positive.shape)
    bound = keys.masked_fill(~positive, -1).topk(max_positive).values[:, -1:]
    return torch.where(positive & (keys >= bound), 2, keys.masked_fill(positive | ~valid, -1)).topk(count).indices


class SingleStage(nn.Module):
    """A subclass gives `dense`, from images to N x A x 1 logits and N x A x 4 deltas, and `losses`."""

    def __init__(self, job):
        super().__init__()
        self.rule = job["rule"]
        self.nms_limits = [self.rule["keep"]]
        self.register_buffer("anchors", anchor_grid(job["levels"]), persistent=False)

    def compile_for_training(self):
        self.losses = torch.compile(self.losses, dynamic=False, fullgraph=True)

    def forward(self, image):
        """One image's best boxes and scores. Only the candidates are decoded."""
        logits, deltas = self.dense(image)
        logits, best = logits.flatten().topk(self.rule["candidates"])
        height, width = map(int, image.shape[2:])
        boxes = decode(deltas[0][best], self.anchors[best]).relu().minimum(torch.tensor([width, height] * 2).float())
        scores = logits.sigmoid()
        kept = nms(boxes, scores, self.rule["nmsIou"])[: self.rule["keep"]]
        return boxes[kept], scores[kept]
