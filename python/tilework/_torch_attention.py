"""Turns a call for attention into one of `torch.ops.tilework`. `torch.compile` traces this code."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tilework import _torch_arguments as checked
from tilework import _torch_attention_ops  # noqa: F401


def _reaches(name: str, window: Any) -> list[int]:
    """Left and right, with -1 for no limit."""
    if window is None:
        return [-1, -1]
    if not isinstance(window, (tuple, list)):
        return [checked.count(name, "window", window)] * 2
    if len(window) != 2:
        raise ValueError(f"{name}: window has {len(window)} items; it must be an integer or a pair")
    return [
        -1 if side is None or side == -1 else checked.count(name, "a side of the window", side)
        for side in window
    ]


def _settings(
    name: str, causal: Any, scale: Any, device: object, window: Any, kernel: object
) -> tuple[Any, ...]:
    checked.check_texts(name, kernel=kernel)
    corner = (
        causal if isinstance(causal, str) else "top_left" if checked.flag(name, "causal", causal) else None
    )
    scale = None if scale is None else checked.number(name, "scale", scale)
    return corner, scale, checked.device_name(device), _reaches(name, window), kernel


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
        delivered.append(result if out is None else out)
    return [
        out if out is result else out.copy_(result) for out, result in zip(delivered, results, strict=True)
    ]


def attention(arguments: tuple[Any, ...]) -> Any:
    name = "attention"
    q, k, v, mask, causal, scale, device, window, return_lse, *indices, out, lse, kernel = arguments
    inputs = [checked.autocast(checked.tensor(name, label, x)) for label, x in (("q", q), ("k", k), ("v", v))]
    mask = checked.optional(name, "mask", mask)
    if mask is not None and mask.requires_grad and torch.is_grad_enabled():
        raise ValueError(f"{name}: mask requires grad, and it has no gradient; pass mask.detach()")
    if mask is not None and mask.dtype != torch.float32:
        mask = checked.autocast(mask)
    labels = ("cu_seqlens_q", "cu_seqlens_k", "page_table")
    indices = [checked.optional(name, label, value) for label, value in zip(labels, indices, strict=True)]
    checked.refuse_tangents([*inputs, mask], name)
    results = torch.ops.tilework.attention(
        *inputs, mask, *indices, *_settings(name, causal, scale, device, window, kernel)
    )
    out, lse = _delivered(name, results, (out, lse))
    return (out, lse) if checked.flag(name, "return_lse", return_lse) else out


def attention_backward(arguments: tuple[Any, ...]) -> Any:
    name = "attention_backward"
    *given, mask, causal, scale, device, window, cu_seqlens_q, cu_seqlens_k, d_lse, outs, kernel = arguments
    labels = ("d_out", "q", "k", "v", "o", "lse")
    inputs = [checked.tensor(name, label, value) for label, value in zip(labels, given, strict=True)]
    others = {"d_lse": d_lse, "mask": mask, "cu_seqlens_q": cu_seqlens_q, "cu_seqlens_k": cu_seqlens_k}
    optional = [checked.optional(name, label, value) for label, value in others.items()]
    checked.refuse_tangents([*inputs, *optional], name)
    results = torch.ops.tilework.attention_backward(
        *inputs, *optional, *_settings(name, causal, scale, device, window, kernel)
    )
    return tuple(_delivered(name, results, (None,) * 3 if outs is None else outs))
