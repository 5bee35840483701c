"""Registers `torch.ops.tilework.conv` and `conv_into`. Each serves all three directions."""

from typing import Any

import torch
from torch import Tensor
from torch._library.autograd import Info, make_autograd_impl

from tilework import _core
from tilework.torch_ops._arguments import refuse_tangents
from tilework.torch_ops._broadcast import samples_of
from tilework.torch_ops._conv.convolution import DIRECTIONS, SCHEMA, Convolution
from tilework.torch_ops._conv.gradients import gradients, needs_result
from tilework.torch_ops._frames import never_compiled

_library = torch.library.Library("tilework", "FRAGMENT")
_library.define(f"conv({SCHEMA}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
_library.define(f"conv_into({SCHEMA}, Tensor(a!) out) -> ()", tags=torch.Tag.pt2_compliant_tag)


def apply(call: Convolution) -> Tensor:
    if not torch.compiler.is_dynamo_compiling() and torch._C._are_functorch_transforms_active():
        result: Tensor = _Transformable.apply(_Settings(call), *call.tensors())  # type: ignore[no-untyped-call]
    else:
        result = torch.ops.tilework.conv(*call)
    return result


def _launch(call: Convolution, out: Tensor | None) -> Any:
    return getattr(_core, DIRECTIONS[call.computes][0])(
        call.first, call.second, call.bias if call.computes == "y" else call.shape,
        call.stride, list(zip(call.before, call.after, strict=True)), call.dilation, call.groups,
        call.transposed, call.output_padding, call.activation, call.epilogue, call.named_operands(),
        out, call.out_dtype, call.precision, call.device, call.kernel,
    )  # fmt: skip


@never_compiled
def _conv(*arguments: Any) -> Any:
    return _launch(Convolution(*arguments), None)


@never_compiled
def _conv_into(*arguments: Any) -> None:
    _launch(Convolution(*arguments[:-1]), arguments[-1])


def _save(context: Any, call: Convolution, result: Tensor) -> None:
    tensors = call.tensors()
    context.settings = call.with_tensors([None] * len(tensors))
    context.save_for_backward(result if needs_result(call) else None, *tensors)


def _gradients(context: Any, needs: list[Any], incoming: Tensor) -> list[Tensor | None]:
    refuse_tangents([incoming], "conv")
    result, *tensors = context.saved_tensors
    return gradients(context.settings.with_tensors(tensors), result, needs, apply, incoming)


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _save(ctx, Convolution(*inputs), output)


@never_compiled
def _backward(context: Any, incoming: Tensor) -> tuple[Any, ...]:
    needs = Convolution(*context.needs_input_grad)
    # PyTorch takes every empty list for one of tensors.
    nothing = Convolution._make([[] if need == [] else None for need in needs])
    return tuple(nothing.with_tensors(_gradients(context, needs.tensors(), incoming)))


_record = make_autograd_impl(torch.ops.tilework.conv.default, Info(_backward, _setup_context))


@never_compiled
def _autograd(keyset: object, *arguments: Any) -> Any:
    """What `torch.library.register_autograd` would register, except that this drops no tangent."""
    refuse_tangents(Convolution(*arguments).tensors(), "conv")
    return _record(keyset, *arguments)


class _Settings:
    """Hides a call from `torch.func`, which would otherwise look for tensors in it."""

    def __init__(self, call: Convolution) -> None:
        self.call = call.with_tensors([None] * len(call.tensors()))


class _Transformable(torch.autograd.Function):
    """`torch.func` takes no gradient that is registered with an operator, but does take this."""

    generate_vmap_rule = True

    @staticmethod
    def forward(settings: _Settings, *tensors: Tensor | None) -> Any:
        return torch.ops.tilework.conv(*settings.call.with_tensors(tensors))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _save(ctx, inputs[0].call.with_tensors(inputs[1:]), output)

    @staticmethod
    @never_compiled
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        return (None, *_gradients(ctx, list(ctx.needs_input_grad[1:]), incoming))


def _vmap(info: Any, axes: tuple[Any, ...], *arguments: Any) -> tuple[Tensor, int]:
    call = Convolution(*arguments)
    mapped: list[tuple[Any, Any]] = list(zip(call.tensors(), Convolution(*axes).tensors(), strict=True))
    samples = [
        torch.ops.tilework.conv(*call.with_tensors(each)) for each in samples_of(mapped, info.batch_size)
    ]
    return torch.stack(samples)[: info.batch_size], 0


_library.impl("conv", _conv, "CompositeExplicitAutograd")
_library.impl("conv", _autograd, "Autograd", with_keyset=True)
_library.impl("conv_into", _conv_into, "CompositeExplicitAutograd")
torch.library.register_fake("tilework::conv", lambda *call: Convolution(*call).empty_result(), lib=_library)
torch.library.register_fake("tilework::conv_into", lambda *_: None, lib=_library)
torch.library.register_vmap("tilework::conv", _vmap, lib=_library)
