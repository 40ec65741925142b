"""Prints the machine's best float32 matrix-multiply rate, in operations a second, over two BLAS libraries."""

import json
import timeit

import numpy as np
import torch

SIDE = 2048

a, b = np.random.default_rng(0).random((2, SIDE, SIDE), np.float32)
products = {"NumPy": lambda: a @ b, "PyTorch": lambda: torch.from_numpy(a) @ torch.from_numpy(b)}
rates = {name: 2 * SIDE**3 / min(timeit.repeat(product, number=1, repeat=12)) for name, product in products.items()}
best = max(rates, key=rates.get)
print(json.dumps({"library": best, "flops": rates[best]}))
