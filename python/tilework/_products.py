"""The signatures and documentation of the matrix products. The extension checks and runs them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsFloat

from tilework import _core
from tilework._calls import Array, ArrayT, call
from tilework._packed import Packed


def gemm(
    a: ArrayT | Packed[ArrayT],
    b: Array | Packed[Any],
    *,
    alpha: SupportsFloat = 1,
    beta: SupportsFloat = 0,
    c: Array | None = None,
    bias: Array | None = None,
    activation: str | None = None,
    epilogue: str | Callable[..., _core.Expression | float] | None = None,
    operands: Mapping[str, Array | SupportsFloat] | None = None,
    scale_a: Array | SupportsFloat | None = None,
    scale_b: Array | SupportsFloat | None = None,
    scale_d: Array | SupportsFloat | None = None,
    gated: bool = False,
    out: ArrayT | None = None,
    out_dtype: object = None,
    preactivation: Array | None = None,
    amax: Array | None = None,
    row_sums: Array | None = None,
    column_sums: Array | None = None,
    precision: str | None = None,
    fast_accumulation: bool = False,
    device: object = None,
    kernel: str | None = None,
) -> ArrayT:
    """Computes `activation(alpha * acc + beta * c + bias)`, or any epilogue of `acc`, in one pass.

    `acc` is `(scale_a * a) @ (scale_b * b)`. Arrays are taken without a copy, whatever their strides. GPU
    work goes on the current stream of `a`'s library. A refused call leaves every output untouched.
    On PyTorch's tensors it works with autograd, autocast, `torch.compile`, `torch.export` and DTensor.

    Args:
        a, b: The factors, with shapes as in `numpy.matmul`. Both are f16, bf16, f32 or f64; or each is i8 or
            u8; or each is an FP8 type or e2m1; or one is f16 or bf16 and the other has 8 or 4 bits.
        alpha, beta, c, bias: `c` and `bias` broadcast against the product. With `beta=0`, `c` is not read.
        activation: "relu", "gelu", "gelu_tanh", "silu", "sigmoid" or "tanh".
        epilogue: Replaces the five arguments above. Text such as "gelu(acc + bias) + r", or a function such
            as `lambda acc, bias, r: tilework.gelu(acc + bias) + r`.
        operands: The arrays and numbers that the epilogue names.
        scale_a, scale_b: A number, or an array with one value, one for each row of `a` or column of `b`, or
            one for each block: M×⌈K/g⌉ or ⌈M/128⌉×⌈K/g⌉ for `a` and the transpose of that for `b`, with g a
            power of two from 32 up.
        scale_d: Multiplies the result just before it is rounded. FP8 and integer results saturate.
        gated: The result is `activation(first half of the columns) * second half`.
        out: Receives the result. It may be `c` or an operand, and must overlap nothing else.
        out_dtype: In any library's spelling. By default the wider of the inputs' types; bf16 for 8-bit and
            4-bit floats; for integers i32, or f32 if `a` or `b` has a scale.
        preactivation: Receives the activation's argument.
        amax, row_sums, column_sums: f32 or f64 arrays that receive the largest magnitude of the result, the
            sum of each row and the sum of each column, all before `scale_d`.
        precision: The least that f32 products may have: "f32" (the default), "tf32x3" or "tf32".
        fast_accumulation: Lets a GPU keep FP8 sums in about 14 bits along all of K.
        device: "cpu", "cuda:0", "hip:0" or an emulated GPU such as "emu:gfx942"; by default, where the
            arrays are. Host arrays are copied to a GPU that is named.
        kernel: A kernel's name or a part of it. The cheapest kernel that matches runs.

    Returns:
        `out`, or else a new array of `a`'s kind.

    Raises:
        TypeError, ValueError: The arguments are wrong on any device.
        Unsupported: The device is absent or cannot do what they ask.
    """
    arguments = (
        a, b, alpha, beta, c, bias, activation, epilogue, operands, scale_a, scale_b, scale_d, gated,
        out, out_dtype, preactivation, amax, row_sums, column_sums,
        precision, fast_accumulation, device, kernel,
    )  # fmt: skip
    result: ArrayT = call("gemm", _core.try_gemm, arguments)
    return result


def grouped_gemm(
    a: ArrayT | Packed[ArrayT],
    b: Array | Packed[Any],
    offsets: Array | Sequence[int],
    *,
    alpha: SupportsFloat = 1,
    beta: SupportsFloat = 0,
    c: Array | None = None,
    bias: Array | None = None,
    activation: str | None = None,
    epilogue: str | Callable[..., _core.Expression | float] | None = None,
    operands: Mapping[str, Array | SupportsFloat] | None = None,
    scale_a: Array | SupportsFloat | None = None,
    scale_b: Array | SupportsFloat | None = None,
    scale_d: Array | SupportsFloat | None = None,
    gated: bool = False,
    out: ArrayT | None = None,
    out_dtype: object = None,
    preactivation: Array | None = None,
    amax: Array | None = None,
    row_sums: Array | None = None,
    column_sums: Array | None = None,
    precision: str | None = None,
    fast_accumulation: bool = False,
    device: object = None,
    kernel: str | None = None,
) -> ArrayT:
    """Computes G products of uneven size in one launch. The ranks say which axis `offsets` cuts:

        a        b        result   cut
        M×K      G×K×N    M×N      the rows of a and of the result
        G×M×K    K×N      M×N      the columns of b and of the result
        M×K      K×N      G×M×N    K

    `offsets` says where each group ends, and groups may be empty. Rows or columns after the last offset get
    the epilogue of a product of 0. It is an int32 vector on `a`'s device, and is read there, so a captured
    graph follows its changes. Beside host arrays it may also be a list or an int64 array.

    The other arguments are those of `gemm`, except that groups have no `row_sums` or `column_sums`. Operands
    and scales broadcast against G×M×N, G×M×K and G×K×N, so they may differ by group.
    """
    arguments = (
        a, b, offsets, alpha, beta, c, bias, activation, epilogue, operands, scale_a, scale_b, scale_d, gated,
        out, out_dtype, preactivation, amax, row_sums, column_sums,
        precision, fast_accumulation, device, kernel,
    )  # fmt: skip
    result: ArrayT = call("grouped_gemm", _core.try_grouped_gemm, arguments)
    return result
