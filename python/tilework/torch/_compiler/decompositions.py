"""Spells out the ATen operators that do several things, so that each node is one of the rewriter's."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilework.torch._compiler.nodes import Emitter, named_arguments, value_of
from tilework.torch._job import Refusal
from tilework.torch._rules.quantised import FP8_TYPES, scaling_recipe
from tilework.torch_ops._gemm.product import REAL_TYPES

aten = torch.ops.aten
convert = torch.ops.prims.convert_element_type.default


def _times(emit: Emitter, x: Node, factor: Any) -> Node:
    return x if factor == 1 else emit(aten.mul.Tensor, x, factor)


def _added_product(emit: Emitter, c: Node, a: Node, b: Node, beta: Any, alpha: Any) -> Node | None:
    if value_of(a).dtype not in REAL_TYPES or alpha == 0 or isinstance(alpha, Node) or isinstance(beta, Node):
        return None
    product = _times(emit, emit(aten.mm.default if value_of(a).ndim == 2 else aten.bmm.default, a, b), alpha)
    return product if beta == 0 else emit(aten.add.Tensor, product, _times(emit, c, beta))


def _scaled_sum(target: Any) -> Callable[..., Node | None]:
    def rule(emit: Emitter, x: Any, y: Any, alpha: Any) -> Node | None:
        is_real = isinstance(y, Node) and getattr(value_of(y), "dtype", None) in REAL_TYPES
        return emit(target, x, _times(emit, y, alpha)) if is_real and alpha != 1 else None

    return rule


def _biased_convolution(emit: Emitter, x: Node, w: Node, bias: Node | None, *geometry: Any) -> Node | None:
    if bias is None or value_of(x).dtype not in REAL_TYPES:
        return None
    along_channels = emit(aten.reshape.default, bias, [-1] + [1] * (value_of(w).ndim - 2))
    return emit(aten.add.Tensor, emit(aten.convolution.default, x, w, None, *geometry), along_channels)


def _dequantised(emit: Emitter, x: Node, scale: Node, by_blocks: bool) -> Node:
    wide = emit(convert, x, torch.float32)
    if not by_blocks:
        return emit(aten.mul.Tensor, wide, scale)
    # Where a block is one row or column, that axis is the one that may have any length.
    blocks = [
        (-1, 1) if statically_known_true(count == extent) else (int(count), int(extent) // int(count))
        for count, extent in zip(value_of(scale).shape, value_of(x).shape, strict=True)
    ]
    (down, height), (across, width) = blocks
    scaled = emit(
        aten.mul.Tensor,
        emit(aten.reshape.default, wide, [down, height, across, width]),
        emit(aten.reshape.default, scale, [down, 1, across, 1]),
    )
    return emit(aten.reshape.default, scaled, [down * height, across * width])


def _scaled_product(
    emit: Emitter,
    a: Node,
    b: Node,
    scale_a: Node,
    scale_b: Node,
    bias: Node | None,
    scale_result: Node | None,
    dtype: torch.dtype | None,
    is_fast: bool,
) -> Node | None:
    # What an FP8 result does on overflow, and what scale_result means, depends on the device.
    if (
        dtype not in REAL_TYPES
        or scale_result is not None
        or any(value_of(x).dtype not in FP8_TYPES for x in (a, b))
    ):
        return None
    try:
        by_blocks = scaling_recipe(*value_of((a, b, scale_a, scale_b))) == "block"
    except Refusal:
        return None
    factors = (_dequantised(emit, x, scale, by_blocks) for x, scale in ((a, scale_a), (b, scale_b)))
    result = emit(aten.mm.default, *factors)
    result.meta["fast_accumulation"] = is_fast
    if bias is not None:
        result = emit(aten.add.Tensor, result, bias)
    return result if dtype == torch.float32 else emit(convert, result, dtype)


def _gated(emit: Emitter, x: Node, axis: int) -> Node | None:
    if not isinstance(width := value_of(x).shape[axis], int):
        return None
    value, gate = (emit(aten.slice.Tensor, x, axis, start, start + width // 2) for start in (0, width // 2))
    return emit(aten.mul.Tensor, value, emit(aten.sigmoid.default, gate))


def _half(node: Node) -> Node | None:
    """One of the two parts that `chunk` or `split` cuts a tensor into."""
    whole, index = node.args
    if not isinstance(whole, Node) or whole.target not in (aten.split.Tensor, aten.split_with_sizes.default):
        return None
    x, sizes, axis = named_arguments(whole).values()
    cut = sizes[0] if isinstance(sizes, (list, tuple)) else sizes
    if len(value_of(whole)) != 2 or index not in (0, 1):
        return None
    return Emitter(node)(aten.slice.Tensor, x, axis, *((0, cut) if index == 0 else (cut, 2**63 - 1)))


_RULES: dict[Any, Callable[..., Node | None]] = {
    aten.addmm.default: _added_product,
    aten.baddbmm.default: _added_product,
    aten.add.Tensor: _scaled_sum(aten.add.Tensor),
    aten.sub.Tensor: _scaled_sum(aten.sub.Tensor),
    aten.convolution.default: _biased_convolution,
    aten.glu.default: _gated,
    aten._scaled_mm.default: _scaled_product,
}


def decompose(graph: torch.fx.Graph) -> None:
    for node in list(graph.nodes):
        if node.target in _RULES:
            result = _RULES[node.target](Emitter(node), *named_arguments(node).values())
        else:
            result = _half(node) if node.target is operator.getitem else None
        if result is not None:
            node.replace_all_uses_with(result)
            graph.erase_node(node)
