"""`_int_mm`, `_scaled_mm` and `_grouped_mm` give what PyTorch gives, or are left to it."""

from functools import partial

import pytest
import torch
from torch.nn import functional

import tilework.torch as backend

from .against_pytorch import assert_declined, assert_pytorch_raises, assert_same, assert_taken, integers

E4M3 = torch.float8_e4m3fn
M, N, K = 48, 32, 64


def factors(device, dtype, m=M, n=N, k=K):
    return integers(m, k, device=device, dtype=dtype), integers(n, k, device=device, dtype=dtype).T


def scales(*shape, device):
    return (2.0 ** torch.randint(-2, 2, shape)).to(device)


def test_int_mm(device):
    a, b = factors(device, torch.int8)
    call = partial(torch._int_mm, 40 * a, 40 * b)
    assert_taken("_int_mm", call)
    assert_taken("_int_mm", lambda: call(out=torch.ones(M, N, dtype=torch.int32, device=device)))
    assert_pytorch_raises("_int_mm", lambda: call(out=torch.ones(M, N, device=device)))
    assert_pytorch_raises("_int_mm", partial(torch._int_mm, a.int(), b.int()))


@pytest.mark.parametrize("by_rows", [False, True])
def test_scaled_mm(device, by_rows):
    if by_rows and device == "cpu":
        pytest.skip("PyTorch has no row scales on the CPU")
    shapes = [(M, 1), (1, N)] if by_rows else [(), ()]
    given = [*factors(device, E4M3), *(scales(*shape, device=device) for shape in shapes)]
    call = partial(torch._scaled_mm, *given, out_dtype=torch.bfloat16)
    bias = integers(N, device=device, dtype=torch.bfloat16)
    assert_taken("_scaled_mm", call)
    assert_taken("_scaled_mm", partial(call, bias=bias))
    assert_taken("_scaled_mm", partial(call, use_fast_accum=True))
    assert_taken("_scaled_mm", lambda: call(out=bias.new_empty(0)))
    assert_pytorch_raises("_scaled_mm", partial(call, bias=bias[1:]))


def test_scaled_mm_rounds_and_overflows_as_pytorch_does(device):
    four = torch.tensor(4.0, device=device)
    call = partial(torch._scaled_mm, *factors(device, E4M3), four, four)
    assert_taken("_scaled_mm", partial(call, out_dtype=torch.float32))
    assert_taken("_scaled_mm", partial(call, out_dtype=torch.float16))
    assert_declined("_scaled_mm", "scale_result", partial(call, scale_result=four))
    if device == "cpu":
        assert_declined("_scaled_mm", "an FP8 result", call)
    else:
        assert_taken("_scaled_mm", call)


def test_scales_that_only_tilework_could_read_are_an_error(device):
    by_blocks = scales(M, 2, device=device), scales(2, N, device=device)
    assert_pytorch_raises("_scaled_mm", partial(torch._scaled_mm, *factors(device, E4M3), *by_blocks))


@pytest.mark.parametrize("columns_per_scale", [1, 128])
def test_block_scales(cuda, columns_per_scale):
    m, n, k = 256, 256, 512
    scale_b = scales(4, n, device=cuda) if columns_per_scale == 1 else scales(2, 4, device=cuda).T
    given = [*factors(cuda, E4M3, m, n, k), scales(4, m, device=cuda).T, scale_b]
    call = partial(torch._scaled_mm, *given, out_dtype=torch.bfloat16)
    assert_taken("_scaled_mm", call)
    with backend.enable(strict=True), pytest.raises(backend.Declined, match="PyTorch is faster"):
        call()


@pytest.mark.parametrize("recipe", ["TensorWise", "RowWise"])
def test_scaled_mm_with_named_recipes(cuda, recipe):
    shapes = [(M, 1), (1, N)] if recipe == "RowWise" else [(), ()]
    scale_a, scale_b = (scales(*shape, device=cuda) for shape in shapes)
    kind = getattr(functional.ScalingType, recipe)
    call = partial(functional.scaled_mm, *factors(cuda, E4M3), scale_a, kind, scale_b, kind)
    assert_taken("_scaled_mm_v2", call)


def test_shapes_that_pytorch_refuses_on_a_gpu_stay_errors(cuda):
    one = torch.ones((), device=cuda)
    a, b = factors(cuda, E4M3)
    assert_pytorch_raises("_int_mm", partial(torch._int_mm, *factors(cuda, torch.int8, m=8)))
    assert_pytorch_raises("_scaled_mm", partial(torch._scaled_mm, a, b.contiguous(), one, one))
    assert_pytorch_raises("_scaled_mm", partial(torch._scaled_mm, *factors(cuda, E4M3, k=24), one, one))


GROUPED = {
    "rows": ((M, K), (3, 20, K), [8, 8, M]),
    "columns": ((3, M, K), (N, K), [8, 24, N]),
    "depth": ((M, K), (20, K), [16, 24, K]),
    "nothing": ((3, M, K), (3, 20, K), None),
}


def grouped_arguments(cut, device):
    a_shape, b_shape, ends = GROUPED[cut]
    a, b = (integers(*shape, device=device, dtype=torch.bfloat16) for shape in (a_shape, b_shape))
    return a, b.mT, ends and torch.tensor(ends, dtype=torch.int32, device=device)


@pytest.mark.parametrize("cut", GROUPED)
def test_grouped_mm_and_its_padded_strides(device, cut):
    assert_taken("_grouped_mm", partial(torch._grouped_mm, *grouped_arguments(cut, device)))


def test_rows_after_the_last_group_are_not_verified(device):
    a, b, offsets = grouped_arguments("rows", device)
    offsets[-1] = 40
    expected = torch._grouped_mm(a, b, offsets)
    # Deterministic mode fills what PyTorch leaves unwritten with NaN.
    torch.use_deterministic_algorithms(device == "cpu")
    try:
        with backend.enable(always=True, strict=True, verify=True):
            assert_same(torch._grouped_mm(a, b, offsets)[:40], expected[:40])
    finally:
        torch.use_deterministic_algorithms(False)


def test_grouped_errors_are_pytorchs_own(device):
    a, b, offsets = grouped_arguments("rows", device)
    for given in ((a, b), (a, b, offsets.long()), (a, b, offsets[:2]), (a[:, ::2], b[:, ::2], offsets)):
        assert_pytorch_raises("_grouped_mm", partial(torch._grouped_mm, *given))
