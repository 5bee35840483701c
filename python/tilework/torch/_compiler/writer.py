"""Puts the rewriter's calls into the FX graph that it was shown."""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._higher_order_ops.auto_functionalize import auto_functionalized
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilework._core import Fusion, Kind, View
from tilework._graph import Extent, Rewrite, inverse
from tilework.torch._compiler.fused_calls import describe_result
from tilework.torch._compiler.nodes import Emitter, value_of
from tilework.torch._compiler.reader import Reader

aten = torch.ops.aten


def _axes_in_memory(x: torch.Tensor) -> list[int]:
    """From the slowest to the fastest."""
    return list(torch._prims_common.compute_elementwise_output_logical_to_physical_perm(x)[0])


def _lie_alike(x: torch.Tensor, y: torch.Tensor) -> bool:
    return all(
        statically_known_true(size == 1) or statically_known_true(first == second)
        for size, first, second in zip(x.shape, x.stride(), y.stride(), strict=True)
    )


class _Writer:
    def __init__(self, graph: torch.fx.Graph, reader: Reader, device: str | None) -> None:
        self._reader, self._device = reader, device
        self._end = graph.output_node()
        self._emit = Emitter(self._end)
        self._sources: list[Any] = list(reader.sources)
        self._kept = {*graph.find_nodes(op="placeholder"), self._end}
        self._old = [node for node in graph.nodes if node not in self._kept]

    def keep(self, node: Node | None) -> None:
        if node is not None and node not in self._kept:
            # The rewriter does not follow the nodes that compute a view's sizes.
            for each in node.all_input_nodes:
                self.keep(each)
            self._kept.add(node)
            self._end.prepend(node)

    def finish(self) -> None:
        for node in reversed(self._old):
            if node not in self._kept:
                node.graph.erase_node(node)

    def call(self, fusion: Fusion) -> None:
        inputs = [self._viewed(view) for view in fusion.inputs]
        device = None if value_of(inputs[0]).is_cuda else self._device
        product, slot = value_of(self._sources[fusion.product]), fusion.overwrites
        is_conv = self._reader.nodes[fusion.product].kind == Kind.conv
        if slot is not None and (
            _lie_alike(value_of(inputs[slot]), product) if is_conv else value_of(inputs[slot]).is_contiguous()
        ):
            # Inductor checks again that the operand is dead, and would otherwise copy it.
            out = inputs.pop(slot)
            into = torch.ops.tilework.fused_into.default
            pair = self._emit(
                auto_functionalized, into, out=out, inputs=inputs, call=fusion.call, slot=slot, device=device
            )
            results = [self._emit(operator.getitem, pair, 1)]
        else:
            forms = [
                describe_result(
                    self._dtype(view), _axes_in_memory(product) if is_conv else range(len(view.shape))
                )
                for view in fusion.outputs
            ]
            extents = self._sizes([extent for view in fusion.outputs for extent in view.shape])
            made = self._emit(
                torch.ops.tilework.fused.default, inputs, fusion.call, " ".join(forms), extents, device
            )
            results = [self._emit(operator.getitem, made, index) for index in range(len(forms))]
        for view, result in zip(fusion.outputs, results, strict=True):
            old, new = self._sources[view.node], self._restored(result, view)
            old.replace_all_uses_with(new)
            self._sources[view.node] = new
            self._kept.add(new)

    def _dtype(self, view: View) -> torch.dtype:
        if self._reader.nodes[view.node].kind in (Kind.sum, Kind.max):
            return torch.float64 if view.dtype == "f64" else torch.float32
        dtype: torch.dtype = value_of(self._sources[view.node]).dtype
        return dtype

    def _sizes(self, shape: Sequence[Extent]) -> list[Any]:
        return self._reader.extents.write(self._emit, shape)

    def _reshaped(self, x: Node, shape: Sequence[Extent], wanted: Sequence[Extent]) -> Node:
        is_same = [(n, list(names)) for n, names in shape] == [(n, list(names)) for n, names in wanted]
        return x if is_same else self._emit(aten.reshape.default, x, self._sizes(wanted))

    def _moved(self, x: Node, shapes: Sequence[Sequence[Extent]], order: list[int]) -> Node:
        """From the first shape to the second, through a transposition, and to the third."""
        start, split, end = shapes
        if order == sorted(order):
            return self._reshaped(x, start, end)
        turned = self._emit(aten.permute.default, self._reshaped(x, start, split), order)
        return self._reshaped(turned, [split[axis] for axis in order], end)

    def _viewed(self, view: View) -> Node:
        shapes = (self._reader.nodes[view.node].shape, view.split, view.shape)
        return self._moved(self._sources[view.node], shapes, view.order)

    def _restored(self, result: Node, view: View) -> Node:
        """With the shape, the type and the strides of the node that it replaces."""
        shapes = (view.shape, [view.split[axis] for axis in view.order], self._reader.nodes[view.node].shape)
        result, wanted = self._moved(result, shapes, inverse(view.order)), value_of(self._sources[view.node])
        if value_of(result).dtype != wanted.dtype:
            result = self._emit(torch.ops.prims.convert_element_type.default, result, wanted.dtype)
        order = _axes_in_memory(wanted)
        if _lie_alike(value_of(result), wanted) or order == _axes_in_memory(value_of(result)):
            return result
        turned = self._emit(aten.permute.default, result, order)
        dense = self._emit(aten.clone.default, turned, memory_format=torch.contiguous_format)
        return self._emit(aten.permute.default, dense, inverse(order))


def apply_rewrite(graph: torch.fx.Graph, reader: Reader, result: Rewrite, device: str | None) -> None:
    writer = _Writer(graph, reader, device)
    for index in result.order:
        if index in result.fusions:
            writer.call(result.fusions[index])
        else:
            writer.keep(reader.sources[index])
    writer.finish()
    graph.lint()
