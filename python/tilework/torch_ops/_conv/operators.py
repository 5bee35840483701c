"""Registers `torch.ops.tilework.conv` and `conv_into`. Each serves all three directions."""

from typing import Any

import torch
from torch import Tensor

from tilework import _core
from tilework.torch_ops._arguments import refuse_tangents
from tilework.torch_ops._conv.convolution import DIRECTIONS, SCHEMA, Convolution
from tilework.torch_ops._conv.gradients import gradients, needs_result
from tilework.torch_ops._frames import never_compiled
from tilework.torch_ops._transforms import Slots, register

_library = torch.library.Library("tilework", "FRAGMENT")
_library.define(f"conv({SCHEMA}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
_library.define(f"conv_into({SCHEMA}, Tensor(a!) out) -> ()", tags=torch.Tag.pt2_compliant_tag)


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


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    call = Convolution(*inputs)
    tensors = call.tensors()
    ctx.settings = call.with_tensors([None] * len(tensors))
    ctx.save_for_backward(output if needs_result(call) else None, *tensors)


def _gradients(context: Any, needs: list[bool], incoming: Tensor) -> list[Tensor | None]:
    refuse_tangents([incoming], "conv")
    result, *tensors = context.saved_tensors
    return gradients(context.settings.with_tensors(tensors), result, needs, conv, incoming)


_SLOTS = Slots(
    lambda values: Convolution(*values).tensors(),
    lambda values, tensors: tuple(Convolution(*values).with_tensors(tensors)),
)

_library.impl("conv", _conv, "CompositeExplicitAutograd")
_library.impl("conv_into", _conv_into, "CompositeExplicitAutograd")
torch.library.register_fake("tilework::conv", lambda *call: Convolution(*call).empty_result(), lib=_library)
torch.library.register_fake("tilework::conv_into", lambda *_: None, lib=_library)
conv = register(_library, "conv", _save, _gradients, _SLOTS)
