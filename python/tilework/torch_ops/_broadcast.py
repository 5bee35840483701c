"""Spreads an operand or a scale over the elements that it applies to, and sums a gradient back."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

#: The rows of a, or columns of b, that share a scale in the recipe with square blocks.
_BLOCK_EXTENT = 128
_LEAST_BLOCK_DEPTH = 32


class Cut(NamedTuple):
    """Groups that divide one axis of a matrix: -2 for its rows, -1 for its columns."""

    offsets: Tensor
    axis: int


def summed_to(gradient: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """Undoes broadcasting. An operand may have more leading axes than the result, all of one element.

    `dtype` is the operand's. If it is the wider, the sum has its range and precision.
    """
    padded = [1] * (gradient.ndim - len(shape)) + list(shape)[max(len(shape) - gradient.ndim, 0) :]
    axes = [axis for axis, extent in enumerate(padded) if extent == 1 and gradient.shape[axis] != 1]
    is_wider = dtype is not None and dtype.is_floating_point and dtype.itemsize > gradient.itemsize
    return (gradient.sum(axes, dtype=dtype if is_wider else None) if axes else gradient).reshape(shape)


class Spread:
    """`values` broadcasts against `target` as in PyTorch, where the tensor itself may not.

    Args:
        tensor: As the caller gave it.
        view: The tensor with the axes of one element that the library would add.
        blocks: For each of the last two axes, how many elements of the target share a value.
    """

    def __init__(
        self, tensor: Tensor, view: Tensor, target: Sequence[int], cut: Cut | None, blocks: Sequence[int] = ()
    ) -> None:
        self._shape = tensor.shape
        rank = len(target) + (cut is not None)
        self.values = view.reshape(view.shape[view.ndim - rank :]) if view.ndim > rank else view
        self._gathers: list[tuple[torch.Size, tuple[Tensor | None, ...]]] = []
        for axis, block in zip((-2, -1), blocks, strict=False):
            if block > 1 and self.values.shape[axis] != 1:
                index = torch.arange(target[axis], device=view.device) // block
                self._gather(*[None] * (self.values.ndim + axis), index)
        if cut is not None and self.values.ndim == rank:
            self._gather_groups(cut, target[cut.axis])

    def collect(self, gradient: Tensor) -> Tensor:
        gradient = summed_to(gradient, self.values.shape, self.values.dtype)
        for shape, indices in reversed(self._gathers):
            gradient = torch.ops.aten.index_put(gradient.new_zeros(shape), indices, gradient, accumulate=True)
        return gradient.reshape(self._shape)

    def _gather(self, *indices: Tensor | None) -> None:
        self._gathers.append((self.values.shape, indices))
        self.values = torch.ops.aten.index(self.values, indices)

    def _gather_groups(self, cut: Cut, extent: int) -> None:
        groups, rows, columns = self.values.shape
        device = self.values.device
        along = torch.arange(extent, device=device)
        # What follows the last offset belongs to the last group.
        group = torch.searchsorted(cut.offsets.long(), along, right=True).clamp(max=groups - 1)
        if cut.axis == -2:
            self._gather(group, along.clamp(max=rows - 1))
        else:
            row = torch.arange(rows, device=device).unsqueeze(1)
            self._gather(group, row, along.clamp(max=columns - 1))


def scale_blocks(scale: Sequence[int], factor: Sequence[int], k_axis: int) -> list[int]:
    """How many of a factor's rows and columns share a scale, by the library's rule."""
    line_axis = -1 if k_axis == -2 else -2
    extent = 1 if scale[line_axis] == factor[line_axis] else _BLOCK_EXTENT
    depth = _LEAST_BLOCK_DEPTH
    while scale[k_axis] > 1 and (factor[k_axis] + depth - 1) // depth > scale[k_axis]:
        depth *= 2
    return [extent, depth] if k_axis == -1 else [depth, extent]
