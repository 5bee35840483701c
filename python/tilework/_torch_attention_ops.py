"""Registers `torch.ops.tilework.attention`, and `attention_backward` as its gradient."""

from typing import Any, NoReturn

import torch
from torch import Tensor

from tilework import _core
from tilework._torch_broadcast import samples_of, summed_to
from tilework._torch_frames import never_compiled

_OPTIONS = "Tensor? mask, Tensor? cu_seqlens_q, Tensor? cu_seqlens_k"
_SETTINGS = "str? causal, float? scale, str? device, SymInt[2] window, str? kernel"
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
    q, k, v, mask, *indices, causal, scale, device, window, kernel = given
    causal = False if causal is None else causal
    return _core.attention(q, k, v, mask, causal, scale, device, window, True, *indices, None, None, kernel)


@never_compiled
def _backward(*given: Any) -> Any:
    d_out, *inputs, d_lse, mask, cu_seqlens_q, cu_seqlens_k, causal, scale, device, window, kernel = given
    settings = (False if causal is None else causal, scale, device, window, cu_seqlens_q, cu_seqlens_k)
    return _core.attention_backward(
        with_contiguous_rows(d_out), *inputs, mask, *settings, d_lse, None, kernel
    )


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
    rows = _expanded(q, k, v, others[:3])[0].shape[:-1]
    return q.new_empty((*rows, v.shape[-1])), q.new_empty(
        rows, dtype=torch.promote_types(q.dtype, torch.float32)
    )


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    _, k, _, _, _, cu_seqlens_k, page_table = inputs[:7]
    if page_table is not None or (cu_seqlens_k is not None and k.ndim != 3):
        raise ValueError(
            "attention: an input requires grad, and a cache that is paged or partly filled has no gradient; "
            "call it under torch.no_grad() or pass .detach()"
        )
    # The kernel that was asked for is one of the forward pass.
    ctx.settings = (*inputs[7:-1], None)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs[:6], *output)


def _gradients(context: Any, d_out: Tensor | None, d_lse: Tensor | None) -> tuple[Tensor | None, ...]:
    q, k, v, mask, *bounds, o, lse = context.saved_tensors
    gradients = torch.ops.tilework.attention_backward(
        torch.zeros_like(o) if d_out is None else d_out,
        *_expanded(q, k, v, (*bounds, None)),
        *(o, lse, d_lse, mask, *bounds),
        *context.settings,
    )
    return (
        *(summed_to(gradient, x.shape) for gradient, x in zip(gradients, (q, k, v), strict=True)),
        *[None] * 9,
    )


def _refuse_second_derivative(*_: object) -> NoReturn:
    raise NotImplementedError("attention: there is no second derivative")


def _register_vmap(name: str) -> None:
    def by_samples(info: Any, axes: tuple[Any, ...], *given: Any) -> tuple[Any, ...]:
        mapped = [(x, axis if isinstance(x, Tensor) else None) for x, axis in zip(given, axes, strict=True)]
        samples = [
            getattr(torch.ops.tilework, name)(*sample) for sample in samples_of(mapped, info.batch_size)
        ]
        results = tuple(torch.stack(parts)[: info.batch_size] for parts in zip(*samples, strict=True))
        return results, (0,) * len(results)

    torch.library.register_vmap(f"tilework::{name}", by_samples, lib=_library)


_library.impl("attention", _forward, "CompositeExplicitAutograd")
_library.impl("attention_backward", _backward, "CompositeExplicitAutograd")
torch.library.register_fake("tilework::attention", _fake_forward, lib=_library)
torch.library.register_fake(
    "tilework::attention_backward",
    lambda _, *inputs: tuple(x.new_empty(x.shape) for x in inputs[:3]),
    lib=_library,
)
torch.library.register_autograd("tilework::attention", _gradients, setup_context=_save, lib=_library)
torch.library.register_autograd("tilework::attention_backward", _refuse_second_derivative, lib=_library)
_register_vmap("attention")
_register_vmap("attention_backward")
