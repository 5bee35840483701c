"""Turns a call for attention into one of `torch.ops.tilework`. `torch.compile` traces this code."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tilework.torch_ops import _arguments as checked
from tilework.torch_ops._attention import operators


def _reaches(name: str, window: Any) -> list[int]:
    """Left and right, with -1 for no limit."""
    sides = window if isinstance(window, (tuple, list)) else (window, window)
    if len(sides) != 2:
        raise ValueError(f"{name}: window has {len(sides)} items; it must be an integer or a pair")
    return [-1 if side is None or side == -1 else checked.count(name, "window", side) for side in sides]


def _settings(name: str, given: Sequence[Any], kernel: object) -> tuple[Any, ...]:
    causal, scale, device, window, corner = given
    checked.check_texts(name, kernel=kernel, corner=corner)
    corners = [each for each in (causal, corner) if isinstance(each, str)] or ["top_left"]
    if corners[0] not in ("top_left", "bottom_right") or corners[0] != corners[-1]:
        raise ValueError(
            f"{name}: causal is {causal!r} and corner is {corner!r}; "
            "they must agree on 'top_left' or 'bottom_right'"
        )
    is_causal = isinstance(causal, str) or checked.flag(name, "causal", causal)
    scale = None if scale is None else checked.number(name, "scale", scale)
    return is_causal, scale, checked.device_name(device), *_reaches(name, window), corners[0], kernel


def _mask(name: str, given: object) -> Tensor | None:
    if type(given).__name__ == "CausalBias":
        raise TypeError(f"{name}: mask is a CausalBias; pass causal='top_left' or causal='bottom_right'")
    return checked.optional(name, "mask", given)


def _delivered(name: str, results: Sequence[Tensor], outs: Sequence[object]) -> list[Tensor]:
    """Copies each result to its array, if the caller gave one."""
    delivered = []
    for result, given in zip(results, outs, strict=True):
        out = checked.optional(name, "an output", given)
        if out is not None and torch.is_grad_enabled() and (result.requires_grad or out.requires_grad):
            checked.refuse_in_place(name, "a tensor", "an output")
        if out is not None and (out.shape, out.dtype) != (result.shape, result.dtype):
            raise ValueError(
                f"{name}: an output is {out.dtype} of shape {tuple(out.shape)}; it must be {result.dtype} of "
                f"shape {tuple(result.shape)}"
            )
        if out is not None and any(
            n > 1 and step == 0 for n, step in zip(out.shape, out.stride(), strict=True)
        ):
            raise ValueError(f"{name}: an output overlaps itself")
        delivered.append(result if out is None else out)
    return [
        out if out is result else out.copy_(result) for out, result in zip(delivered, results, strict=True)
    ]


def attention(arguments: tuple[Any, ...]) -> Any:
    name = "attention"
    q, k, v, mask, *settings, return_lse = arguments[:10]
    *indices, out, lse, kernel = arguments[10:]
    return_lse = checked.flag(name, "return_lse", return_lse)
    inputs = [checked.autocast(checked.tensor(name, label, x)) for label, x in (("q", q), ("k", k), ("v", v))]
    mask = _mask(name, mask)
    if mask is not None and mask.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name}: mask requires grad, and it has no gradient; pass mask.detach()")
    if mask is not None and mask.dtype != torch.float32:
        mask = checked.autocast(mask)
    labels = ("cu_seqlens_q", "cu_seqlens_k", "page_table")
    indices = [checked.optional(name, label, value) for label, value in zip(labels, indices, strict=True)]
    checked.refuse_tangents([*inputs, mask], name)
    results = operators.attention(*inputs, mask, *indices, *_settings(name, settings, kernel))
    out, lse = _delivered(name, results, (out, lse))
    return (out, lse) if return_lse else out


def attention_backward(arguments: tuple[Any, ...]) -> Any:
    name = "attention_backward"
    *given, mask = arguments[:7]
    *settings, cu_seqlens_q, cu_seqlens_k, d_lse, outs, kernel = arguments[7:]
    labels = ("d_out", "q", "k", "v", "o", "lse")
    inputs = [checked.tensor(name, label, value) for label, value in zip(labels, given, strict=True)]
    others = {
        "d_lse": d_lse,
        "mask": _mask(name, mask),
        "cu_seqlens_q": cu_seqlens_q,
        "cu_seqlens_k": cu_seqlens_k,
    }
    optional = [checked.optional(name, label, value) for label, value in others.items()]
    checked.refuse_tangents([*inputs, *optional], name)
    results = operators.attention_backward(*inputs, *optional, *_settings(name, settings, kernel))
    return tuple(_delivered(name, results, (None,) * 3 if outs is None else outs))
