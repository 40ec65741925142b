"""Prints the machine's best float32 matrix-multiply rate, in operations a second, over three libraries."""

import json
import timeit

import numpy as np
import torch

SIDE = 2048

a, b = np.random.default_rng(0).random((2, SIDE, SIDE), np.float32)
# A 1x1 convolution with its channels last is the same product, and reaches oneDNN, which BLAS builds can trail by half.
cells, filters = torch.from_numpy(a).reshape(1, 32, -1, SIDE).permute(0, 3, 1, 2), torch.from_numpy(b)[..., None, None]
products = {
    "NumPy": lambda: a @ b,
    "PyTorch": lambda: torch.from_numpy(a) @ torch.from_numpy(b),
    "oneDNN": lambda: torch.conv2d(cells, filters),
}
rates = {name: 2 * SIDE**3 / min(timeit.repeat(product, number=1, repeat=12)) for name, product in products.items()}
best = max(rates, key=rates.get)
print(json.dumps({"library": best, "flops": rates[best]}))
