"""The operators that run a fused call in a compiled graph. Autograd has been before them."""

import warnings
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from tilework._core import FusedCall
from tilework.torch._switch import device_for_host_tensors

_library = torch.library.Library("tilework", "FRAGMENT")
_library.define("fused(Tensor[] inputs, str call, str results, SymInt[] extents, str? device) -> Tensor[]")
_library.define("fused_into(Tensor(a!) out, Tensor[] inputs, str call, int slot, str? device) -> ()")

_read_call = lru_cache(maxsize=4096)(FusedCall)


def describe_result(dtype: torch.dtype, axes_in_memory: Iterable[int]) -> str:
    """A word of `results`. The extents of all results follow each other in `extents`."""
    return f"{str(dtype).removeprefix('torch.')}:{''.join(map(str, axes_in_memory))}"


@lru_cache(maxsize=4096)
def _read_results(results: str) -> list[tuple[torch.dtype, list[int]]]:
    words = (word.split(":") for word in results.split())
    return [(getattr(torch, dtype), [int(axis) for axis in reversed(order)]) for dtype, order in words]


def allocate(
    inputs: Sequence[Tensor], _call: str, results: str, extents: Sequence[Any], _device: object
) -> list[Tensor]:
    outputs = []
    for dtype, fastest_first in _read_results(results):
        shape, extents = extents[: len(fastest_first)], extents[len(fastest_first) :]
        strides, stride = [0] * len(shape), 1
        for axis in fastest_first:
            strides[axis], stride = stride, stride * shape[axis]
        outputs.append(torch.empty_strided(shape, strides, dtype=dtype, device=inputs[0].device))
    return outputs


def _as_numbers(tensors: Iterable[Tensor]) -> list[Tensor]:
    return [x.view(torch.uint8) if x.dtype is torch.bool else x for x in tensors]


def _aligned(x: Tensor) -> Tensor:
    """PyTorch takes weights that are mapped from a file, wherever in it they start."""
    if x.data_ptr() % x.element_size() == 0:
        return x
    message = (
        "tilework copies a tensor in each call, since its elements are not aligned; clone it once instead"
    )
    warnings.warn(message, RuntimeWarning, stacklevel=1)
    return x.clone()


def _run(inputs: Sequence[Tensor], outputs: Sequence[Tensor], call: str, device: str | None) -> None:
    if device is None and not inputs[0].is_cuda:
        device = device_for_host_tensors()
    _read_call(call).run(_as_numbers(map(_aligned, inputs)), _as_numbers(outputs), device)


def _fused(
    inputs: list[Tensor], call: str, results: str, extents: list[int], device: str | None
) -> list[Tensor]:
    outputs = allocate(inputs, call, results, extents, device)
    _run(inputs, outputs, call, device)
    return outputs


def _fused_into(out: Tensor, inputs: list[Tensor], call: str, slot: int, device: str | None) -> None:
    _run([*inputs[:slot], out, *inputs[slot:]], [out], call, device)


_library.impl("fused", _fused, "CompositeExplicitAutograd")
_library.impl("fused_into", _fused_into, "CompositeExplicitAutograd")
torch.library.register_fake("tilework::fused", allocate, lib=_library)
torch.library.register_fake("tilework::fused_into", lambda *_, **__: None, lib=_library)
