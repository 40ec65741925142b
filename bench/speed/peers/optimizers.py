"""A spec's optimiser, as a list of PyTorch's. Decay spares biases and batch-norm weights."""

import torch

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
LEAST_SIDE = 16


class Muon(torch.optim.Optimizer):
    """PyTorch's own takes no convolution filters, and computes in bfloat16."""

    @torch.no_grad()
    def step(self):
        a, b, c = NEWTON_SCHULZ
        rate, momentum, decay = (self.defaults[name] for name in ("rate", "momentum", "weightDecay"))
        for weight in self.param_groups[0]["params"]:
            if weight not in self.state:
                self.state[weight] = torch.zeros_like(weight)
            velocity = self.state[weight].lerp_(weight.grad, 1 - momentum)
            direction = velocity.lerp(weight.grad, 1 - momentum).flatten(1)
            tall = direction.shape[0] > direction.shape[1]
            x = (direction.T if tall else direction) / (direction.norm() + 1e-7)
            for _ in range(5):
                gram = x @ x.T
                x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
            update = (x.T if tall else x).reshape(weight.shape)
            weight.mul_(1 - rate * decay).sub_(update, alpha=rate * 0.2 * max(x.shape) ** 0.5)


def open_optimizers(weights, settings):
    kind, rate = settings["kind"], settings["rate"]
    wide, decayed, spared = [], [], []
    for weight in weights:
        is_wide = kind == "muon" and min(len(weight), weight[0].numel()) >= LEAST_SIDE
        (wide if is_wide else decayed if weight.ndim > 1 else spared).append(weight)
    groups = [{"params": decayed, "weight_decay": settings["weightDecay"]}, {"params": spared, "weight_decay": 0}]
    if kind == "sgd":
        return [torch.optim.SGD(groups, rate, momentum=settings["momentum"], fused=True)]
    if kind not in ("adamw", "muon"):
        raise ValueError(f"the twins have no optimiser `{kind}`")
    adamw = torch.optim.AdamW(groups, rate, (settings["beta1"], settings["beta2"]), fused=True)
    return [adamw, Muon(wide, settings)] if wide else [adamw]
