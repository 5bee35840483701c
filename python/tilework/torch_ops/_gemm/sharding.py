"""Importing this tells DTensor how `torch.ops.tilework.gemm` may be split between devices."""

from collections.abc import Iterator
from typing import Any

import torch
from torch.distributed.tensor import Partial, Placement, Replicate, Shard
from torch.distributed.tensor.experimental import register_sharding

from tilework.torch_ops._gemm.product import REAL_TYPES, Product

#: The placements of the two results, and of each tensor that is given.
Strategy = tuple[list[Placement], list[Placement]]


def _along(tensor: Any, axis: int | None) -> Placement:
    """`axis` counts from the end. A tensor that lacks it, or broadcasts along it, is needed whole."""
    if axis is None or -axis > len(tensor.shape) or tensor.shape[axis] == 1:
        return Replicate()
    return Shard(len(tensor.shape) + axis)


def _is_linear(product: Product) -> bool:
    """Whether the results for parts of K add up to the result. A bias would be added once for each part."""
    extras = (product.c, product.bias, product.activation, product.epilogue)
    dtype = product.out_dtype or product.a.tensor_meta.dtype  # type: ignore[attr-defined]
    return all(extra is None for extra in extras) and not product.gated and dtype in REAL_TYPES


def _strategies(product: Product, keep_preactivation: bool) -> Iterator[Strategy]:
    a, b, *others = [tensor for tensor in product.tensors() if tensor is not None]
    whole: list[Placement] = [Replicate()] * len(others)
    yield [Replicate(), Replicate()], [Replicate(), Replicate(), *whole]
    # Groups, packed pairs and the factors' scales have layouts that an even split would break.
    irregular = (product.offsets, product.packing_a, product.packing_b, product.scale_a, product.scale_b)
    if any(item is not None for item in irregular) or len(a.shape) < 2 or len(b.shape) < 2:
        return
    shape = [*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]]
    # A gate pairs each column with one in the other half.
    for axis in range(-len(shape), -1 if product.gated else 0):
        if shape[axis] != 1:
            result = Shard(len(shape) + axis)
            factors = [_along(a, None if axis == -1 else axis), _along(b, None if axis == -2 else axis)]
            operands = [_along(tensor, axis) for tensor in others]
            yield [result, result if keep_preactivation else Replicate()], factors + operands
    if _is_linear(product) and not keep_preactivation:
        yield [Partial(), Replicate()], [Shard(len(a.shape) - 1), Shard(len(b.shape) - 2), *whole]


@register_sharding(torch.ops.tilework.gemm.default)  # type: ignore[untyped-decorator]
def _sharding(*arguments: Any) -> list[Strategy]:
    return list(_strategies(Product(*arguments[:-1]), arguments[-1]))
