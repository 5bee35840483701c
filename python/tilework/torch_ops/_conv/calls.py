"""Turns a call for a convolution into one of `torch.ops.tilework`. `torch.compile` traces this code."""

from collections.abc import Sequence
from typing import Any

import torch

from tilework.torch_ops import _arguments as checked
from tilework.torch_ops._conv import operators
from tilework.torch_ops._conv.convolution import DIRECTIONS, Convolution


def _values(operation: str, name: str, value: object) -> list[Any]:
    values = list(value) if isinstance(value, (list, tuple)) else [value]
    if not values:
        raise ValueError(
            f"{operation}: {name} has 0 values, which fits no convolution over one to three axes"
        )
    return values


def _counts(operation: str, name: str, value: object) -> list[int]:
    return [checked.count(operation, name, each) for each in _values(operation, name, value)]


def _padding(
    operation: str, padding: object, taps: Sequence[int], dilation: list[int], keeps_size: bool
) -> list[list[int]]:
    """The zeros before and after each axis. `keeps_size` tells whether "same" is possible."""
    if not isinstance(padding, str):
        for sides in _values(operation, "padding", padding):
            if isinstance(sides, (list, tuple)) and len(sides) != 2:
                raise ValueError(
                    f"{operation}: padding has {len(sides)} values for one axis; "
                    "it takes one, or (before, after)"
                )
        return [_counts(operation, "padding", sides) for sides in _values(operation, "padding", padding)]
    if padding not in ("same", "valid"):
        raise ValueError(f"{operation}: padding is '{padding}'; its names are 'same' and 'valid'")
    if padding == "same" and not keeps_size:
        raise ValueError(
            f"{operation}: padding is 'same', which needs a stride of 1 and no transposition; give numbers"
        )
    if padding == "valid" or len(taps) == 0:
        return [[0]]
    zeros = [dilation[axis % len(dilation)] * (count - 1) for axis, count in enumerate(taps)]
    return [[total // 2, total - total // 2] for total in zeros]


def convolve(computes: str, arguments: tuple[Any, ...]) -> Any:
    (
        first, second, third, stride, padding, dilation, groups, transposed, output_padding,
        activation, epilogue, operands, out, out_dtype, precision, device, kernel,
    ) = arguments  # fmt: skip
    name, first_name, second_name = DIRECTIONS[computes]
    first = checked.tensor(name, "dy" if first_name == "y" else first_name, first)
    second = checked.tensor(name, second_name, second)
    if out is None:
        first, second = checked.autocast(first), checked.autocast(second)
    if computes != "y" and not isinstance(third, (list, tuple)):
        raise TypeError(
            f"{name}: {computes}_shape has type {type(third).__name__}; it must be a tuple of extents"
        )
    checked.check_texts(name, activation=activation, precision=precision, kernel=kernel)
    shape = [] if computes == "y" else _counts(name, f"{computes}_shape", third)
    stride, dilation = _counts(name, "stride", stride), _counts(name, "dilation", dilation)
    taps = (shape if computes == "w" else second.shape)[2:]
    sides = _padding(name, padding, taps, dilation, not transposed and max(stride) <= 1)
    text, tensors, numbers = checked.epilogue(name, epilogue, operands)
    call = Convolution(
        first=first,
        second=second,
        bias=checked.optional(name, "bias", third) if computes == "y" else None,
        operands=list(tensors.values()),
        computes=computes,
        shape=shape,
        stride=stride,
        before=[pair[0] for pair in sides],
        after=[pair[-1] for pair in sides],
        dilation=dilation,
        groups=checked.count(name, "groups", groups),
        transposed=checked.flag(name, "transposed", transposed),
        output_padding=_counts(name, "output_padding", output_padding),
        activation=activation,
        epilogue=text,
        names=" ".join([*tensors, *numbers]),
        numbers=list(numbers.values()),
        out_dtype=checked.dtype(name, out_dtype),
        precision=precision,
        device=checked.device_name(device),
        kernel=kernel,
    )
    checked.refuse_tangents(call.tensors(), name)
    if out is None:
        return operators.conv(*call)
    for tensor in (checked.tensor(name, "out", out), *call.tensors()):
        if tensor is not None and tensor.requires_grad and torch.is_grad_enabled():
            checked.refuse_in_place(name, "out" if tensor is out else "an input", "out")
    torch.ops.tilework.conv_into(*call, out)
    return out
