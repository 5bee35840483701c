"""Attention in f64 as its definition reads, and a check of tilework's against it."""

import math
from itertools import pairwise

import torch

import tilework as tw


def seen_keys(queries, keys, causal=False, window=None, corner=None):
    left, right = window if isinstance(window, tuple) else (window, window)
    shift = keys - queries if "bottom_right" in (causal, corner) else 0
    past = torch.arange(keys) - torch.arange(queries)[:, None] - shift
    right = 0 if causal else right
    return (past >= (-math.inf if left is None else -left)) & (past <= (math.inf if right is None else right))


def plain(q, k, v, mask=None, causal=False, window=None, corner=None, scale=None):
    """The result and the log-sums."""
    if q.ndim > 2 and k.ndim > 2 and 1 < k.shape[-3] < q.shape[-3]:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.dtype == torch.bool else scores + mask
    scores = scores.where(seen_keys(*scores.shape[-2:], causal, window, corner).to(q.device), -math.inf)
    sees = (scores > -math.inf).any(-1, keepdim=True)
    scores = scores.where(sees, 0)
    weights = scores.softmax(-1) * sees
    return weights @ v, scores.logsumexp(-1).where(sees[..., 0], -math.inf)


def formula(q, k, v, cu_seqlens_q=None, cu_seqlens_k=None, page_table=None, mask=None, **options):
    if cu_seqlens_q is None and cu_seqlens_k is None and page_table is None:
        return plain(q, k, v, mask, **options)

    def sequences(x, bounds, table=None):
        """Each as heads × positions × head size."""
        if table is not None:
            x = x[table.clamp(0, len(x) - 1)].transpose(1, 2).flatten(2, 3)
        if bounds is None:
            return list(x)
        spans = list(pairwise(bounds.tolist()))
        if x.ndim == 3:
            return [x[start:end].transpose(0, 1) for start, end in spans]
        return [one[:, : end - start] for one, (start, end) in zip(x, spans, strict=True)]

    all_inputs = zip(
        sequences(q, cu_seqlens_q), *(sequences(x, cu_seqlens_k, page_table) for x in (k, v)), strict=True
    )
    parts = [
        plain(*inputs, None if mask is None else mask[index, ..., : inputs[1].shape[1]], **options)
        for index, inputs in enumerate(all_inputs)
    ]
    outs, lses = zip(*parts, strict=True)
    if cu_seqlens_q is None:
        return torch.stack(outs), torch.stack(lses)
    unowned = (int(cu_seqlens_q[0]), len(q) - int(cu_seqlens_q[-1]))
    pad = torch.nn.functional.pad
    return pad(torch.cat(outs, 1), (0, 0, *unowned)).transpose(0, 1), pad(
        torch.cat(lses, 1), unowned, value=-math.inf
    ).T


def guarded(shape, dtype, device):
    """A poisoned tensor with guards at both ends of its last three axes, and a check of those."""
    margins = [0, 0, 0, 1, 1, 8][-len(shape) :]
    room = torch.full([n + 2 * margin for n, margin in zip(shape, margins, strict=True)], 77.0).to(
        device, dtype
    )
    inside = tuple(slice(margin, margin + n) for n, margin in zip(shape, margins, strict=True))

    def is_whole():
        outside = room.clone()
        outside[inside] = 77
        return bool((outside == 77).all())

    return room[inside].fill_(math.nan), is_whole


def assert_near(ours, wanted, floor, name):
    """Within two roundings of the largest element, or of `floor` where terms cancel."""
    real = torch.promote_types(ours.dtype, torch.float32)
    size = max(float(wanted.abs().max()) if wanted.numel() else 0, floor)
    bound = (torch.finfo(ours.dtype).eps + 32 * torch.finfo(real).eps) * size
    torch.testing.assert_close(ours.double(), wanted, rtol=0, atol=bound, msg=lambda text: f"{name}: {text}")


def check(q, k, v, device=None, kernel=None, gradients=True, backward_kernel=None, **options):
    """Checks the result, the log-sums and the gradients. Returns the plans."""
    wide = [x.detach().double().requires_grad_() for x in (q, k, v)]
    wanted, wanted_lse = formula(*wide, **options)
    out, out_is_whole = guarded(wanted.shape, q.dtype, q.device)
    lse, lse_is_whole = guarded(wanted_lse.shape, torch.promote_types(q.dtype, torch.float32), q.device)
    call = options | {"device": device, "kernel": kernel, "out": out, "lse": lse}
    tw.attention(q, k, v, **call)
    assert_near(out, wanted.detach(), 1, "the result")
    accuracy = 64 * torch.finfo(lse.dtype).eps
    torch.testing.assert_close(lse.double(), wanted_lse.detach(), rtol=accuracy, atol=accuracy)
    assert out_is_whole()
    assert lse_is_whole()
    plans = [tw.explain(tw.attention, q, k, v, **call)]
    if gradients:
        d_out, d_lse = torch.randn(out.shape).to(out), torch.randn(lse.shape).to(lse)
        expected = torch.autograd.grad((wanted, wanted_lse), wide, (d_out.double(), d_lse.double()))
        outs, are_whole = zip(*(guarded(x.shape, x.dtype, x.device) for x in (q, k, v)), strict=True)
        call = options | {"device": device, "kernel": backward_kernel, "d_lse": d_lse, "out": outs}
        tw.attention_backward(d_out, q, k, v, out, lse, **call)
        # With few keys, each sums the errors of many queries, and each of those sums a head's.
        crowding = max(q.shape[:-1].numel() / max(k.shape[:-1].numel(), 1), 1)
        floor = 2 * math.sqrt(max(v.shape[-1] / max(q.shape[-1], 1), 1))
        for name, ours, theirs, terms in zip("qkv", outs, expected, (1, crowding, crowding), strict=True):
            assert_near(ours, theirs, floor * math.sqrt(terms), f"the gradient of {name}")
        assert all(is_whole() for is_whole in are_whole)
        plans.append(tw.explain(tw.attention_backward, d_out, q, k, v, out, lse, **call))
    return plans


def inputs(batch, heads, key_heads, queries, keys, size, dtype, memory="cpu", value_size=None):
    """Without a batch they are packed."""
    shapes = ((heads, queries, size), (key_heads, keys, size), (key_heads, keys, value_size or size))
    return [
        torch.randn((length, count, width) if batch is None else (batch, count, length, width)).to(
            memory, dtype
        )
        for count, length, width in shapes
    ]
