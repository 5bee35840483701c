"""Registers `torch.ops.tilework.attention`, and `attention_backward` as its gradient."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from tilework import _core
from tilework.torch_ops._broadcast import summed_to
from tilework.torch_ops._frames import never_compiled
from tilework.torch_ops._transforms import register

_OPTIONS = "Tensor? mask, Tensor? cu_seqlens_q, Tensor? cu_seqlens_k"
_SETTINGS = "bool causal, float? scale, str? device, SymInt left, SymInt right, str corner, str? kernel"
_library = torch.library.Library("tilework", "FRAGMENT")
for _schema in (
    f"attention(Tensor q, Tensor k, Tensor v, {_OPTIONS}, Tensor? page_table, {_SETTINGS}) "
    "-> (Tensor, Tensor)",
    "attention_backward(Tensor d_out, Tensor q, Tensor k, Tensor v, Tensor o, Tensor lse, Tensor? d_lse, "
    f"{_OPTIONS}, {_SETTINGS}) -> (Tensor, Tensor, Tensor)",
):
    _library.define(_schema, tags=torch.Tag.pt2_compliant_tag)


def with_contiguous_rows(gradient: Tensor) -> Tensor:
    """That of a sum has no strides at all, and kernels would read it an element at a time."""
    return gradient if gradient.stride(-1) == 1 and 0 not in gradient.stride() else gradient.contiguous()


@never_compiled
def _forward(*given: Any) -> Any:
    q, k, v, mask, *indices, causal, scale, device, left, right, corner, kernel = given
    settings = (causal, scale, device, (left, right), corner)
    return _core.attention(q, k, v, mask, *settings, True, *indices, None, None, kernel)


@never_compiled
def _backward(*given: Any) -> Any:
    d_out, q, k, v, o, lse, d_lse, mask, *bounds, causal, scale, device, left, right, corner, kernel = given
    settings = (causal, scale, device, (left, right), corner, *bounds)
    return _core.attention_backward(
        with_contiguous_rows(d_out), q, k, v, o, lse, mask, *settings, d_lse, None, kernel
    )


def _new_like(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    """With the heads inside the positions if x has them so, as the extension makes it."""
    if x.ndim > 2 and x.shape[-3] > 1 and x.shape[-2] > 1 and 0 < x.stride(-3) < x.stride(-2):
        return x.new_empty((*shape[:-3], shape[-2], shape[-3], shape[-1])).transpose(-3, -2)
    return x.new_empty(shape)


def _expanded(q: Tensor, k: Tensor, v: Tensor, indices: tuple[Tensor | None, ...]) -> list[Tensor]:
    """With the batch and the heads that they broadcast to."""
    if min(q.ndim, k.ndim, v.ndim) < 2 or q.shape[-1] != k.shape[-1]:
        raise ValueError(
            f"attention: q, k and v have shapes {tuple(q.shape)}, {tuple(k.shape)} and {tuple(v.shape)}; "
            "each must end in positions and a head size, and those of q and k must be equal"
        )
    counts = [index.shape[0] - (2 - index.ndim) for index in indices if index is not None]
    if not counts and max(q.ndim, k.ndim, v.ndim) == 2:
        return [q, k, v]
    axes = [-2 if counts and x.ndim == 3 else -3 for x in (q, k, v)]
    of_q, of_k, of_v = (x.shape[axis] if x.ndim > 2 else 1 for x, axis in zip((q, k, v), axes, strict=True))
    of_k = of_v if of_k == 1 else of_k
    batch = counts[:1] or torch.broadcast_shapes(*(x.shape[:-3] for x in (q, k, v)))

    def expand(x: Tensor, axis: int, heads: int, is_paged: bool) -> Tensor:
        if axis == -2:
            return x.expand(-1, heads, -1)
        return x.expand(*(x.shape[:1] if is_paged else batch), heads, *x.shape[-2:])

    paged = indices[2] is not None
    heads = (of_k if of_q == 1 else of_q, of_k, of_k)
    return list(map(expand, (q, k, v), axes, heads, (False, paged, paged)))


def _fake_forward(q: Tensor, k: Tensor, v: Tensor, _: object, *others: Any) -> tuple[Tensor, Tensor]:
    if not q.dtype == k.dtype == v.dtype:
        raise ValueError(
            f"attention: q is {q.dtype}, k is {k.dtype} and v is {v.dtype}; they must have one type"
        )
    rows = _expanded(q, k, v, others[:3])[0].shape[:-1]
    return _new_like(q, (*rows, v.shape[-1])), q.new_empty(
        rows, dtype=torch.promote_types(q.dtype, torch.float32)
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    _, k, _, _, _, cu_seqlens_k, page_table = inputs[:7]
    is_cache = page_table is not None or (cu_seqlens_k is not None and k.ndim != 3)
    if is_cache and any(x.requires_grad for x in inputs[:3]):
        raise ValueError(
            "attention: an input requires grad, and a cache that is paged or partly filled has no gradient; "
            "call it under torch.no_grad() or pass .detach()"
        )
    # The kernel that was asked for is one of the forward pass.
    ctx.settings = (*inputs[7:-1], None)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:6], *output)


def _gradients(
    context: Any, _: object, d_out: Tensor | None, d_lse: Tensor | None
) -> tuple[Tensor | None, ...]:
    q, k, v, mask, *bounds, o, lse = context.saved_tensors
    gradients = attention_backward(
        torch.zeros_like(o) if d_out is None else d_out,
        *_expanded(q, k, v, (*bounds, None)),
        *(o, lse, d_lse, mask, *bounds),
        *context.settings,
    )
    return (
        *(summed_to(gradient, x.shape) for gradient, x in zip(gradients, (q, k, v), strict=True)),
        *[None] * 11,
    )


def _refuse_second_derivative(*_: object) -> NoReturn:
    raise NotImplementedError("attention: there is no second derivative")


_library.impl("attention", _forward, "CompositeExplicitAutograd")
_library.impl("attention_backward", _backward, "CompositeExplicitAutograd")
torch.library.register_fake("tilework::attention", _fake_forward, lib=_library)
torch.library.register_fake(
    "tilework::attention_backward",
    lambda _, *inputs: tuple(_new_like(x, x.shape) for x in inputs[:3]),
    lib=_library,
)
attention = register(_library, "attention", _save, _gradients)
attention_backward = register(
    _library, "attention_backward", lambda *_, **__: None, _refuse_second_derivative
)
