"""Evaluates a rewritten graph: JAX's own primitives, and a foreign call for each fusion."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tilework import _core
from tilework._core import Fusion, Kind, View
from tilework._graph import Extent, Rewrite, inverse
from tilework.jax import _handler
from tilework.jax._reader import Reader


def _sizes(shape: Sequence[Extent]) -> list[int]:
    return [number for number, _ in shape]


def _dense_strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _strides(view: View) -> list[int] | None:
    """Of the call's tensor within its node's dense buffer. None if an axis of it has no one stride there."""
    split = _sizes(view.split)
    digits = [(split[axis], _dense_strides(split)[axis]) for axis in view.order]
    strides = []
    for extent in reversed(_sizes(view.shape)):
        stride, covered = digits[-1][1] if extent > 1 else 0, 1
        while covered < extent:
            size, step = digits.pop()
            if step != stride * covered:
                return None
            covered *= size
        strides.append(stride)
    return strides[::-1]


def _layout(view: View) -> list[int]:
    shape, strides = _sizes(view.shape), _strides(view)
    return [
        _core.dtype_number(view.dtype),
        len(shape),
        *shape,
        *(_dense_strides(shape) if strides is None else strides),
    ]


def _stored_shape(view: View) -> list[int]:
    """Where strides cannot give the view, XLA transposes."""
    split = _sizes(view.split)
    return split if _strides(view) is not None else [split[axis] for axis in view.order]


def _call(fusion: Fusion, reader: Reader, inputs: Sequence[Any], device: str | None) -> list[Any]:
    buffers = []
    for view, x in zip(fusion.inputs, inputs, strict=True):
        split = jnp.reshape(x, _sizes(view.split))
        buffers.append(split if _strides(view) is not None else split.transpose(view.order))
    nodes = [reader.nodes[view.node] for view in fusion.outputs]
    types = [
        jax.ShapeDtypeStruct(
            _stored_shape(view),
            jnp.dtype(f"float{view.dtype[1:]}" if node.kind in (Kind.sum, Kind.max) else node.dtype),
        )
        for view, node in zip(fusion.outputs, nodes, strict=True)
    ]
    _handler.register()
    aliases = {} if fusion.overwrites is None else {fusion.overwrites: 0}
    layouts = np.array(
        [word for view in (*fusion.inputs, *fusion.outputs) for word in _layout(view)], np.int64
    )
    results = jax.ffi.ffi_call(_handler.TARGET, types, input_output_aliases=aliases)(
        *buffers, call=fusion.call, device=device or "", layouts=layouts
    )
    return [
        (x if _strides(view) is not None else x.transpose(inverse(view.order)))
        .reshape(_sizes(node.shape))
        .astype(node.dtype)
        for x, view, node in zip(results, fusion.outputs, nodes, strict=True)
    ]


def evaluate(reader: Reader, result: Rewrite, device: str | None) -> list[Any]:
    values: dict[int, Any] = {}

    def value_of(index: int) -> Any:
        # The rewriter does not follow what a constant was made from.
        if index not in values:
            compute, arguments = reader.steps[index]
            values[index] = compute(*map(value_of, arguments))
        return values[index]

    for index in result.order:
        if (fusion := result.fusions.get(index)) is None:
            value_of(index)
        else:
            made = _call(fusion, reader, [value_of(view.node) for view in fusion.inputs], device)
            values.update(zip((view.node for view in fusion.outputs), made, strict=True))
    return [values[index] for index in reader.outputs]
