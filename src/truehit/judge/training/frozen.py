"""Products with frozen weights. On x86 CPUs they run in int8, forwards and backwards, which is faster."""

import platform
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from truehit.judge.graph import WEIGHT_LEVELS


class _Int8Matrix:
    """`x @ weight.T`, quantised as `judge.graph` does it."""

    def __init__(self, weight: Tensor) -> None:
        self._scales = weight.abs().amax(1).clamp_min(1e-12) / WEIGHT_LEVELS
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        levels = (weight / self._scales[:, None]).round().to(torch.int8).contiguous()
        self._packed = torch.ops.onednn.qlinear_prepack(levels, [400, weight.shape[1]])  # A usual batch.

    def times(self, x: Tensor) -> Tensor:
        step = x.abs().amax(1, keepdim=True).clamp_min(1e-30) / 127
        levels = torch.addcdiv(torch.tensor(128.5), x, step).to(torch.uint8)
        weight = (self._packed, self._scales, self._zeros)
        product = torch.ops.onednn.qlinear_pointwise(levels, 1.0, 128, *weight, None, 1.0, 0, x.dtype, "none", [], "")
        return product.mul_(step)


class _Int8Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: _Int8Matrix, transposed: _Int8Matrix) -> Tensor:
        ctx.transposed = transposed
        return matrix.times(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transposed.times(gradient), None, None


def frozen_product(weight: Tensor) -> Callable[[Tensor], Tensor]:
    """The function `x @ weight.T`, for rows of `x`."""
    if weight.is_cpu and platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available():
        matrices = _Int8Matrix(weight), _Int8Matrix(weight.T)
        return lambda x: _Int8Product.apply(x, *matrices)
    return lambda x: x @ weight.T
