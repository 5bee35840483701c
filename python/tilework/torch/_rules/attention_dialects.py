"""How each of PyTorch's fused attention operators takes its arguments and lays out its results.

The layouts are those that its meta kernels promise, on which Inductor relies.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Inputs(NamedTuple):
    """q, k and v are as tilework takes them."""

    q: Tensor
    k: Tensor
    v: Tensor
    dropout: float
    causal: bool
    scale: float | None
    mask: Tensor | None = None
    #: What is asked for that tilework lacks.
    extras: str = ""
    window: tuple[int | None, int | None] = (None, None)
    bounds: tuple[Tensor | None, Tensor | None] = (None, None)
    #: The operator has the positions before the heads.
    transposes: bool = False
    keeps_lse: bool = True

    def view(self, tensor: Tensor) -> Tensor:
        """From the operator's order of axes to tilework's, or back."""
        return tensor.transpose(1, 2) if self.transposes else tensor


#: The inputs, the output's gradient, the output and the log-sums.
Saved = tuple[Inputs, Tensor, Tensor, Tensor]


def _completed(args: tuple[Any, ...], required: int, *defaults: object) -> tuple[Any, ...]:
    """The dispatcher leaves out the last arguments where they have their defaults."""
    return args + defaults[len(args) - required :]


def _heads_inside(like: Tensor, shape: tuple[int, ...], dtype: torch.dtype | None = None) -> Tensor:
    return like.new_empty((shape[0], shape[2], shape[1], *shape[3:]), dtype=dtype).transpose(1, 2)


def _unused(like: Tensor, *shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
    """In place of the random generator's state, which only dropout reads."""
    return like.new_empty(shape, dtype=dtype)


class Flash:
    forward = "_scaled_dot_product_flash_attention"
    backward = "_scaled_dot_product_flash_attention_backward"
    corner = "bottom_right"
    takes_two_head_sizes = False
    #: For a query that sees no key.
    lse_of_nothing = math.inf
    further_gradients = 0

    def read(self, *args: Any, scale: float | None = None) -> Inputs:
        q, k, v, dropout, causal, debugs = _completed(args, 3, 0.0, False, False)
        return Inputs(q, k, v, dropout, causal, scale, extras="debug mask" if debugs else "")

    def read_backward(self, *args: Any, scale: float | None = None) -> Saved:
        d_out, q, k, v, out, lse, bounds, _, _, _, dropout, causal, *_ = args
        is_nested = bounds is not None and bounds.numel() > 0
        return (
            Inputs(q, k, v, dropout, causal, scale, extras="nested tensors" if is_nested else ""),
            d_out,
            out,
            lse,
        )

    def new_output(self, x: Inputs) -> Tensor:
        return torch.empty_like(x.view(x.q))

    def new_lse(self, x: Inputs) -> Tensor:
        return x.q.new_empty(x.q.shape[:-1], dtype=torch.float32)

    def lse_rows(self, lse: Tensor, x: Inputs) -> Tensor:
        """As tilework takes it."""
        return lse.view(x.q.shape[:-1])

    def new_gradient(self, like: Tensor) -> Tensor:
        return torch.empty_like(like)

    def generator_state(self, q: Tensor) -> tuple[Tensor, Tensor]:
        if torch.version.hip:
            return _unused(q), _unused(q)
        return _unused(q, 2, dtype=torch.uint64), _unused(q, dtype=torch.uint64)

    def results(self, out: Tensor, lse: Tensor, x: Inputs) -> tuple[Any, ...]:
        return out, lse, None, None, x.q.shape[2], x.k.shape[2], *self.generator_state(out), out.new_empty(0)


Dialect = Flash


class FlashOnCpu(Flash):
    forward = "_scaled_dot_product_flash_attention_for_cpu"
    backward = "_scaled_dot_product_flash_attention_for_cpu_backward"
    corner = "top_left"
    lse_of_nothing = 0.0

    def read(self, *args: Any, scale: float | None = None, attn_mask: Tensor | None = None) -> Inputs:
        q, k, v, dropout, causal = _completed(args, 3, 0.0, False)
        fits = attn_mask is None or attn_mask.dim() in (2, 4)
        return Inputs(
            q, k, v, dropout, causal, scale, attn_mask, "" if fits else "rule for a mask that PyTorch refuses"
        )

    def read_backward(self, *args: Any, **kwargs: Any) -> Saved:
        d_out, q, k, v, out, lse, dropout, causal = args
        return self.read(q, k, v, dropout, causal, **kwargs), d_out, out, lse

    def new_lse(self, x: Inputs) -> Tensor:
        return _heads_inside(x.q, x.q.shape[:-1], torch.promote_types(x.q.dtype, torch.float32))

    def new_gradient(self, like: Tensor) -> Tensor:
        return _heads_inside(like, like.shape)

    def results(self, out: Tensor, lse: Tensor, x: Inputs) -> tuple[Any, ...]:
        return out, lse


