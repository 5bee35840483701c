"""The rules for products of int8 and of scaled FP8."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor

from tilework.torch._job import Job, Place, Work, require
from tilework.torch._rules.tensors import multiplier, norm_products

FP8_TYPES = (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
_HALF_TYPES = (torch.float16, torch.bfloat16)
_BLOCK = 128
#: cuBLASLt pads a column of block scales to four. Where none is needed, every version has one layout.
_UNPADDED_DEPTH = 4 * _BLOCK


def _read_factors(a: Tensor, b: Tensor) -> Work:
    require(a.dim() == b.dim() == 2, "the factors have the wrong number of axes")
    require(a.shape[1] == b.shape[0], "the factors' shapes do not fit")
    return Work(a.dtype, a.shape[0], b.shape[1], a.shape[1])


def integer_product(place: Place, a: Tensor, b: Tensor, *, out: Tensor | None = None) -> Job:
    work = _read_factors(a, b)
    require(a.dtype == b.dtype == torch.int8, "the factors are not both int8")
    if place.on_gpu:
        fits = work.m > 16 and all(size > 0 and size % 8 == 0 for size in (work.n, work.k))
        require(fits, "PyTorch wants M over 16, and N and K multiples of 8")
    shape = (work.m, work.n)
    require(out is None or (out.shape == shape and out.is_contiguous()), "out is not a dense M×N matrix")
    return Job(
        work,
        run=multiplier(place, ("a", "b"), shape, torch.int32, out),
        magnitudes=lambda a, b, **_: (norm_products(a, b), 0),
    )


def scaling_recipe(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor) -> str:
    """What one scale stands for: "tensor", "row" or "block"."""
    work = _read_factors(a, b)
    require(scale_a.dtype == scale_b.dtype == torch.float32, "the scales are not f32")
    if all(scale.numel() == 1 and scale.dim() <= 2 for scale in (scale_a, scale_b)):
        return "tensor"
    if (scale_a.shape, scale_b.shape) == ((work.m, 1), (1, work.n)):
        require(scale_a.is_contiguous() and scale_b.is_contiguous(), "the scales are not dense")
        return "row"
    blocks = work.k // _BLOCK
    layouts_of_b = (((blocks, work.n // _BLOCK), (1, blocks)), ((blocks, work.n), (work.n, 1)))
    require(
        work.k % _UNPADDED_DEPTH == work.n % _BLOCK == work.m % 4 == 0
        and (scale_a.shape, scale_a.stride()) == ((work.m, blocks), (1, work.m))
        and (scale_b.shape, scale_b.stride()) in layouts_of_b,
        "the scales are not for tensors, for rows, or for whole blocks in cuBLASLt's layout",
    )
    return "block"


def _check_gpu_rules(a: Tensor, b: Tensor, recipe: str, bias: Tensor | None, dtype: torch.dtype) -> None:
    (_, k), (_, n) = a.shape, b.shape
    require(k % 16 == n % 16 == 0, "PyTorch wants N and K multiples of 16")
    by_rows = a.stride(1) == 1 and a.stride(0) >= k and b.stride(0) == 1 and b.stride(1) >= k
    require(by_rows, "PyTorch wants a stored by rows and b by columns")
    require(torch.float8_e4m3fn in (a.dtype, b.dtype) or torch.version.hip, "neither factor is e4m3")
    require(recipe == "tensor" or dtype == torch.bfloat16, "these scales need a bf16 result")
    require(recipe != "row" or b.dtype != torch.float8_e5m2, "row scales need b in e4m3")
    if bias is not None:
        fits = recipe != "block" and bias.dtype == dtype and dtype in _HALF_TYPES
        require(fits, "the bias and the result are not of one 16-bit type, or there are block scales")


def _scaled_norms(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor) -> Tensor:
    def largest(scale: Tensor, depth_axis: int, length: int) -> Tensor:
        along: Tensor = torch.atleast_2d(scale).double().abs().amax(depth_axis)
        return along.repeat_interleave(length // len(along))

    return norm_products(a, b) * largest(scale_a, 1, a.shape[0])[:, None] * largest(scale_b, 0, b.shape[1])


def scaled_product(
    place: Place,
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Job:
    work = _read_factors(a, b)
    shape, dtype = (work.m, work.n), out_dtype or (a if out is None else out).dtype
    require(a.dtype in FP8_TYPES and b.dtype in FP8_TYPES, "the factors are not both FP8")
    require(dtype in (torch.float32, *_HALF_TYPES, *FP8_TYPES), f"the result's type is {dtype}")
    require(min(work.m, work.n, work.k) > 0, "a factor is empty")
    require(out is None or out.is_contiguous(), "out is not dense")
    require(scale_result is None, "there is a scale_result, which only some of PyTorch's kernels apply")
    if bias is not None:
        fits = bias.shape == (work.n,) and bias.is_contiguous()
        require(fits and bias.dtype in (torch.float32, *_HALF_TYPES), "the bias is not a dense vector of N")
    recipe = scaling_recipe(a, b, scale_a, scale_b)
    if place.on_gpu:
        _check_gpu_rules(a, b, recipe, bias, dtype)
        require(recipe != "block" or not use_fast_accum, "block scales rule out fast accumulation")
    else:
        require(recipe == "tensor", "PyTorch has only scales for whole tensors on the CPU")
        require(dtype not in FP8_TYPES, "an FP8 result, which PyTorch does not saturate on every CPU")

    parameters, beta = ("a", "b", "scale_a", "scale_b", "c"), int(bias is not None)
    return Job(
        replace(work, block_scales=recipe == "block"),
        run=multiplier(place, parameters, shape, dtype, out, beta=beta, fast_accumulation=use_fast_accum),
        magnitudes=lambda a, b, scale_a, scale_b, bias=None, *_, out=None: (
            _scaled_norms(a, b, scale_a, scale_b),
            0 if bias is None else bias.double().abs(),
        ),
    )


def scaled_product_by_recipe(
    place: Place,
    a: Tensor,
    b: Tensor,
    scales_a: Sequence[Tensor],
    recipes_a: list[int],
    swizzles_a: list[int],
    scales_b: Sequence[Tensor],
    recipes_b: list[int],
    swizzles_b: list[int],
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    contraction: Sequence[int] = (),
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Job:
    """`torch.nn.functional.scaled_mm`, which names the recipes that `_scaled_mm` infers."""
    kinds = torch.nn.functional.ScalingType
    codes = {"tensor": [kinds.TensorWise.value], "row": [kinds.RowWise.value]}
    require(len(scales_a) == len(scales_b) == 1, "a factor has several levels of scales")
    require(not any(swizzles_a) and not any(swizzles_b), "the scales are swizzled")
    require(tuple(contraction) in ((), (1, 0)), "the sum is along other axes")
    recipe = scaling_recipe(a, b, scales_a[0], scales_b[0])
    require(recipes_a == recipes_b == codes.get(recipe), "the scales are not for tensors or for rows")
    job = scaled_product(
        place, a, b, scales_a[0], scales_b[0], bias, None, out_dtype, use_fast_accum, out=out
    )

    def plain(given: Sequence[Any]) -> tuple[Any, ...]:
        a, b, (scale_a,), _, _, (scale_b,), _, _, bias, *_ = given
        return a, b, scale_a, scale_b, bias

    magnitudes = cast("Callable[..., Any]", job.magnitudes)
    return replace(
        job,
        run=lambda *given, out=None: job.run(*plain(given), out=out),
        magnitudes=lambda *given, **_: magnitudes(*plain(given)),
    )
