"""Registers `torch.ops.tilework.gemm` and `gemm_into`, which serve groups too."""

from typing import Any

import torch
from torch import Tensor

from tilework import _core
from tilework.torch_ops._arguments import refuse_tangents
from tilework.torch_ops._frames import never_compiled
from tilework.torch_ops._gemm.gradients import gradients
from tilework.torch_ops._gemm.product import SCHEMA, Product, as_factor
from tilework.torch_ops._transforms import Slots, by_samples, register_gradient

_library = torch.library.Library("tilework", "FRAGMENT")
# The second result is the activation's argument, or else has no elements.
_library.define(
    f"gemm({SCHEMA}, bool keep_preactivation) -> (Tensor, Tensor)", tags=torch.Tag.pt2_compliant_tag
)
_library.define(
    f"gemm_into({SCHEMA}, Tensor(a!) out, Tensor(b!)? preactivation, Tensor(c!)? amax, Tensor(d!)? row_sums, "
    "Tensor(e!)? column_sums) -> ()",
    tags=torch.Tag.pt2_compliant_tag,
)


def apply(product: Product, keep_preactivation: bool) -> tuple[Tensor, Tensor]:
    """The operator. Going through the dispatcher, it would take several times as long on the host."""
    tensors = product.tensors()
    if torch.compiler.is_dynamo_compiling():
        results = torch.ops.tilework.gemm(*product, keep_preactivation)
    elif torch._C._are_functorch_transforms_active():
        results = _transformed(*product, keep_preactivation)
    elif _is_observed(tensors):
        results = torch.ops.tilework.gemm(*product, keep_preactivation)
    elif torch.is_grad_enabled():
        results = _Direct.apply(product, keep_preactivation, *tensors)  # type: ignore[no-untyped-call]
    else:
        results = _run(product, keep_preactivation)
    return results[0], results[1]


def _is_observed(tensors: list[Tensor | None]) -> bool:
    """Whether anything but autograd has to see the call."""
    if torch._C._len_torch_dispatch_stack() > 0 or torch._C._is_tracing():
        return True
    return any(x is not None and (type(x) not in (Tensor, torch.nn.Parameter) or x.is_meta) for x in tensors)