class FlashByPositions(Flash):
    """It has packed sequences and windows."""

    forward = "_flash_attention_forward"
    backward = "_flash_attention_backward"

    def read(self, *args: Any, scale: float | None = None, **options: Any) -> Inputs:
        *tensors, of_queries, of_keys, _, _, dropout, causal, debugs = args
        extras = [
            name for name, value in options.items() if value is not None and not name.startswith("window")
        ]
        reaches = [options.get(f"window_size_{side}") for side in ("left", "right")]
        left, right = (None if reach is None or reach < 0 else reach for reach in reaches)
        bounds = tuple(None if each is None or not each.numel() else each for each in (of_queries, of_keys))
        transposes = bounds[0] is None and all(tensor.dim() == 4 for tensor in tensors)
        q, k, v = (tensor.transpose(1, 2) if transposes else tensor for tensor in tensors)
        lacking = "debug mask" if debugs else " and no ".join(extras)
        return Inputs(
            q,
            k,
            v,
            dropout,
            causal,
            scale,
            None,
            lacking,
            (left, right),
            (bounds[0], bounds[1]),
            transposes,
        )

    def read_backward(self, *args: Any, **kwargs: Any) -> Saved:
        d_out, q, k, v, out, lse, *others, _, _ = args
        return self.read(q, k, v, *others, False, **kwargs), d_out, out, lse

    def new_lse(self, x: Inputs) -> Tensor:
        return super().new_lse(x) if x.transposes else x.q.new_empty(x.q.shape[1::-1], dtype=torch.float32)

    def lse_rows(self, lse: Tensor, x: Inputs) -> Tensor:
        return lse if x.transposes else lse.T

    def results(self, out: Tensor, lse: Tensor, x: Inputs) -> tuple[Any, ...]:
        return out, lse, *self.generator_state(out), out.new_empty(0)


class Cudnn(Flash):
    forward = "_scaled_dot_product_cudnn_attention"
    backward = "_scaled_dot_product_cudnn_attention_backward"
    corner = "top_left"
    takes_two_head_sizes = True
    lse_of_nothing = -math.inf

    def read(self, *args: Any, scale: float | None = None) -> Inputs:
        q, k, v, mask, keeps_lse, dropout, causal, debugs = _completed(args, 5, 0.0, False, False)
        return Inputs(
            q, k, v, dropout, causal, scale, mask, "debug mask" if debugs else "", keeps_lse=keeps_lse
        )

    def read_backward(self, *args: Any, scale: float | None = None) -> Saved:
        d_out, q, k, v, out, lse, _, _, mask, *_, dropout, causal = args
        return Inputs(q, k, v, dropout, causal, scale, mask), d_out, out, lse

    def new_output(self, x: Inputs) -> Tensor:
        if x.q.shape[-1] == x.v.shape[-1]:
            return torch.empty_like(x.q)
        order = sorted(range(4), key=x.q.stride, reverse=True)
        return torch.empty_permuted(
            (*x.q.shape[:-1], x.v.shape[-1]), order, dtype=x.q.dtype, device=x.q.device
        )

    def new_lse(self, x: Inputs) -> Tensor:
        return super().new_lse(x)[..., None]

    def results(self, out: Tensor, lse: Tensor, x: Inputs) -> tuple[Any, ...]:
        return out, lse, None, None, x.q.shape[2], x.k.shape[2], _unused(out), _unused(out), None


class Efficient(Cudnn):
    forward = "_scaled_dot_product_efficient_attention"
    backward = "_scaled_dot_product_efficient_attention_backward"
    lse_of_nothing = 0.0
    further_gradients = 1

    def read_backward(self, *args: Any, scale: float | None = None) -> Saved:
        d_out, q, k, v, mask, out, lse, _, _, dropout, wanted, causal = _completed(args, 11, False)
        extras = "gradient of a mask" if mask is not None and wanted[3] else ""
        return Inputs(q, k, v, dropout, causal, scale, mask, extras), d_out, out, lse

    def new_output(self, x: Inputs) -> Tensor:
        return _heads_inside(x.q, (*x.q.shape[:-1], x.v.shape[-1]))

    def new_lse(self, x: Inputs) -> Tensor:
        batch, heads, queries, _ = x.q.shape
        padded = queries if torch.version.hip else math.ceil(queries / 32) * 32
        # PyTorch's backward pass reads the padding too.
        return x.q.new_full((batch, heads, padded if x.keeps_lse else 0), math.inf, dtype=torch.float32)

    def lse_rows(self, lse: Tensor, x: Inputs) -> Tensor:
        return lse[..., : x.q.shape[2]]

    def new_gradient(self, like: Tensor) -> Tensor:
        return _heads_inside(like, like.shape)

    def results(self, out: Tensor, lse: Tensor, x: Inputs) -> tuple[Any, ...]:
        return out, lse, _unused(out), _unused(out)


DIALECTS = (FlashOnCpu(), Flash(), FlashByPositions(), Cudnn(), Efficient())
