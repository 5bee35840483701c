"""The signatures and documentation of convolution and its gradients. The extension checks and runs them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, SupportsFloat, SupportsIndex, TypeAlias

from tilework import _core
from tilework._calls import Array, ArrayT, call

#: One value for all axes of pixels, or one for each.
Steps: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Padding: TypeAlias = SupportsIndex | Sequence[Steps] | Literal["same", "valid"]


def conv(
    x: ArrayT,
    w: Array,
    bias: Array | None = None,
    stride: Steps = 1,
    padding: Padding = 0,
    dilation: Steps = 1,
    groups: SupportsIndex = 1,
    *,
    transposed: bool = False,
    output_padding: Steps = 0,
    activation: str | None = None,
    epilogue: str | Callable[..., _core.Expression | float] | None = None,
    operands: Mapping[str, Array | SupportsFloat] | None = None,
    out: ArrayT | None = None,
    out_dtype: object = None,
    precision: str | None = None,
    device: object = None,
    kernel: str | None = None,
) -> ArrayT:
    """Convolves over one to three axes, as PyTorch's `conv1d` to `conv3d` do, with any epilogue in one pass.

    Shapes are PyTorch's, and strides alone say whether channels come first or last in memory. On PyTorch's
    tensors it works with autograd, autocast, `torch.compile` and `torch.export`.

    Args:
        x: N×C×[D×][H×]W, or the same without N.
        w: K×(C/groups)×[T×][R×]S. Both are f16, bf16, f32 or f64, or each is i8 or u8.
        bias: One value for each channel of the result.
        stride, dilation: An integer, or one for each axis of pixels.
        padding: An integer, or for each axis an integer or a pair (before, after); or "valid"; or "same",
            which needs a stride of 1.
        groups: Cuts the channels of `x` and of the result into this many separate convolutions.
        transposed: As `conv_transpose1d` to `3d`: `w` is C×(K/groups)×…, and `padding` crops the result.
        output_padding: Of a transposed convolution: further elements at the end of each axis.
        activation: Applied after the bias. The names are those of `gemm`.
        epilogue, operands: As for `gemm`, in place of the activation. `acc` includes the bias. Operands
            broadcast against the result, so one for each channel of images has the shape (K, 1, 1).
        out: Receives the result. It may be an operand, and must overlap nothing else.
        out_dtype: By default the inputs' type, or i32 for integers.
        precision: The least that f32 products may have: "f32" (the default) or "tf32".
        device, kernel: As for `gemm`.

    Returns:
        `out`, or else a new array of `x`'s kind. Over two or three axes it has its channels last in memory if
        `x` or `w` has.

    Raises:
        TypeError, ValueError: The arguments are wrong on any device.
        Unsupported: The device is absent or cannot do what they ask.
    """
    arguments = (
        x, w, bias, stride, padding, dilation, groups, transposed, output_padding,
        activation, epilogue, operands, out, out_dtype, precision, device, kernel,
    )  # fmt: skip
    result: ArrayT = call("conv", _core.try_conv, arguments)
    return result


def conv_backward_data(
    dy: ArrayT,
    w: Array,
    x_shape: Sequence[SupportsIndex],
    stride: Steps = 1,
    padding: Padding = 0,
    dilation: Steps = 1,
    groups: SupportsIndex = 1,
    *,
    transposed: bool = False,
    output_padding: Steps = 0,
    activation: str | None = None,
    epilogue: str | Callable[..., _core.Expression | float] | None = None,
    operands: Mapping[str, Array | SupportsFloat] | None = None,
    out: ArrayT | None = None,
    out_dtype: object = None,
    precision: str | None = None,
    device: object = None,
    kernel: str | None = None,
) -> ArrayT:
    """Computes the gradient of `x` from that of `conv(x, w, ...)`, which is `dy`.

    The arguments from `stride` to `output_padding` describe that convolution. The rest are as for `conv`, and
    apply to the gradient. It has its channels last in memory if `dy` or `w` has.
    """
    arguments = (
        dy, w, x_shape, stride, padding, dilation, groups, transposed, output_padding,
        activation, epilogue, operands, out, out_dtype, precision, device, kernel,
    )  # fmt: skip
    result: ArrayT = call("conv_backward_data", _core.try_conv_backward_data, arguments)
    return result


def conv_backward_weight(
    dy: ArrayT,
    x: Array,
    w_shape: Sequence[SupportsIndex],
    stride: Steps = 1,
    padding: Padding = 0,
    dilation: Steps = 1,
    groups: SupportsIndex = 1,
    *,
    transposed: bool = False,
    output_padding: Steps = 0,
    activation: str | None = None,
    epilogue: str | Callable[..., _core.Expression | float] | None = None,
    operands: Mapping[str, Array | SupportsFloat] | None = None,
    out: ArrayT | None = None,
    out_dtype: object = None,
    precision: str | None = None,
    device: object = None,
    kernel: str | None = None,
) -> ArrayT:
    """Computes the gradient of `w` from that of `conv(x, w, ...)`, which is `dy`. It is deterministic.

    The arguments from `stride` to `output_padding` describe that convolution. The rest are as for `conv`, and
    apply to the gradient, so `epilogue="acc + g", operands={"g": g}, out=g` accumulates it. It has its
    channels last in memory if `dy` or `x` has. Integers are not taken.
    """
    arguments = (
        dy, x, w_shape, stride, padding, dilation, groups, transposed, output_padding,
        activation, epilogue, operands, out, out_dtype, precision, device, kernel,
    )  # fmt: skip
    result: ArrayT = call("conv_backward_weight", _core.try_conv_backward_weight, arguments)
    return result
