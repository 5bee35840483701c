"""The rules for floating-point products: mm, bmm and mv, and their forms that add to a tensor."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from tilework.torch._job import Job, Place, Sizes, Work, require
from tilework.torch._rules.tensors import multiplier, norm_products
from tilework.torch_ops._gemm.product import REAL_TYPES

Ranks = tuple[int, int]
MATRICES: Ranks = (2, 2)
BATCHES: Ranks = (3, 3)
MATRIX_AND_VECTOR: Ranks = (2, 1)


def _read_factors(ranks: Ranks, place: Place, a: Tensor, b: Tensor) -> tuple[Work, Sizes]:
    """Returns the work and the result's shape."""
    require(a.dtype == b.dtype, "the factors' types differ")
    require(a.dtype in REAL_TYPES, f"the type is {a.dtype}")
    require((a.dim(), b.dim()) == ranks, "the factors have the wrong number of axes")
    *batch, m, k = a.shape
    require(b.shape[: len(batch) + 1] == (*batch, k), "the factors' shapes do not fit")
    columns = b.shape[len(batch) + 1 :]
    # On a GPU, PyTorch never multiplies by a vector in TF32.
    has_setting = a.dtype == torch.float32 and not (ranks == MATRIX_AND_VECTOR and place.runs_on_gpu)
    precision = place.f32_precision() if has_setting else None
    contiguous_k = a.stride(-1) == b.stride(len(batch)) == 1
    n = columns[0] if columns else 1
    work = Work(a.dtype, m, n, k, precision, contiguous_k=contiguous_k, matrices=batch[0] if batch else 1)
    return work, (*batch, m, *columns)


def _check_number(name: str, value: Any, dtype: torch.dtype) -> None:
    require(type(value) in (int, float), f"{name} is not a real number")
    # Outside this range some of PyTorch's kernels raise, and others round the number to 0 or infinity.
    limits = torch.finfo(dtype)
    least = min(limits.tiny, torch.finfo(torch.float32).tiny)
    require(value == 0 or least <= abs(value) <= limits.max, f"{name} is outside the type's range")


def _broadcasts(c: Tensor, shape: Sizes) -> bool:
    pairs = zip(reversed(c.shape), reversed(shape), strict=False)
    return c.dim() <= len(shape) and all(extent in (1, wanted) for extent, wanted in pairs)


def product(ranks: Ranks, place: Place, a: Tensor, b: Tensor, *, out: Tensor | None = None) -> Job:
    work, shape = _read_factors(ranks, place, a, b)
    return Job(
        work,
        run=multiplier(place, ("a", "b"), shape, a.dtype, out, f32_precision=work.f32_precision),
        magnitudes=lambda a, b, **_: (norm_products(a, b), 0),
    )


def added_product(
    ranks: Ranks,
    place: Place,
    c: Tensor,
    a: Tensor,
    b: Tensor,
    *,
    beta: Any = 1,
    alpha: Any = 1,
    out: Tensor | None = None,
    activation: str = "",
) -> Job:
    work, shape = _read_factors(ranks, place, a, b)
    require(c.dtype == a.dtype, "the added tensor has another type than the factors")
    require(_broadcasts(c, shape), "the added tensor does not broadcast to the result")
    _check_number("alpha", alpha, a.dtype)
    _check_number("beta", beta, a.dtype)
    require(alpha != 0, "alpha is 0, where only some of PyTorch's kernels pass on a NaN of the factors")
    # Resizing would change c too, if the two are one tensor.
    require(out is None or out.shape == shape or c.numel() > 0, "out and the added tensor are both empty")
    return Job(
        work,
        run=multiplier(
            place,
            ("c", "a", "b"),
            shape,
            a.dtype,
            out,
            alpha=alpha,
            beta=beta,
            activation=activation,
            f32_precision=work.f32_precision,
        ),
        magnitudes=lambda c, a, b, **_: (
            abs(alpha) * norm_products(a, b),
            (beta * c.double()).abs() if beta else 0,
        ),
    )


def added_in_place(ranks: Ranks, place: Place, c: Tensor, a: Tensor, b: Tensor, **numbers: Any) -> Job:
    _, shape = _read_factors(ranks, place, a, b)
    require(c.shape == shape, "the tensor to change has another shape than the result")
    job = added_product(ranks, place, c, a, b, out=c, **numbers)
    return replace(job, run=lambda c, a, b, **_: job.run(c, a, b, out=c))


def activated_product(
    place: Place, c: Tensor, a: Tensor, b: Tensor, *, use_gelu: bool = False, **others: Any
) -> Job:
    # PyTorch's GPU kernel has cuBLASLt's GELU, which is the approximation by tanh.
    gelu = "gelu_tanh" if place.on_gpu else "gelu"
    job = added_product(MATRICES, place, c, a, b, activation=gelu if use_gelu else "relu", **others)
    require(job.work.k > 0, "K is 0, where only some of PyTorch's kernels apply the activation")
    return job
