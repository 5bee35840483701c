"""The operators' signatures and documentation. The extension checks and runs the calls."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsFloat, SupportsIndex

from tilework import _core, _rows
from tilework._attention import attention, attention_backward
from tilework._calls import Array, ArrayT, call
from tilework._convolutions import conv, conv_backward_data, conv_backward_weight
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


def pairwise_distance(
    x: ArrayT,
    y: Array | None = None,
    metric: str = "euclidean",
    p: SupportsFloat = 2,
    *,
    out: ArrayT | None = None,
    precision: str | None = None,
    device: object = None,
    kernel: str | None = None,
    device_memory: SupportsIndex | None = None,
) -> ArrayT:
    """Computes the distance from each row of `x` to each row of `y`, as `scipy.spatial.distance.cdist` does.

    On PyTorch's tensors, "sqeuclidean" and the norms of a difference are differentiable. The other metrics
    refuse a tensor that needs a gradient.

    Args:
        x, y: M×K and N×K, of one type: f16, bf16, f32, f64, i8 or u8. Without `y`, it is `x`.
        metric: One of SciPy's names, such as "cosine" or "cityblock"; "inner_product"; or one of cuVS's, such
            as "L2Expanded", with cuVS's meaning.
        p: The power of "minkowski", above 0.
        out: Receives the result, and must overlap nothing else.
        precision: Of products of f32: "tf32x3" (the default) or "f32". The error bound is the same for both.
        device, kernel: As for `gemm`. Host arrays go to a GPU that is named a part at a time.
        device_memory: The most bytes of that GPU's memory that the parts may take.

    Returns:
        `out`, or else a new M×N array of `x`'s kind: f64 for f64, and otherwise f32.

    Raises:
        TypeError, ValueError: The arguments are wrong on any device.
        Unsupported: The device is absent or cannot do what they ask.
    """
    arguments = (x, y, metric, p, out, precision, device, kernel, device_memory)
    result: ArrayT = call("pairwise_distance", _core.try_pairwise_distance, arguments)
    return result


def knn(
    queries: ArrayT,
    data: Array,
    k: SupportsIndex,
    metric: str = "euclidean",
    *,
    p: SupportsFloat = 2,
    filter: Array | None = None,
    precision: str | None = None,
    device: object = None,
    kernel: str | None = None,
    device_memory: SupportsIndex | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Finds the `k` rows of `data` that are nearest to each query, without holding all distances.

    Ties go to the lower index, and NaN comes last. For "inner_product" the nearest is the largest. Where too
    few rows are left, the index is −1 and the distance infinite.

    Args:
        queries, data: M×K and N×K.
        k: 0 or more. It may exceed N.
        filter: The rows that may be found, on the device of `data`. Either bool, of shape (N,) or (M, N); or
            bits packed from the lowest up into uint8, uint32 or int32: a vector of N or of M·N bits, or a
            matrix with N bits in a row for each query.
        metric, p, precision, device, kernel, device_memory: As for `pairwise_distance`.

    Returns:
        The distances and the int64 indices, both M×k, nearest first, and of the kind of `queries`.
    """
    arguments = (queries, data, k, metric, p, filter, precision, device, kernel, device_memory)
    result: tuple[ArrayT, ArrayT] = call("knn", _core.try_knn, arguments)
    return result


_PLANNERS: dict[Callable[..., object], Callable[..., _core.Plan]] = {
    gemm: _core.plan_gemm,
    grouped_gemm: _core.plan_grouped_gemm,
    pairwise_distance: _core.plan_pairwise_distance,
    knn: _core.plan_knn,
    conv: _core.plan_conv,
    conv_backward_data: _core.plan_conv_backward_data,
    conv_backward_weight: _core.plan_conv_backward_weight,
    attention: _core.plan_attention,
    attention_backward: _core.plan_attention_backward,
    **_rows.PLANNERS,
}


def explain(
    operator: Callable[..., object], /, *args: object, target: str | None = None, **kwargs: object
) -> _core.Plan:
    """Returns the plan of `operator(*args, **kwargs)` without running it or allocating its result.

    With a `target` such as "sm_90a" it plans for that GPU, present or not, from arrays on any device.
    """
    return plan_call("explain", operator, args, kwargs, target)


def plan_call(
    caller: str,
    operator: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    target: str | None = None,
) -> _core.Plan:
    if not callable(operator) or operator not in _PLANNERS:
        raise TypeError(f"{caller}: the first argument is {operator!r}; it must be an operator, such as gemm")
    bound = inspect.signature(operator).bind(*args, **kwargs)
    bound.apply_defaults()
    values = _rows.in_order(bound.arguments) if operator in _rows.PLANNERS else bound.arguments.values()
    return _PLANNERS[operator](target, *values)
