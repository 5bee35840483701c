"""Compares a result with PyTorch's, under a bound that follows from the types and the length of the sums."""

import math

import torch
from torch import Tensor

from tilework._core import Error
from tilework.torch._job import Work
from tilework.torch._rules.quantised import FP8_TYPES

#: PyTorch may round to the result's type after the product, the addition, the activation and a split of K.
_ROUNDINGS = 4
#: What two kernels may lose between them in each term, by PyTorch's setting for f32.
_REDUCED_F32_ERRORS = {"tf32": 2**-9, "bf16": 2**-7}
#: Hopper's matrix unit sums FP8 in about 14 bits.
_FP8_ERROR = 2**-9


class Mismatch(Error):
    """With `verify=True`, a result differs from PyTorch's by more than rounding explains."""


def _bound(work: Work, dtype: torch.dtype, size: Tensor, sums: Tensor, added: Tensor | float) -> Tensor:
    result = torch.finfo(dtype)
    accumulator = torch.finfo(torch.float64 if work.dtype == torch.float64 else torch.float32)
    term_error = (
        _FP8_ERROR if work.dtype in FP8_TYPES else _REDUCED_F32_ERRORS.get(work.f32_precision or "", 0)
    )
    root = math.sqrt(max(work.k, 1))
    # Errors of random sign grow with √K. Those of one sign grow with K, but only with the sum itself.
    accumulation = accumulator.eps * (4 * root * sums + work.k / 2 * (size + added))
    if dtype in FP8_TYPES:
        rounding = result.eps * (size + result.tiny)
    else:
        rounding = _ROUNDINGS * result.eps * (size + added + sums / root) + result.tiny
    return accumulation + rounding + term_error * sums


def _agreement(ours: Tensor, theirs: Tensor, work: Work, sums: Tensor, added: Tensor | float) -> Tensor:
    if not ours.is_floating_point():
        return ours == theirs
    # One sum may just overflow where the other just does not.
    largest = torch.finfo(ours.dtype).max
    x, y = ours.double().clamp(-largest, largest), theirs.double().clamp(-largest, largest)
    bound = _bound(work, ours.dtype, y.abs(), sums, added)
    # Whether infinite inputs give infinity or NaN depends on the order of the sum.
    neither_finite = ~ours.double().isfinite() & ~theirs.double().isfinite() & ~bound.isfinite()
    return (x == y) | ((x - y).abs() <= bound.nan_to_num(0, 0)) | neither_finite | (sums < 0)


def _check_kinds(call: str, ours: Tensor, theirs: Tensor) -> None:
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        raise Mismatch(
            f"{call}: the result is {ours.dtype} of shape {tuple(ours.shape)}, "
            f"and PyTorch's is {theirs.dtype} of shape {tuple(theirs.shape)}"
        )


def _report(call: str, ours: Tensor, theirs: Tensor, wrong: Tensor) -> None:
    if count := int(wrong.sum()):
        first = tuple(wrong.nonzero()[0].tolist())
        raise Mismatch(
            f"{call}: {count} of {wrong.numel()} elements differ from PyTorch's; the first, at {first}, "
            f"is {ours[first].item():.9g} for {theirs[first].item():.9g}"
        )


def compare(call: str, ours: Tensor, theirs: Tensor, work: Work, sums: Tensor, added: Tensor | float) -> None:
    """`sums` and `added` are what `Job.magnitudes` gave."""
    _check_kinds(call, ours, theirs)
    _report(call, ours, theirs, ~_agreement(ours, theirs, work, sums, added))


def compare_within(call: str, ours: Tensor, theirs: Tensor, bound: float) -> None:
    """Elements that PyTorch leaves without a finite value may be anything."""
    _check_kinds(call, ours, theirs)
    is_close = (ours.double() - theirs.double()).abs() <= bound + torch.finfo(ours.dtype).tiny
    _report(call, ours, theirs, ~is_close & theirs.isfinite())
