"""Scales, gated pairs and the further outputs reach the library as the caller wrote them."""

import numpy as np
import pytest
import torch
from exact import assert_f32_close, assert_rounded_once, integers, poisoned, product
from torch.nn.functional import silu

import tilework as tw

E4M3 = torch.float8_e4m3fn
M, N, K = 256, 384, 512
#: The shapes of scale_a and scale_b.
RECIPES = {
    "tensor": ((1, 1), (1, 1)),
    "row": ((M, 1), (1, N)),
    "block": ((M, K // 128), (K // 128, N // 128)),
}


def powers_of_two(*shape, device):
    return (2.0 ** torch.randint(-1, 2, shape)).to(device)


def fp8_product(recipe, device):
    """a, b, scale_a and scale_b, laid out as PyTorch wants them."""
    a, b = integers(M, K, device=device, dtype=E4M3), integers(N, K, device=device, dtype=E4M3).T
    if recipe == "block":
        return a, b, *(powers_of_two(*shape[::-1], device=device).T for shape in RECIPES[recipe])
    return a, b, *(powers_of_two(*shape, device=device) for shape in RECIPES[recipe])


def scaled(values, scales):
    for axis in (0, 1):
        scales = scales.repeat_interleave(values.shape[axis] // scales.shape[axis], axis)
    return values.double() * scales


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_scales_shapes_say_what_they_scale(device, recipe):
    a, b, scale_a, scale_b = fp8_product(recipe, device)
    result = tw.gemm(a, b, scale_a=scale_a, scale_b=scale_b)
    assert result.dtype == torch.bfloat16
    assert_rounded_once(result, scaled(a, scale_a) @ scaled(b, scale_b))


@pytest.mark.parametrize(
    ("recipe", "fast"), [("tensor", False), ("tensor", True), ("row", False), ("row", True), ("block", False)]
)
def test_results_equal_those_of_scaled_mm(device, recipe, fast):
    if recipe != "tensor" if device == "cpu" else torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("PyTorch has all of these on Hopper, and only tensor scales on the CPU")
    a, b, scale_a, scale_b = fp8_product(recipe, device)
    theirs = torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.bfloat16, use_fast_accum=fast)
    assert torch.equal(tw.gemm(a, b, scale_a=scale_a, scale_b=scale_b, fast_accumulation=fast), theirs)


@pytest.mark.parametrize("kind", [float, np.float32, np.array, torch.tensor])
def test_a_scale_is_a_number_or_an_array(kind):
    ones = torch.ones(16, 16).to(E4M3)
    result = tw.gemm(
        ones, ones, scale_a=kind(2.0), scale_b=kind(3.0), scale_d=kind(0.25), bias=torch.full((16,), 8.0)
    )
    assert (result == (16 * 6 + 8) / 4).all()


@pytest.mark.parametrize("name", ["scale_a", "scale_b"])
def test_integers_with_a_scale_of_one_still_give_f32(name):
    ones = np.ones((2, 2), np.int8)
    result = tw.gemm(ones, ones, bias=np.float32([0.25]), **{name: 1.0})
    assert result.dtype == np.float32
    assert (result == 2.25).all()


def test_scale_d_comes_after_amax_and_before_saturation(device):
    a, b = integers(72, 48, device=device, dtype=E4M3), integers(56, 48, device=device, dtype=E4M3).T
    amax = poisoned(device=device, dtype=torch.float32)
    result = tw.gemm(a, b, scale_d=torch.tensor(8.0, device=device), amax=amax, out_dtype=E4M3)
    assert amax.item() == product(a, b).abs().max().item() > 448 / 8
    assert_rounded_once(result, (8 * product(a, b)).clamp(-448, 448))


def test_further_outputs_are_filled_in_place_and_autograd_is_told(device):
    a, b, bias = (integers(*shape, device=device) for shape in ((72, 40), (40, 56), (56,)))
    shapes = {"preactivation": (72, 56), "amax": (1,), "row_sums": (72,), "column_sums": (56,)}
    outputs = {name: poisoned(*shape, device=device, dtype=torch.float32) for name, shape in shapes.items()}
    tw.explain(tw.gemm, a, b, bias=bias, activation="relu", **outputs)
    assert all(output.isnan().all() and output._version == 0 for output in outputs.values())

    result = tw.gemm(a, b, bias=bias, activation="relu", **outputs)
    before = product(a, b) + bias
    after = before.relu()
    assert_rounded_once(result, after)
    for name, expected in zip(shapes, (before, after.max()[None], after.sum(1), after.sum(0)), strict=True):
        assert_rounded_once(outputs[name], expected)
        assert outputs[name]._version == 1


def test_a_gated_result_has_half_the_columns(device):
    a, b, bias = (integers(*shape, device=device) for shape in ((72, 40), (40, 112), (112,)))
    result = tw.gemm(a, b, alpha=0.125, bias=bias, activation="silu", gated=True, out_dtype="f32")
    gate, up = (product(a, b) / 8 + bias).chunk(2, dim=1)
    assert_f32_close(result, silu(gate) * up)


@pytest.mark.parametrize(
    ("precision", "expected"), [(None, "fma"), ("tf32", "mma.sync"), ("tf32x3", "mma.sync")]
)
def test_tf32_is_taken_only_when_asked_for(precision, expected):
    a = np.empty((1024, 1024), np.float32)
    assert tw.explain(tw.gemm, a, a.T, precision=precision, target="sm_89").instruction.startswith(expected)


def test_fast_accumulation_changes_hoppers_plan():
    a = torch.empty(4096, 4096, dtype=E4M3)
    promoted, fast = (
        tw.explain(tw.gemm, a, a.T, fast_accumulation=fast, target="sm_90a") for fast in (False, True)
    )
    assert str(promoted) != str(fast)


@pytest.mark.parametrize(
    ("name", "shape"), [("preactivation", (2, 2)), ("amax", ()), ("row_sums", (2,)), ("column_sums", (2,))]
)
def test_a_further_output_must_be_writable(name, shape):
    ones, output = np.ones((2, 2), np.float32), np.zeros(shape, np.float32)
    output.flags.writeable = False
    with pytest.raises(ValueError, match=f"{name} is read-only"):
        tw.gemm(ones, ones, activation="relu", **{name: output})
    with pytest.raises(ValueError, match=f"{name} requires grad"):
        tw.gemm(ones, ones, activation="relu", **{name: torch.zeros(shape, requires_grad=True)})
    with pytest.raises(TypeError, match=f"{name} has type float"):
        tw.gemm(ones, ones, activation="relu", **{name: 0.0})
