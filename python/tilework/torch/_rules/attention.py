"""The rules for the fused operators behind `scaled_dot_product_attention` and `varlen_attn`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tilework import _core
from tilework.torch._job import Job, Place, Work, require
from tilework.torch._rules.attention_dialects import DIALECTS, Dialect, Inputs
from tilework.torch._verification import compare_within
from tilework.torch_ops._attention.operators import with_contiguous_rows
from tilework.torch_ops._gemm.product import REAL_TYPES

#: Of PyTorch's kernel and tilework's between them: the weights, the scores' gradients and the result.
_ROUNDINGS = 8


@dataclass(frozen=True)
class AttentionWork(Work):
    """m queries see n keys, and the head size is k."""

    by_cudnn: bool = False
    has_mask: bool = False


def _work(place: Place, dialect: Dialect, x: Inputs) -> AttentionWork:
    """Refuses what either library would."""
    require(x.dropout == 0, "tilework has no dropout")
    require(not x.extras, f"tilework has no {x.extras}")
    tensors = (x.q, x.k, x.v)
    require(all(tensor.dtype == x.q.dtype for tensor in tensors), "the tensors' types differ")
    types = (torch.float16, torch.bfloat16) if place.runs_on_gpu else REAL_TYPES
    require(x.q.dtype in types, f"the type is {x.q.dtype}")
    rank = 4 if x.bounds == (None, None) else 3
    require(
        rank == 4 or not torch.version.hip, "ROCm lays out the log-sums of packed sequences in its own way"
    )
    require(all(tensor.dim() == rank for tensor in tensors), "the tensors have the wrong number of axes")
    require(x.k.shape[:-1] == x.v.shape[:-1] and (rank == 3 or len(x.q) == len(x.k)), "the shapes do not fit")
    require(x.q.shape[1] >= x.k.shape[1], "the shapes do not fit")
    require(dialect.takes_two_head_sizes or x.q.shape[-1] == x.v.shape[-1], "the head sizes differ")
    require(all(tensor.numel() for tensor in tensors), "a tensor is empty")
    require(x.mask is None or x.mask.is_floating_point(), "the mask is not of floats")
    queries, keys = (tensor.shape[0 if rank == 3 else 2] for tensor in (x.q, x.k))
    size = x.q.shape[-1]
    return AttentionWork(
        x.q.dtype,
        queries,
        keys,
        size,
        matrices=x.q.numel() // queries // size,
        by_cudnn="cudnn" in dialect.forward,
        has_mask=x.mask is not None,
    )


def _options(place: Place, dialect: Dialect, x: Inputs) -> tuple[Any, ...]:
    """From `mask` to `corner`."""
    return x.mask, x.causal, x.scale, place.device, x.window, dialect.corner


def _largest(tensor: Tensor) -> float:
    return float(tensor.double().nan_to_num(0, 0, 0).abs().max())


def _is_huge(lse: Tensor) -> Tensor:
    """As for a row whose every key has a mask of the lowest number."""
    return lse.isfinite() & lse.abs().gt(1 / math.sqrt(torch.finfo(lse.dtype).eps))


def _relative_error(work: Work, x: Inputs, lse: Tensor) -> float:
    accumulator = torch.finfo(torch.promote_types(work.dtype, torch.float32))
    scores = _largest(lse.masked_fill(_is_huge(lse), 0))
    terms = math.sqrt(work.m + work.n + work.k) + scores
    return _ROUNDINGS * (torch.finfo(x.q.dtype).eps + accumulator.eps * terms)


def _forward(dialect: Dialect, place: Place, *args: Any, **kwargs: Any) -> Job:
    x = dialect.read(*args, **kwargs)
    work = _work(place, dialect, x)

    def run(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            x = dialect.read(*args, **kwargs)
            out, lse = dialect.new_output(x), dialect.new_lse(x)
            rows = dialect.lse_rows(lse, x) if lse.numel() else None
            options = _options(place, dialect, x)
            _core.attention(x.q, x.k, x.v, *options, False, *x.bounds, None, x.view(out), rows, None)
            if (
                x.mask is not None
                or x.window != (None, None)
                or (x.causal and dialect.corner == "bottom_right")
            ):
                lse.nan_to_num_(math.nan, math.inf, dialect.lse_of_nothing)
            return dialect.results(out, lse, x)

    def verify(call: str, ours: Any, theirs: Any, *args: Any, **kwargs: Any) -> None:
        x = dialect.read(*args, **kwargs)
        lse = dialect.lse_rows(theirs[1], x) if x.keeps_lse else torch.zeros(1)
        compare_within(call, ours[0], theirs[0], _relative_error(work, x, lse) * _largest(x.v))

    return Job(work, run, verify=verify)


def _backward(dialect: Dialect, place: Place, *args: Any, **kwargs: Any) -> Job:
    x, d_out, *_ = dialect.read_backward(*args, **kwargs)
    require(d_out is not None, "the output has no gradient")
    work = _work(place, dialect, x)

    def run(*args: Any, **kwargs: Any) -> Any:
        with torch._C.DisableTorchFunction():
            x, d_out, out, lse = dialect.read_backward(*args, **kwargs)
            gradients = [dialect.new_gradient(x.view(tensor)) for tensor in (x.q, x.k, x.v)]
            given = (
                with_contiguous_rows(x.view(d_out)),
                x.q,
                x.k,
                x.v,
                x.view(out),
                dialect.lse_rows(lse, x),
            )
            outs = [x.view(gradient) for gradient in gradients]
            _core.attention_backward(*given, *_options(place, dialect, x), *x.bounds, None, outs, None)
            return (*gradients, *[None] * dialect.further_gradients)

    def verify(call: str, ours: Any, theirs: Any, *args: Any, **kwargs: Any) -> None:
        x, d_out, _, lse = dialect.read_backward(*args, **kwargs)
        lse = dialect.lse_rows(lse, x)
        error = _relative_error(work, x, lse)
        if (is_huge := _is_huge(lse)).any():
            # PyTorch takes such a row's weights from a log-sum that has lost their total, so it is left out.
            args = (d_out.masked_fill(x.view(is_huge[..., None]), 0), *args[1:])
            ours, theirs = run(*args, **kwargs), getattr(torch.ops.aten, dialect.backward)(*args, **kwargs)
        # The scores' gradient is a difference, which may cancel.
        slope = (
            _largest(d_out)
            * _largest(x.v)
            * math.sqrt(work.k)
            * abs(work.k**-0.5 if x.scale is None else x.scale)
        )
        floors = (slope * _largest(x.k), slope * _largest(x.q), _largest(d_out))
        for index, floor in enumerate(floors):
            bound = error * (_largest(theirs[index]) + floor / _ROUNDINGS)
            compare_within(f"{call}, result {index}", ours[index], theirs[index], bound)

    return Job(work, run, verify=verify)


def _rule(direction: Callable[..., Job], dialect: Dialect) -> Callable[..., Job]:
    return lambda *args, **kwargs: direction(dialect, *args, **kwargs)


RULES = {dialect.forward: _rule(_forward, dialect) for dialect in DIALECTS} | {
    dialect.backward: _rule(_backward, dialect) for dialect in DIALECTS
}
