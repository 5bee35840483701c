"""The entry point of `torch.compile(backend="tilework")`, which imports nothing until it is used."""

from collections.abc import Callable, Sequence
from typing import Any


def backend(module: Any, inputs: Sequence[Any], **settings: Any) -> Callable[..., Any]:
    from tilework.torch._compiler import compile_graph

    return compile_graph(module, inputs, **settings)
