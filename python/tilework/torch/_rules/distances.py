"""The rules for `_cdist_forward` and `_euclidean_dist`, which are behind `torch.cdist`."""

import itertools
import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from tilework import _core
from tilework.torch._job import Job, Place, Sizes, Work, require
from tilework.torch._rules.tensors import dense_strides

_WIDE_TYPES = (torch.float32, torch.float64)
_NARROW_TYPES = (torch.float16, torch.bfloat16)
#: PyTorch's `compute_mode`: 0 uses a product if either side has more rows than this, 1 always and 2 never.
_MOST_ROWS_WITHOUT_PRODUCT = 25


@dataclass(frozen=True)
class DistanceWork(Work):
    """tilework's distances have no batch, so each of `matrices` takes a call."""

    p: float = 2
    #: Whether PyTorch would compute it from a matrix product.
    by_product: bool = False


def _measure(work: DistanceWork, device: str | None, x: Tensor, y: Tensor, out: Tensor) -> None:
    def distances(metric: str, p: float, out: Tensor | None, kernel: str | None = None) -> Tensor:
        result: Tensor = _core.pairwise_distance(x, y, metric, p, out, None, device, kernel, None)
        return result

    if work.p == 0:
        # PyTorch counts the elements that differ, but passes on a difference of NaN, as chebyshev does.
        has_nan = distances("chebyshev", 2, None).isnan()
        distances("hamming", 2, out).mul_(work.k).round_().masked_fill_(has_nan, math.nan)
    else:
        # Who asks PyTorch for no product wants all digits, not only those that the product form promises.
        distances("minkowski", work.p, out, "direct" if work.p == 2 and not work.by_product else None)


def _fill(work: DistanceWork, device: str | None, x: Tensor, y: Tensor, result: Tensor) -> None:
    if work.k == 0 or result.numel() == 0:
        result.zero_()
    elif result.dim() == 2:
        _measure(work, device, x, y, result)
    elif work.matrices == 1:
        _measure(work, device, x.reshape(-1, work.k), y.reshape(-1, work.k), result.view(-1, work.n))
    else:
        batch = result.shape[:-2]
        x, y = x.expand(*batch, -1, -1), y.expand(*batch, -1, -1)
        for index in itertools.product(*map(range, batch)):
            _measure(work, device, x[index], y[index], result[index])


def _magnitudes(work: DistanceWork, x: Tensor, y: Tensor, *_: object, **__: object) -> tuple[Tensor, Tensor]:
    """Both kernels' errors in the sum under the root, carried through the root."""
    limits = torch.finfo(work.dtype)
    x, y = x.double(), y.double()
    distances = torch.cdist(x, y, work.p)
    x_norms, y_norms = x.norm(dim=-1)[..., :, None], y.norm(dim=-1)[..., None, :]
    sums = added = torch.zeros_like(distances)
    # Where its sums leave the type's range PyTorch is no judge, nor for NaN, on which its devices differ.
    is_defined = (x_norms + y_norms).isfinite()
    if work.by_product:
        squares = (x_norms + y_norms) ** 2 + work.k * limits.tiny
        is_defined &= squares < limits.max
        # An error e in the square is one of e / d in the distance, and never more than √e.
        sums = added = squares / distances.maximum((limits.eps * squares).sqrt())
    elif 0 < work.p < math.inf:
        powers = distances**work.p
        is_in_range = (powers > work.k * limits.tiny) & (powers < limits.max)
        is_defined &= is_in_range | (torch.cdist(x, y, math.inf) == 0)
        if work.p not in (1, 2):
            # A power loses digits with the size of its logarithm, and a root below 1 multiplies errors.
            added = (
                distances * (distances.log().abs() + (1 + math.log(max(work.k, 1))) / work.p)
            ).nan_to_num(0)
    return sums.where(is_defined, -1), added


def _batch(x: Tensor, y: Tensor) -> Sizes:
    pairs = list(itertools.zip_longest(reversed(x.shape[:-2]), reversed(y.shape[:-2]), fillvalue=1))
    require(all(1 in pair or pair[0] == pair[1] for pair in pairs), "the batches do not broadcast")
    return tuple(right if left == 1 else left for left, right in reversed(pairs))


def distances(
    place: Place, x: Tensor, y: Tensor, p: float, compute_mode: int | None, *, out: Tensor | None = None
) -> Job:
    require(x.dtype == y.dtype, "the points' types differ")
    require(x.dim() >= 2 and y.dim() >= 2 and x.shape[-1] == y.shape[-1], "the points' shapes do not fit")
    require(p >= 0 and compute_mode in (None, 0, 1, 2), "p or compute_mode is out of range")
    (m, k), n, dtype = x.shape[-2:], y.shape[-2], x.dtype
    by_product = p == 2 and (
        compute_mode == 1 or (not compute_mode and max(m, n) > _MOST_ROWS_WITHOUT_PRODUCT)
    )
    require(dtype in _WIDE_TYPES or (by_product and dtype in _NARROW_TYPES), f"the type is {dtype}")
    shape = (*_batch(x, y), m, n)
    require(out is None or out.dtype == dtype, "out has another type than the result")
    require(out is None or out.shape == shape or not out.numel(), "out has another shape than the result")

    # Against one matrix, a batch is only more rows.
    matrices = math.prod(shape[:-2])
    rows, calls = (matrices * m, 1) if math.prod(y.shape[:-2]) == 1 else (m, matrices)
    # PyTorch's setting does not change tilework's result, but does change what a verification allows.
    precision = place.f32_precision() if by_product and dtype == torch.float32 else None
    work = DistanceWork(dtype, rows, n, k, precision, p=p, by_product=by_product, matrices=calls)
    wide = dtype if dtype in _WIDE_TYPES else torch.float32
    allocate = partial(place.allocator(), shape, dense_strides(shape), wide)

    def run(x: Tensor, y: Tensor, *_: object, out: Tensor | None = None) -> Tensor:
        with torch._C.DisableTorchFunction():
            result = allocate()
            _fill(work, place.device, x, y, result)
            if out is not None:
                return (out if out.shape == shape else out.resize_(shape)).copy_(result)
            return result if wide == dtype else result.to(dtype)

    return Job(work, run, partial(_magnitudes, work))


def distances_by_product(place: Place, x: Tensor, y: Tensor, *, out: Tensor | None = None) -> Job:
    return distances(place, x, y, 2, 1, out=out)
