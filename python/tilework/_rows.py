"""The signatures and documentation of softmax and the norms."""

from typing import Any, SupportsFloat

from tilework import _core
from tilework._calls import Array, ArrayT, call

#: The extension takes these of every function, in this order.
_DEFAULTS: dict[str, object] = dict.fromkeys(
    ("x", "weight", "bias", "eps", "residual", "sum", "scale_d", "out", "out_dtype", "device", "kernel")
) | {"eps": 0}


def in_order(given: dict[str, Any]) -> tuple[Any, ...]:
    return tuple((_DEFAULTS | given).values())


def softmax(
    x: ArrayT,
    *,
    scale_d: Array | SupportsFloat | None = None,
    out: ArrayT | None = None,
    out_dtype: object = None,
    device: object = None,
    kernel: str | None = None,
) -> ArrayT:
    """Computes exp(x) over its sum along the last axis. The other arguments are as for `layer_norm`."""
    arguments = (x, None, None, 0, None, None, scale_d, out, out_dtype, device, kernel)
    result: ArrayT = call("softmax", _core.try_softmax, arguments)
    return result


def layer_norm(
    x: ArrayT,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: SupportsFloat = 1e-5,
    *,
    residual: Array | None = None,
    sum: Array | None = None,
    scale_d: Array | SupportsFloat | None = None,
    out: ArrayT | None = None,
    out_dtype: object = None,
    device: object = None,
    kernel: str | None = None,
) -> ArrayT:
    """Computes `(x - mean) / sqrt(variance + eps) * weight + bias` along the last axis.

    Args:
        x: f16, bf16, f32 or f64, with any strides.
        weight, bias: Vectors as long as that axis, each of any of those types.
        residual: Like x, and added to it first. That sum is rounded to x's type.
        sum: Like x. It receives that sum, and may be x or the residual.
        scale_d: A number or one f32. It multiplies the result just before it is rounded.
        out: Receives the result. It may be x or the residual.
        out_dtype: By default x's. FP8 saturates.
        device, kernel: As for `gemm`.

    Returns:
        `out`, or else a new array of `x`'s kind.
    """
    arguments = (x, weight, bias, eps, residual, sum, scale_d, out, out_dtype, device, kernel)
    result: ArrayT = call("layer_norm", _core.try_layer_norm, arguments)
    return result


def rms_norm(
    x: ArrayT,
    weight: Array | None = None,
    eps: SupportsFloat = 1e-5,
    *,
    residual: Array | None = None,
    sum: Array | None = None,
    scale_d: Array | SupportsFloat | None = None,
    out: ArrayT | None = None,
    out_dtype: object = None,
    device: object = None,
    kernel: str | None = None,
) -> ArrayT:
    """Computes `x / sqrt(mean(x²) + eps) * weight` along the last axis. Arguments are as for `layer_norm`."""
    arguments = (x, weight, None, eps, residual, sum, scale_d, out, out_dtype, device, kernel)
    result: ArrayT = call("rms_norm", _core.try_rms_norm, arguments)
    return result
