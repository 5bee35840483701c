"""Registers `torch.ops.tilework.rows` and `rows_into`, for softmax and the norms, with gradients."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tilework import _core
from tilework.torch_ops._broadcast import summed_to
from tilework.torch_ops._frames import never_compiled
from tilework.torch_ops._transforms import register

_ARGUMENTS = (
    "str function, Tensor x, Tensor? weight, Tensor? bias, Tensor? residual, Tensor? scale_tensor, "
    "float scale, float eps, ScalarType dtype, str? device, str? kernel"
)
_library = torch.library.Library("tilework", "FRAGMENT")
_library.define(f"rows({_ARGUMENTS}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
_library.define(
    f"rows_into({_ARGUMENTS}, Tensor(a!) out, Tensor(b!)? sum) -> ()", tags=torch.Tag.pt2_compliant_tag
)


@never_compiled
def _run(function: str, *given: Any) -> Any:
    x, weight, bias, residual, scale_tensor, scale, eps, dtype, device, kernel, *outputs = given
    out, total = outputs or (None, None)
    scale_d = scale if scale_tensor is None else scale_tensor
    return getattr(_core, function)(
        x, weight, bias, eps, residual, total, scale_d, out, dtype, device, kernel
    )


@never_compiled
def _run_into(*given: Any) -> None:
    _run(*given)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.function, *tensors, ctx.scale, ctx.eps, _, _, _ = inputs
    ctx.save_for_backward(*tensors)


def _backward(context: Any, needs: list[bool], incoming: Tensor) -> tuple[Tensor | None, ...]:
    """By PyTorch's own operators, from the inputs, so that it can be differentiated again."""
    x, weight, bias, residual, scale_tensor = context.saved_tensors
    real = torch.promote_types(x.dtype, torch.float32)
    z = (x if residual is None else x + residual).to(real)
    of_result = incoming.to(real)
    of_affine = of_result * (context.scale if scale_tensor is None else scale_tensor.reshape(()))
    of_unit = of_affine if weight is None else of_affine * weight.to(real)
    if context.function == "softmax":
        unit = z.softmax(-1)
        of_z = unit * (of_unit - (of_unit * unit).sum(-1, keepdim=True))
    else:
        centres = context.function == "layer_norm"
        z = z - z.mean(-1, keepdim=True) if centres else z
        factor = (z.square().mean(-1, keepdim=True) + context.eps).rsqrt()
        unit = z * factor
        of_z = factor * (of_unit - unit * (of_unit * unit).mean(-1, keepdim=True))
        of_z = of_z - of_z.mean(-1, keepdim=True) if centres else of_z

    def unscaled() -> Tensor:
        weighted: Tensor = unit if weight is None else unit * weight
        return weighted if bias is None else weighted + bias

    totals: tuple[Callable[[], Tensor], ...] = (
        lambda: of_z,
        lambda: of_affine * unit,
        lambda: of_affine,
        lambda: of_z,
        lambda: of_result * unscaled(),
    )
    gradients = [
        summed_to(total(), tensor.shape).to(tensor.dtype) if is_needed else None
        for total, tensor, is_needed in zip(totals, context.saved_tensors, needs[1:6], strict=True)
    ]
    return (None, *gradients, *[None] * 5)


_library.impl("rows", _run, "CompositeExplicitAutograd")
_library.impl("rows_into", _run_into, "CompositeExplicitAutograd")
torch.library.register_fake(
    "tilework::rows", lambda _, x, *rest: x.new_empty(x.shape, dtype=rest[6]), lib=_library
)
torch.library.register_fake("tilework::rows_into", lambda *_: None, lib=_library)
rows = register(_library, "rows", _save, _backward)
