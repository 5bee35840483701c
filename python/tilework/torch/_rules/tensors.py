"""Pieces that the rules for all matrix products share."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tilework._core import Multiplier
from tilework.torch._job import Place, Sizes, require


def dense_strides(shape: Sizes) -> Sizes:
    return tuple(math.prod(max(extent, 1) for extent in shape[axis + 1 :]) for axis in range(len(shape)))


def multiplier(
    place: Place,
    parameters: Sequence[str],
    shape: Sizes,
    dtype: torch.dtype,
    out: Tensor | None,
    *,
    strides: Sizes | None = None,
    alpha: float = 1,
    beta: float = 0,
    activation: str = "",
    f32_precision: str | None = None,
    fast_accumulation: bool = False,
) -> Callable[..., Tensor]:
    """A job's `run`, whose result has this shape and type, and is dense unless `out` or `strides` is given.

    `parameters` names the operator's first arguments as `gemm` does: a, b, c, scale_a, scale_b or offsets.
    """
    layout = (shape, strides or dense_strides(shape), dtype)
    precision = "tf32" if f32_precision == "tf32" else "f32"
    options = (alpha, beta, activation, precision, fast_accumulation, place.device)
    multiply: Callable[..., Tensor] = Multiplier(parameters, place.allocator(), layout, *options)
    require(out is None or out.dtype == dtype, "out has another type than the result")
    if out is None or out.shape == shape:
        return multiply
    # PyTorch resizes any `out`, but warns unless it is empty.
    require(out.numel() == 0, "out has elements, and another shape than the result")
    return lambda *args, out, **_: multiply(*args, out=out.resize_(shape))


def norm_products(a: Tensor, b: Tensor) -> Tensor:
    """‖row‖ · ‖column‖ for each element of a @ b, which no partial sum exceeds."""
    rows: Tensor = torch.linalg.vector_norm(a.double(), dim=-1)
    columns: Tensor = torch.linalg.vector_norm(b.double(), dim=max(b.dim() - 2, 0))
    return rows * columns if b.dim() == 1 else rows[..., :, None] * columns[..., None, :]
