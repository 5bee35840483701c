"""A convolution in the terms of `torch.ops.tilework`: tensors, numbers and text, which a graph can hold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

#: The fields of `Convolution`.
SCHEMA = (
    "Tensor first, Tensor second, Tensor? bias, Tensor[] operands, str computes, SymInt[] shape, "
    "SymInt[] stride, SymInt[] before, SymInt[] after, SymInt[] dilation, SymInt groups, bool transposed, "
    "SymInt[] output_padding, str? activation, str? epilogue, str names, float[] numbers, "
    "ScalarType? out_dtype, str? precision, str? device, str? kernel"
)
#: For each of a convolution's three tensors: the operator that computes it or its gradient, and its inputs.
DIRECTIONS = {
    "y": ("conv", "x", "w"),
    "x": ("conv_backward_data", "y", "w"),
    "w": ("conv_backward_weight", "y", "x"),
}


class Convolution(NamedTuple):
    first: Tensor
    second: Tensor
    bias: Tensor | None
    operands: Sequence[Tensor]
    #: A key of DIRECTIONS.
    computes: str
    #: Of a gradient.
    shape: Sequence[int]
    #: These have one value for all axes of pixels, or one for each.
    stride: Sequence[int]
    before: Sequence[int]
    after: Sequence[int]
    dilation: Sequence[int]
    groups: int
    transposed: bool
    output_padding: Sequence[int]
    activation: str | None = None
    epilogue: str | None = None
    #: Those of `operands` and then of `numbers`, with spaces between.
    names: str = ""
    numbers: Sequence[float] = ()
    out_dtype: torch.dtype | None = None
    precision: str | None = None
    device: str | None = None
    kernel: str | None = None

    def tensors(self) -> list[Tensor | None]:
        return [self.first, self.second, self.bias, *self.operands]

    def with_tensors(self, tensors: Sequence[Any]) -> "Convolution":
        return self._replace(first=tensors[0], second=tensors[1], bias=tensors[2], operands=list(tensors[3:]))

    def named_operands(self) -> dict[str, Tensor | float]:
        values: list[Tensor | float] = [*self.operands, *self.numbers]
        return dict(zip(self.names.split(), values, strict=True))

    def without_epilogue(self) -> "Convolution":
        return self._replace(activation=None, epilogue=None, operands=[], names="", numbers=[], kernel=None)

    def axes(self) -> int:
        """Of pixels."""
        return (len(self.shape) if self.computes == "w" else self.second.ndim) - 2

    def empty_result(self) -> Tensor:
        """With the extension's choice of layout. For tensors without memory; the library checks the rest."""
        axes = self.axes()
        shape = self.shape_of_y() if self.computes == "y" else list(self.shape)
        dtype = self.out_dtype or (self.first.dtype if self.first.is_floating_point() else torch.int32)
        batches = [tensor for tensor in (self.first, self.second) if tensor.ndim == axes + 2]
        order = list(range(len(shape)))
        if any(suggest_memory_format(tensor) != torch.contiguous_format for tensor in batches):
            order.append(order.pop(-axes - 1))
        return torch.empty_permuted(shape, order, dtype=dtype, device=self.first.device)

    def shape_of_y(self) -> list[int]:
        x, w, axes = list(self.first.shape), list(self.second.shape), self.axes()

        def require(condition: Any, complaint: str) -> None:
            torch._check_value(condition, lambda: f"conv: x is {x} and w is {w}; {complaint}")

        require(1 <= axes <= 3 and len(x) - axes in (1, 2), "they must have one to three axes of pixels")
        options = (self.stride, self.before, self.after, self.dilation, self.output_padding)
        require(
            all(len(values) in (1, axes) for values in options), "options need 1 value, or 1 for each axis"
        )
        require(
            all(step > 0 for step in (*self.stride, *self.dilation, self.groups)), "a step or groups is 0"
        )
        channels = (w[0], w[1] * self.groups)
        require(x[-axes - 1] == channels[not self.transposed], "their channels do not fit")
        shape = [*x[: -axes - 1], channels[self.transposed]]
        for axis in range(axes):
            stride, before, after, dilation, extra = (values[axis % len(values)] for values in options)
            pixels, window = x[axis - axes], (w[axis + 2] - 1) * dilation + 1
            if self.transposed:
                shape.append((pixels - 1) * stride + window + extra - before - after)
            else:
                shape.append((pixels + before + after - window) // stride + 1)
            require(shape[-1] > 0, "the result would have no pixels")
        return shape
