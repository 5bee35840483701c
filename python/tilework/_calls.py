"""What an array is, and the way from an operator's function to the extension or to PyTorch's dispatcher."""

import sys
from collections.abc import Callable
from typing import Any, Protocol, TypeVar


class Array(Protocol):
    """A NumPy array, a PyTorch tensor or any other DLPack producer."""

    def __dlpack_device__(self) -> tuple[Any, int]: ...


ArrayT = TypeVar("ArrayT", bound=Array)


def call(name: str, attempt: Callable[[tuple[Any, ...]], Any], arguments: tuple[Any, ...]) -> Any:
    """Runs an operator at once, unless PyTorch has to see the call."""
    torch = sys.modules.get("torch")
    try:
        is_compiling = torch is not None and torch.compiler.is_dynamo_compiling()
    except AttributeError:
        # An old PyTorch, or one that another thread is importing, must not stop other libraries' calls.
        torch, is_compiling = None, False
    if not is_compiling:
        try:
            if (result := attempt(arguments)) is not None:
                return result
        except TypeError:
            # Tensors without memory look like any other, and are too rare to test each call for.
            if torch is None or not _is_symbolic(torch, arguments):
                raise
    from tilework.torch_ops import _calls

    return _calls.DISPATCHERS[name](arguments)


def _is_symbolic(torch: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether the call is on meta tensors, or inside a transform such as `vmap`."""
    first, second = arguments[:2]
    inputs = (first,) if second is None else (first, second)
    on_meta = all(isinstance(value, torch.Tensor) and value.is_meta for value in inputs)
    return on_meta or bool(torch._C._are_functorch_transforms_active())
