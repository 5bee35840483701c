"""Gives an operator of `torch.ops.tilework` its gradient, for autograd and `torch.func`, and maps it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._library.autograd import Info, make_autograd_impl
from torch.autograd import forward_ad

from tilework.torch_ops._arguments import refuse_tangents
from tilework.torch_ops._frames import never_compiled


class Slots(NamedTuple):
    """Where an operator's tensors are among its arguments. Autograd's functions cannot look into lists."""

    #: Given a value for each argument, it picks those of the tensors.
    pick: Callable[[Sequence[Any]], list[Any]]
    #: Given the same and a value for each tensor, it puts those in.
    fill: Callable[[Sequence[Any], Sequence[Any]], tuple[Any, ...]]


#: For an operator without lists, each of whose arguments may as well count as a tensor.
_ARGUMENTS = Slots(list, lambda _, values: tuple(values))


def register_gradient(
    library: torch.library.Library,
    name: str,
    save: Callable[..., None],
    gradients: Callable[..., Sequence[Tensor | None]],
    slots: Slots = _ARGUMENTS,
) -> Callable[..., Any]:
    """As `torch.library.register_autograd`, except that this drops no tangent.

    Args:
        save: Takes `ctx`, `inputs` and `output`.
        gradients: Takes the context, whether each slot needs its gradient, and those of the results. It
            returns one for each slot.

    Returns:
        The function to call the operator by inside `torch.func`, which takes no registered gradient.
    """
    operator = getattr(torch.ops.tilework, name)

    @never_compiled
    def backward(ctx: Any, *incoming: Tensor | None) -> tuple[Any, ...]:
        needs = ctx.needs_input_grad
        # PyTorch takes every empty list for one of tensors.
        nothing: list[Any] = [[] if need == [] else None for need in needs]
        return slots.fill(nothing, gradients(ctx, slots.pick(needs), *incoming))

    record = make_autograd_impl(operator.default, Info(backward, save))

    @never_compiled
    def autograd(keyset: object, *arguments: Any) -> Any:
        if forward_ad._current_level >= 0:
            refuse_tangents([x for x in slots.pick(arguments) if isinstance(x, Tensor)], name)
        return record(keyset, *arguments)

    class Transformable(torch.autograd.Function):
        """It takes a function from the slots' values to the arguments, and then those values."""

        generate_vmap_rule = True

        @staticmethod
        def forward(arguments_of: Callable[..., Any], *values: Any) -> Any:
            return operator(*arguments_of(values))

        @staticmethod
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            save(ctx, inputs[0](inputs[1:]), output)

        @staticmethod
        @never_compiled
        def backward(ctx: Any, *incoming: Tensor | None) -> tuple[Tensor | None, ...]:
            return None, *gradients(ctx, list(ctx.needs_input_grad[1:]), *incoming)

    def transformed(*arguments: Any) -> Any:
        values = slots.pick(arguments)
        settings = slots.fill(arguments, [None] * len(values))
        return Transformable.apply(partial(slots.fill, settings), *values)  # type: ignore[no-untyped-call]

    library.impl(name, autograd, "Autograd", with_keyset=True)
    return transformed


def by_samples(name: str, slots: Slots, info: Any, axes: Sequence[Any], *arguments: Any) -> tuple[Any, int]:
    """A rule for `vmap`, which calls the operator for each sample."""
    mapped = list(zip(slots.pick(arguments), slots.pick(axes), strict=True))
    operator, count = getattr(torch.ops.tilework, name), info.batch_size
    results = [operator(*slots.fill(arguments, sample)) for sample in _samples(mapped, count)]
    if isinstance(results[0], Tensor):
        return torch.stack(results)[:count], 0
    return tuple(torch.stack(parts)[:count] for parts in zip(*results, strict=True)), 0


def _samples(mapped: Sequence[tuple[Any, int | None]], count: int) -> list[list[Any]]:
    """An empty batch gets one of zeros, whose result gives the shape."""
    if count == 0:
        return [[x if axis is None else x.new_zeros(x.movedim(axis, 0).shape[1:]) for x, axis in mapped]]
    return [[x if axis is None else x.select(axis, index) for x, axis in mapped] for index in range(count)]


def register(
    library: torch.library.Library,
    name: str,
    save: Callable[..., None],
    gradients: Callable[..., Sequence[Tensor | None]],
    slots: Slots = _ARGUMENTS,
) -> Callable[..., Any]:
    """Registers the gradient and `by_samples`. Returns the function to call the operator by."""
    operator = getattr(torch.ops.tilework, name)
    transformed = register_gradient(library, name, save, gradients, slots)
    torch.library.register_vmap(f"tilework::{name}", partial(by_samples, name, slots), lib=library)

    def call(*arguments: Any) -> Any:
        if torch._C._are_functorch_transforms_active() and not torch.compiler.is_dynamo_compiling():
            return transformed(*arguments)
        return operator(*arguments)

    return call
