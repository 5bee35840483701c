"""Turns a call for distances or neighbours into one of `torch.ops.tilework`. `torch.compile` traces this."""

from typing import Any

import torch

from tilework.torch_ops._arguments import (
    check_texts,
    count,
    device_name,
    number,
    optional,
    refuse_in_place,
    refuse_tangents,
    tensor,
)
from tilework.torch_ops._distances import operators  # noqa: F401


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
    if metric is None:
        raise TypeError(f"{operation}: metric has type NoneType; it must be a string")
    check_texts(operation, metric=metric, precision=precision, kernel=kernel)
    memory = 0 if memory is None else count(operation, "device_memory", memory)
    return metric, number(operation, "p", p), precision, device_name(device), kernel, memory


def pairwise_distance(arguments: tuple[Any, ...]) -> Any:
    x, y, metric, p, out, *others = arguments
    name = "pairwise_distance"
    inputs = (tensor(name, "x", x), tensor(name, "y", x if y is None else y))
    refuse_tangents(inputs, name)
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
    refuse_tangents(inputs, "knn")
    settings = _settings("knn", metric, p, *others)
    return torch.ops.tilework.knn(*inputs, count("knn", "k", k), optional("knn", "filter", filter), *settings)
