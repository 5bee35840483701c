"""The rule for `_grouped_mm`."""

from itertools import pairwise

import torch
from torch import Tensor

from tilework.torch._job import Job, Place, Sizes, Work, require
from tilework.torch._rules.tensors import dense_strides, multiplier, norm_products

_TYPES = (torch.float16, torch.bfloat16, torch.float32)
#: PyTorch asks this of the factors' rows or columns, and pads the result's rows to it.
_ALIGNMENT_BYTES = 16


def _is_aligned(factor: Tensor) -> bool:
    (rows, columns), (row_stride, column_stride) = factor.shape[-2:], factor.stride()[-2:]
    if row_stride == 1 and column_stride >= max(rows, 1):
        pitch = column_stride
    elif column_stride == 1 and row_stride >= max(columns, 1):
        pitch = row_stride
    else:
        return False
    return factor.data_ptr() % _ALIGNMENT_BYTES == pitch * factor.itemsize % _ALIGNMENT_BYTES == 0


def _padded_strides(shape: Sizes, dtype: torch.dtype) -> Sizes:
    step = 1 if torch.version.hip else _ALIGNMENT_BYTES // dtype.itemsize
    return dense_strides((*shape[:-1], -(-shape[-1] // step) * step))


def _magnitudes(a: Tensor, b: Tensor, offsets: Tensor | None = None, *_: object) -> tuple[Tensor, float]:
    if offsets is None:
        return norm_products(a, b), 0
    groups = [slice(*ends) for ends in pairwise([0, *offsets.tolist()])]
    if a.dim() == b.dim():
        return torch.stack([norm_products(a[:, group], b[group]) for group in groups]), 0
    norms = a.new_full((a.shape[-2], b.shape[-1]), -1, dtype=torch.float64)
    for index, group in enumerate(groups):
        if a.dim() == 2:
            norms[group] = norm_products(a[group], b[index])
        else:
            norms[:, group] = norm_products(a[index], b[:, group])
    return norms, 0


def grouped_product(
    place: Place,
    a: Tensor,
    b: Tensor,
    offsets: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Job:
    require(a.dtype == b.dtype and out_dtype in (None, a.dtype), "the types differ")
    require(a.dtype in _TYPES, f"the type is {a.dtype}")
    require(bias is None, "there is a bias")
    require({a.dim(), b.dim()} <= {2, 3}, "the factors have the wrong number of axes")
    (m, k), (depth, n) = a.shape[-2:], b.shape[-2:]
    counts = {len(factor) for factor in (a, b) if factor.dim() == 3}
    require((offsets is None) == (a.dim() == b.dim() == 3), "offsets are missing, or have nothing to cut")
    if offsets is not None:
        require(offsets.dim() == 1 and offsets.dtype == torch.int32, "offsets are not a vector of int32")
        counts.add(len(offsets))
    require(k == depth and len(counts) == 1, "the factors' shapes do not fit")
    groups = counts.pop()
    require(groups > 0 and n > 0 and (m > 0 or a.dim() != b.dim()), "the result is empty")
    require(_is_aligned(a) and _is_aligned(b), "PyTorch wants rows or columns aligned to 16 bytes")

    shape = (groups, m, n) if a.dim() == b.dim() else (m, n)
    precision = place.f32_precision() if a.dtype == torch.float32 else None
    parameters, strides = ("a", "b", "offsets"), _padded_strides(shape, a.dtype)
    return Job(
        Work(a.dtype, m, n, k, precision),
        run=multiplier(place, parameters, shape, a.dtype, None, strides=strides, f32_precision=precision),
        magnitudes=_magnitudes,
    )
