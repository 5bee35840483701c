"""Makes `torch.compile(backend="tilework")` known without importing Dynamo, which takes seconds."""

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from typing import Any


def backend(module: Any, inputs: Sequence[Any], **settings: Any) -> Callable[..., Any]:
    from tilework.torch._compiler.inductor import compile_graph

    return compile_graph(module, inputs, **settings)


def register() -> None:
    """PyTorch finds an installed package by its entry point. Only a build folder needs Dynamo's registry."""
    if not entry_points(group="torch_dynamo_backends", name="tilework"):
        from torch._dynamo import register_backend

        register_backend(backend, name="tilework")
