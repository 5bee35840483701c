"""The signatures and documentation of attention and its gradients."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsFloat, SupportsIndex

from tilework import _core
from tilework._calls import Array, ArrayT, call

Corner = Literal["top_left", "bottom_right"]
Causal = bool | Corner
Window = SupportsIndex | Sequence[SupportsIndex | None] | None


def attention(
    q: ArrayT,
    k: Array,
    v: Array,
    mask: Array | None = None,
    *,
    causal: Causal = False,
    scale: SupportsFloat | None = None,
    device: object = None,
    window: Window = None,
    corner: Corner | None = None,
    return_lse: bool = False,
    cu_seqlens_q: Array | None = None,
    cu_seqlens_k: Array | None = None,
    page_table: Array | None = None,
    out: ArrayT | None = None,
    lse: ArrayT | None = None,
    kernel: str | None = None,
) -> Any:
    """Computes `softmax(scale * q @ k.mT + mask) @ v` without storing the scores.

    Args:
        q, k, v: Of shape (batch..., heads, positions, head size) and one type: f16 or bf16, or on the CPU
            also f32 or f64. k and v may have fewer heads than q, and each then serves a run of q's.
        mask: It broadcasts to the scores. One of bool hides the keys where it is False; one of f32 or q's
            type is added. A query that sees no key gives zeros.
        causal: A query sees no key past the diagonal. That starts at the first query and key, or with
            "bottom_right" ends at the last.
        scale: By default 1 / sqrt(head size).
        window: (left, right): a query sees the key on the diagonal and at most this many on each side. None
            or -1 is no limit, and one number is for both sides.
        corner: Where the diagonal lies, for a window that is not causal. By default "top_left".
        return_lse: Also returns the logarithm of each query's sum of exp(score), in f32, or f64 for f64.
        cu_seqlens_q: The running sum of the sequences' lengths, from 0 on. q and the result are then packed
            as (positions, heads, head size).
        cu_seqlens_k: The same for a k and v of three axes. With four, it says how much of each is filled.
        page_table: (sequences, pages of each). k and v are then (pages, heads, page size, head size).
        out, lse: Receive the result and the logarithms.
        device, kernel: As for `gemm`.

    Returns:
        `out`, or else a new array of `q`'s kind. With `return_lse`, a pair of that and the logarithms.
    """
    lengths = (cu_seqlens_q, cu_seqlens_k, page_table)
    arguments = (q, k, v, mask, causal, scale, device, window, corner, return_lse, *lengths, out, lse, kernel)
    return call("attention", _core.try_attention, arguments)


def attention_backward(
    d_out: Array,
    q: ArrayT,
    k: Array,
    v: Array,
    o: Array,
    lse: Array,
    mask: Array | None = None,
    *,
    causal: Causal = False,
    scale: SupportsFloat | None = None,
    device: object = None,
    window: Window = None,
    corner: Corner | None = None,
    cu_seqlens_q: Array | None = None,
    cu_seqlens_k: Array | None = None,
    d_lse: Array | None = None,
    out: Sequence[ArrayT] | None = None,
    kernel: str | None = None,
) -> tuple[ArrayT, ArrayT, ArrayT]:
    """Returns the gradients of q, k and v. The same plan always gives the same bits.

    Args:
        d_out, d_lse: The gradients of `o` and `lse`.
        o, lse: What `attention` gave for the other arguments, whose batches must not broadcast.
        out: Three arrays, which receive the gradients.
    """
    options = (causal, scale, device, window, corner, cu_seqlens_q, cu_seqlens_k, d_lse, out, kernel)
    gradients: tuple[ArrayT, ArrayT, ArrayT] = call(
        "attention_backward", _core.try_attention_backward, (d_out, q, k, v, o, lse, mask, *options)
    )
    return gradients