def empty_result(product: Product) -> Tensor:
    shape = product.shape()
    if product.gated:
        shape[-1:] = [columns // 2 for columns in shape[-1:]]
    return product.a.new_empty(shape, dtype=product.result_dtype())


def _empty_preactivation(product: Product, keep: bool) -> Tensor:
    return product.a.new_empty(product.shape() if keep else [0], dtype=product.preactivation_dtype())


def _launch(product: Product, out: Tensor | None, *further: Tensor | None) -> Tensor:
    alpha, beta, *numbers = product.numbers
    tensors = (product.scale_a, product.scale_b, product.scale_d)
    scales = [
        number if tensor is None and number != 1 else tensor
        for tensor, number in zip(tensors, numbers, strict=False)
    ]
    operator, offsets = (
        (_core.gemm, ()) if product.offsets is None else (_core.grouped_gemm, (product.offsets,))
    )
    result: Tensor = operator(
        as_factor(product.a, product.packing_a), as_factor(product.b, product.packing_b), *offsets,
        alpha, beta, product.c, product.bias, product.activation, product.epilogue, product.named_operands(),
        *scales, product.gated, out, product.out_dtype, *further,
        product.precision, product.fast_accumulation, product.device, product.kernel,
    )  # fmt: skip
    return result


def _run(product: Product, keep: bool) -> tuple[Tensor, Tensor]:
    preactivation = _empty_preactivation(product, keep)
    return _launch(product, None, preactivation if keep else None, None, None, None), preactivation


@never_compiled
def _gemm(*arguments: Any) -> tuple[Tensor, Tensor]:
    return _run(Product(*arguments[:-1]), arguments[-1])


@never_compiled
def _gemm_into(*arguments: Any) -> None:
    count = len(Product._fields)
    _launch(Product(*arguments[:count]), *arguments[count:])


def _fake_gemm(*arguments: Any) -> tuple[Tensor, Tensor]:
    product = Product(*arguments[:-1])
    product.check_shapes()
    return empty_result(product), _empty_preactivation(product, arguments[-1])


def _save(context: Any, product: Product, keep: bool, preactivation: Tensor) -> None:
    context.set_materialize_grads(False)
    tensors = product.tensors()
    context.settings = product.with_tensors([None] * len(tensors))
    context.save_for_backward(preactivation if keep else None, *tensors)
    if not keep:
        context.mark_non_differentiable(preactivation)


def _gradients(context: Any, needs: list[bool], *incoming: Tensor | None) -> list[Tensor | None]:
    refuse_tangents(incoming)
    preactivation, *tensors = context.saved_tensors
    return gradients(context.settings.with_tensors(tensors), preactivation, needs, apply, *incoming)


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    _save(ctx, Product(*inputs[:-1]), inputs[-1], output[1])


_SLOTS = Slots(
    lambda values: Product(*values[:-1]).tensors(),
    lambda values, tensors: (*Product(*values[:-1]).with_tensors(tensors), values[-1]),
)


class _Direct(torch.autograd.Function):
    """The operator and its gradient, for plain tensors in eager mode."""

    @staticmethod
    def forward(ctx: Any, product: Product, keep: bool, *_: Tensor | None) -> tuple[Tensor, Tensor]:
        results = _run(product, keep)
        _save(ctx, product, keep, results[1])
        return results

    @staticmethod
    @never_compiled
    def backward(ctx: Any, *incoming: Tensor | None) -> tuple[Tensor | None, ...]:
        return (None, None, *_gradients(ctx, list(ctx.needs_input_grad[2:]), *incoming))


def _vmap(info: Any, axes: tuple[Any, ...], *arguments: Any) -> tuple[Any, object]:
    product, keep = Product(*arguments[:-1]), arguments[-1]
    mapped: list[tuple[Any, int | None]] = list(zip(product.tensors(), _SLOTS.pick(axes), strict=True))
    ranks = [0 if tensor is None else tensor.ndim - (axis is not None) for tensor, axis in mapped]
    # A new leading axis changes the meaning of groups, packing, scales and a vector b.
    irregular = (product.offsets, product.packing_a, product.packing_b, product.scale_a, product.scale_b)
    if any(item is not None for item in irregular) or ranks[1] == 1 or (ranks[0] == 1 and ranks[1] > 2):
        return by_samples("gemm", _SLOTS, info, axes, *arguments)

    def leading(tensor: Any, axis: int | None) -> Any:
        """With the mapped axis in front of all that a sample's product has."""
        if axis is None:
            return tensor
        size, *sample = (moved := tensor.movedim(axis, 0)).shape
        return moved.reshape(size, *([1] * rank + sample)[-rank:])

    rank = max(ranks[:2])
    a, b, *others = [leading(*item) for item in mapped]
    if axes[0] is None:
        a = leading(a.expand(info.batch_size, *a.shape), 0)
    result, preactivation = torch.ops.tilework.gemm(*product.with_tensors([a, b, *others]), keep)
    if ranks[0] == 1:
        result, preactivation = result.squeeze(1), preactivation.squeeze(1) if keep else preactivation
    return (result, preactivation), (0, 0 if keep else None)


_library.impl("gemm", _gemm, "CompositeExplicitAutograd")
_library.impl("gemm_into", _gemm_into, "CompositeExplicitAutograd")
torch.library.register_fake("tilework::gemm", _fake_gemm, lib=_library)
torch.library.register_fake("tilework::gemm_into", lambda *_: None, lib=_library)
torch.library.register_vmap("tilework::gemm", _vmap, lib=_library)
_transformed = register_gradient(_library, "gemm", _setup_context, _gradients, _SLOTS)
