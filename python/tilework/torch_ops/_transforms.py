"""Gives an operator whose arguments are tensors and plain values its gradient and its rule for `vmap`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tilework.torch_ops._broadcast import samples_of


def register(
    library: torch.library.Library, name: str, save: Callable[..., None], gradients: Callable[..., Any]
) -> Callable[..., Any]:
    """Returns the function to call `torch.ops.tilework.<name>` by."""
    operator = getattr(torch.ops.tilework, name)

    def by_samples(info: Any, axes: tuple[Any, ...], *given: Any) -> Any:
        samples = [
            operator(*sample) for sample in samples_of(list(zip(given, axes, strict=True)), info.batch_size)
        ]
        if isinstance(samples[0], Tensor):
            return torch.stack(samples)[: info.batch_size], 0
        return tuple(torch.stack(parts)[: info.batch_size] for parts in zip(*samples, strict=True)), 0

    class Transformable(torch.autograd.Function):
        """`torch.func` takes no gradient that is registered with an operator, but does take this."""

        generate_vmap_rule = True

        @staticmethod
        def forward(*given: Any) -> Any:
            return operator(*given)

        @staticmethod
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            save(ctx, inputs, output)

        @staticmethod
        def backward(ctx: Any, *incoming: Any) -> Any:
            return gradients(ctx, *incoming)

    torch.library.register_autograd(f"tilework::{name}", gradients, setup_context=save, lib=library)
    torch.library.register_vmap(f"tilework::{name}", by_samples, lib=library)
    transformed: Callable[..., Any] = Transformable.apply

    def call(*given: Any) -> Any:
        return (transformed if torch._C._are_functorch_transforms_active() else operator)(*given)

    return call
