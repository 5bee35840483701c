"""Pieces that the rules for all matrix products share."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from tilework._core import Multiplier
from tilework.torch._job import Place, Sizes, require


def multiplier(
    place: Place,
    *,
    alpha: float = 1,
    beta: float = 0,
    activation: str = "",
    f32_precision: str | None = None,
    fast_accumulation: bool = False,
) -> Multiplier:
    precision = "tf32" if f32_precision == "tf32" else "f32"
    allocate = place.allocator()

    def workspace(count: int) -> Tensor:
        return allocate((count,), (1,), torch.uint8)

    return Multiplier(alpha, beta, activation, precision, fast_accumulation, place.device, workspace)


def dense_strides(shape: Sizes) -> Sizes:
    return tuple(math.prod(max(extent, 1) for extent in shape[axis + 1 :]) for axis in range(len(shape)))


def destination(
    place: Place, shape: Sizes, dtype: torch.dtype, out: Tensor | None
) -> Callable[[Tensor | None], Tensor]:
    """Returns a function from a call's `out` to the tensor that it writes."""
    if out is None:
        allocate = place.allocator()
        strides = dense_strides(shape)
        return lambda _: allocate(shape, strides, dtype)
    require(out.dtype == dtype, "out has another type than the result")
    # PyTorch resizes any `out`, but warns unless it is empty.
    require(out.shape == shape or out.numel() == 0, "out has elements, and another shape than the result")

    def resized(given: Tensor | None) -> Tensor:
        assert given is not None
        return given if given.shape == shape else given.resize_(shape)

    return resized


def norm_products(a: Tensor, b: Tensor) -> Tensor:
    """‖row‖ · ‖column‖ for each element of a @ b, which no partial sum exceeds."""
    rows: Tensor = torch.linalg.vector_norm(a.double(), dim=-1)
    columns: Tensor = torch.linalg.vector_norm(b.double(), dim=max(b.dim() - 2, 0))
    return rows * columns if b.dim() == 1 else rows[..., :, None] * columns[..., None, :]
