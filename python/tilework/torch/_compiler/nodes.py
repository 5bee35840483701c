"""Reads and adds the nodes of an FX graph, each with its fake value."""

from contextlib import nullcontext
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._guards import detect_fake_mode
from torch.fx import Node


def value_of(argument: Any) -> Any:
    return torch.fx.map_arg(argument, lambda node: node.meta.get("val"))


def named_arguments(node: Node) -> dict[str, Any]:
    """Of an ATen operator, in the order of its schema and with the defaults."""
    schema = node.target._schema.arguments  # type: ignore[union-attr]
    return {
        each.name: node.args[index]
        if index < len(node.args)
        else node.kwargs.get(each.name, each.default_value)
        for index, each in enumerate(schema)
    }


class Emitter:
    """Adds nodes before a given one."""

    def __init__(self, before: Node) -> None:
        self._before = before

    def __call__(self, target: Any, *args: Any, **kwargs: Any) -> Node:
        graph = self._before.graph
        with graph.inserting_before(self._before):
            node = graph.call_function(target, args, kwargs)
        values = value_of((args, kwargs))
        with detect_fake_mode(values) or nullcontext(), enable_python_dispatcher():
            node.meta["val"] = target(*values[0], **values[1])
        return node
