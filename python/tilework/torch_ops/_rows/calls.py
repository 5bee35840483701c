"""Turns a call for softmax or a norm into one of `torch.ops.tilework`. `torch.compile` traces this code."""

from typing import Any

import torch

from tilework.torch_ops import _arguments as checked
from tilework.torch_ops._rows import operators


def normalise(name: str, arguments: tuple[Any, ...]) -> Any:
    x, weight, bias, eps, residual, total, scale_d, out, out_dtype, device, kernel = arguments
    x = checked.tensor(name, "x", x)
    is_tensor = isinstance(scale_d, torch.Tensor)
    given = {"weight": weight, "bias": bias, "residual": residual, "scale_d": scale_d if is_tensor else None}
    inputs = [x, *(checked.optional(name, label, value) for label, value in given.items())]
    outputs = {"out": checked.optional(name, "out", out), "sum": checked.optional(name, "sum", total)}
    checked.check_texts(name, kernel=kernel)
    checked.refuse_tangents(inputs, name)
    scale = 1.0 if is_tensor or scale_d is None else checked.number(name, "scale_d", scale_d)
    dtype = checked.dtype(name, out_dtype) or (x if out is None else out).dtype
    settings = (scale, checked.number(name, "eps", eps), dtype, checked.device_name(device), kernel)
    if out is None and total is None:
        return operators.rows(name, *inputs, *settings)
    for tensor in (*inputs, *outputs.values()):
        if tensor is not None and tensor.requires_grad and torch.is_grad_enabled():
            checked.refuse_in_place(name, "a tensor", "sum" if out is None else "out")
    out = x.new_empty(x.shape, dtype=dtype) if out is None else out
    torch.ops.tilework.rows_into(name, *inputs, *settings, out, total)
    return out
