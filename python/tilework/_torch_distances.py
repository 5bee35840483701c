"""Turns a call for distances or neighbours into one of `torch.ops.tilework`. `torch.compile` traces this."""

import operator
from typing import Any

import torch
from torch import Tensor

from tilework import torch_ops
from tilework._torch_arguments import device_name, number, optional, refuse_in_place, tensor


def _count(operation: str, name: str, value: Any) -> Any:
    if isinstance(value, (bool, Tensor)) or not (isinstance(value, int) or hasattr(value, "__index__")):
        raise TypeError(f"{operation}: {name} has type {type(value).__name__}; it must be an integer")
    if value < 0:
        raise ValueError(f"{operation}: {name} is {value}; it must be 0 or more")
    return value if isinstance(value, (int, torch.SymInt)) else operator.index(value)


def _settings(
    operation: str,
    metric: object,
    p: object,
    precision: object,
    device: object,
    kernel: object,
    memory: object,
) -> tuple[Any, ...]:
    """The arguments that all of the operators end with."""
    for name, text in (("metric", metric), ("precision", precision), ("kernel", kernel)):
        if not isinstance(text, str) and (text is not None or name == "metric"):
            raise TypeError(f"{operation}: {name} has type {type(text).__name__}; it must be a string")
    memory = 0 if memory is None else _count(operation, "device_memory", memory)
    return metric, number(operation, "p", p), precision, device_name(device), kernel, memory


def pairwise_distance(arguments: tuple[Any, ...]) -> Any:
    x, y, metric, p, out, *others = arguments
    name = "pairwise_distance"
    inputs = (tensor(name, "x", x), tensor(name, "y", x if y is None else y))
    torch_ops.refuse_tangents(inputs, name)
    settings = _settings(name, metric, p, *others)
    if out is None:
        return torch.ops.tilework.pairwise_distance(*inputs, *settings)
    out = tensor(name, "out", out)
    for culprit, value in zip(("x", "y", "out"), (*inputs, out), strict=True):
        if value.requires_grad and torch.is_grad_enabled():
            refuse_in_place(name, culprit, "out")
    torch.ops.tilework.pairwise_distance_into(*inputs, out, *settings)
    return out


def knn(arguments: tuple[Any, ...]) -> Any:
    queries, data, k, metric, p, filter, *others = arguments
    inputs = (tensor("knn", "queries", queries), tensor("knn", "data", data))
    torch_ops.refuse_tangents(inputs, "knn")
    settings = _settings("knn", metric, p, *others)
    return torch.ops.tilework.knn(
        *inputs, _count("knn", "k", k), optional("knn", "filter", filter), *settings
    )
