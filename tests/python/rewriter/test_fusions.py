"""What the rewriter fuses, and why it stops. Each test checks the values too."""

import pytest
import torch
from torch.nn import functional

from .traced import EMULATED, assert_same, fused, rewritten, work_left

e4m3 = torch.float8_e4m3fn
CLOSE = {"rtol": 1e-5, "atol": 1e-5}


def small(*shape, dtype=torch.float32, high=3):
    return torch.randint(-high, high + 1, shape).to(dtype)


def layer(m=6, n=8, k=4, dtype=torch.float32):
    return small(m, k, dtype=dtype), small(k, n, dtype=dtype)


def only(report):
    (product,) = report.products
    return product


def the_reason(report):
    (reason,) = only(report).reasons.values()
    return reason


def test_a_scale_is_not_folded_across_a_bias():
    ones = torch.ones(8, 8)
    module, report = rewritten(lambda a, b, bias: 0.5 * (a @ b + bias), ones, ones + 0, ones[0] * 2)
    assert module(ones, ones, ones[0] * 2).unique().tolist() == [5]
    assert not report.left


def test_alpha_and_beta_are_kept():
    inputs = torch.full((2, 2), 2.0), torch.ones(2, 3), torch.ones(3, 2)
    module, report = rewritten(lambda *given: torch.addmm(*given, alpha=0.5, beta=0.5).relu(), *inputs)
    assert module(*inputs).unique().tolist() == [2.5]
    assert not report.left


def test_a_beta_of_zero_does_not_read_c():
    assert not fused(lambda *given: torch.addmm(*given, beta=0), torch.full((6, 8), torch.nan), *layer()).left


def fp8_layer(a, b, scale_a, scale_b, scale_d):
    y = (a.bfloat16() * scale_a) @ (b.bfloat16() * scale_b).T
    return (y / scale_d).clamp(-448, 448).to(a.dtype), y.abs().max()


@pytest.mark.parametrize("place", [None, *EMULATED])
def test_three_scales_a_clamp_and_amax_are_one_fp8_gemm(place):
    inputs = torch.ones(32, 64).to(e4m3), torch.ones(128, 64).to(e4m3), *torch.ones(3).unbind()
    module, report = rewritten(fp8_layer, *inputs, device=place)
    y, amax = module(*inputs)
    assert (y.dtype, y.float().unique().tolist(), amax.item()) == (e4m3, [64], 64)
    assert "32×64 e4m3 by 64×128 e4m3" in str(report)
    assert not report.left
    inputs = (
        small(32, 64, dtype=e4m3, high=1),
        small(128, 64, dtype=e4m3, high=1),
        *torch.tensor([2, 0.5, 2**-5]),
    )
    assert_same(module(*inputs), fp8_layer(*inputs))


@pytest.mark.parametrize("place", [None, "emu:gfx950", "emu:gfx1201"])
def test_an_fp8_product_plus_a_matrix_reads_no_stale_c(place):
    def function(a, b, c, scale):
        return torch._scaled_mm(a, b.T, scale, scale, out_dtype=torch.bfloat16) + c

    inputs = small(48, 64, dtype=e4m3, high=1), small(32, 64, dtype=e4m3, high=1), small(48, 32).bfloat16()
    report = fused(function, *inputs, torch.tensor(2.0), device=place)
    assert not report.left
    assert only(report).overwrites is None


SCALES = {
    "rows": (lambda s: s[:, :1], lambda s: s[:1]),
    "blocks along K": (lambda s: s[:, :8].repeat_interleave(32, 1), lambda s: s[:8].repeat_interleave(32, 0)),
    "square blocks": (
        lambda s: s[:, :2].repeat_interleave(128, 1),
        lambda s: s[:2, :2].repeat_interleave(128, 0).repeat_interleave(128, 1),
    ),
}


@pytest.mark.parametrize("name", SCALES)
def test_scales_of_rows_and_blocks_are_absorbed(name):
    of_a, of_b = SCALES[name]
    report = fused(
        lambda a, b, s, t: (a.float() * of_a(s)) @ (b.float() * of_b(t)),
        *layer(4, 256, 256, e4m3),
        2 ** small(4, 8),
        2 ** small(8, 256),
    )
    assert "scale_a t2; scale_b t3" in only(report).call
    assert not report.left


def test_a_scale_that_no_kernel_has_stays_outside():
    report = fused(lambda a, b, s: (a.float() * s) @ b.float(), *layer(dtype=e4m3), 2 ** small(6, 4))
    assert "its scale is not for the whole factor" in str(report)
    assert "f32 by" in str(report)


def test_narrow_weights_are_multiplied_as_they_are():
    x, w = small(6, 4, dtype=torch.bfloat16), small(8, 4, dtype=torch.int8)
    report = fused(lambda x, w, s: x @ (w.bfloat16() * s).T, x, w, (2 ** small(8, 1)).bfloat16())
    assert "bf16 by 4×8 i8" in str(report)
    assert not report.left


def test_a_conversion_to_fp8_without_a_clamp_is_left():
    assert "clamp to ±448 first" in the_reason(fused(lambda a, b: (a @ b).to(e4m3), *layer()))


ACTIVATIONS = {
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "gelu_tanh ": lambda x: 0.5 * x * (1 + torch.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))),
    "gelu ": lambda x: x * torch.erfc(-x / 2**0.5) / 2,
    "silu": functional.silu,
    "silu ": lambda x: torch.sigmoid(x) * x,
    "relu": torch.relu,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_an_activation_in_any_spelling_is_one_step_between_a_row_bias_and_a_residual(name):
    report = fused(
        lambda a, b, bias, r: ACTIVATIONS[name](a @ b + bias) + r, *layer(), small(6, 1), small(6, 8), **CLOSE
    )
    assert only(report).call == f"gemm 1; v0 add acc t2; v1 {name.strip()} v0; v2 add v1 t3; store y0 v2"


def test_a_formula_that_is_nearly_an_activation_is_computed_as_written():
    report = fused(lambda a, b: (y := a @ b) * 0.5 * (1 + torch.erf(y * 0.7072)), *layer(), **CLOSE)
    assert "gelu" not in only(report).call
    assert not report.left


def test_a_second_user_gets_a_second_output():
    report = fused(lambda a, b, bias: ((y := a @ b + bias).relu(), y, y > 0), *layer(), small(8))
    assert len(only(report).outputs) == 3
    assert not report.left


def test_a_call_has_at_most_three_stores():
    report = fused(lambda a, b: [(y := a @ b), y + 1, y + 2, y + 3], *layer())
    assert "more than 3 matrices" in the_reason(report)


def largest_call(a, b, r, s, t, u, row):
    y = a @ b + row
    z = torch.where(y > r, y, s) * t
    return y, z + u, y > r, z.abs().max(), z.sum(0)


def two_sums(a, b, r, *_):
    return (y := a @ b), y.sum(0), (y * r).sum(0)


def check_at_the_limits(function, memory="cpu", place=None):
    inputs = small(136, 64, high=1), small(64, 72, high=1), *small(4, 136, 72, high=1), small(72)
    report = fused(function, *(x.to(memory, torch.float16, copy=True) for x in inputs), device=place)
    assert len(only(report).outputs) == len(function(*inputs))


@pytest.mark.parametrize("place", [None, "emu:sm_90a", "emu:gfx950"])
@pytest.mark.parametrize("function", [largest_call, two_sums])
@pytest.mark.full
def test_a_call_at_the_limits_runs(function, place):
    check_at_the_limits(function, place=place)


@pytest.mark.parametrize("function", [largest_call, two_sums])
def test_a_call_at_the_limits_runs_on_a_gpu(function, cuda):
    check_at_the_limits(function, memory=cuda)


def test_a_norm_keeps_the_work_that_it_does_for_free():
    def function(a, b, r):
        y = (a @ b + r).float()
        return y * y.pow(2).mean(-1, keepdim=True).rsqrt()

    report = fused(function, *layer(dtype=torch.bfloat16), small(6, 8).bfloat16(), **CLOSE)
    assert only(report).after == ("add",)
    assert the_reason(report) == "the call would write more than it saves"


def test_no_cycle_is_made():
    report = fused(lambda a, b: (y := a @ b) - y.amax(1, keepdim=True), *layer())
    assert "it also needs amax, which needs the product first" in only(report).reasons["sub"]


def test_no_cycle_is_made_through_another_fusion():
    def function(a, b, c):
        x, y = a @ b, a @ c
        return x * y + 1, (x + y.cumsum(0)) * (y + x.cumsum(0))

    assert len(fused(function, *layer(), small(4, 8)).products) == 2


@pytest.mark.parametrize("place", [None, "emu:sm_90a"])
def test_a_gated_pair_is_one_product(place):
    def function(a, b, bias, r):
        value, gate = (z := a @ b + bias).chunk(2, -1)
        return value * gate.relu() + r, z

    inputs = small(2, 9, 16), small(16, 32), small(32), small(2, 9, 16)
    report = fused(function, *(x.half() for x in inputs), device=place, atol=1, rtol=0)
    assert "gated" in only(report).call
    assert not work_left(report)


def test_two_products_that_gate_each_other_leave_nothing():
    report = fused(lambda x, u, v: functional.silu(x @ u) * (x @ v), *layer(), small(4, 8), **CLOSE)
    assert not report.left


def test_views_before_and_after_are_absorbed():
    def function(x, w, bias, r):
        y = (x.transpose(0, 1).reshape(12, 4) @ w.T).view(4, 3, 2, 4).permute(2, 0, 1, 3)
        return (y + bias[:, None, None]).relu() + r

    assert not fused(function, small(3, 4, 4), small(8, 4), small(2, 4), small(2, 4, 3, 4)).left


def test_a_slice_of_a_product_is_taken_of_its_factors():
    def function(a, b, s, t, bias):
        return (((a.float() * s) @ (b.float() * t))[1:5, -3:] + bias).relu()

    report = fused(function, *layer(dtype=e4m3), 2.0 ** small(6, 1), 2.0 ** small(8), small(3))
    assert "rows 1 4; columns 5 3" in only(report).call
    assert not report.left


def test_glu_is_a_gated_pair():
    assert "gated" in only(fused(lambda a, b: functional.glu(a @ b), *layer(), **CLOSE)).call


def test_random_operators_keep_their_order():
    def function(a, b):
        torch.manual_seed(1)
        return torch.poisson((y := a @ b).abs()), y + torch.poisson(a[:, :1].abs() + 5)

    module, _ = rewritten(function, *(inputs := layer()))
    torch.manual_seed(1)
    assert_same(module(*inputs), function(*inputs))


def test_an_integer_outside_a_tensors_type_wraps():
    fused(lambda a, b, u: (a @ b) * (u == -1), *layer(), torch.full((6, 8), 255, dtype=torch.uint8))


def test_an_operand_for_each_sequence_makes_the_rows_a_batch():
    def function(x, w, gate, positions):
        return (x @ w) * gate + positions

    report = fused(function, small(3, 32, 4), small(4, 8), small(3, 1, 8), small(32, 8))
    assert "3×32×4 f32 by 1×4×8 f32" in str(report)
    report = fused(function, small(3, 2, 4), small(4, 8), small(3, 1, 8), small(2, 8))
    assert "repeats along only a part" in the_reason(report)


def test_a_product_is_not_added_to_its_own_transpose_in_place():
    report = fused(lambda a, b: (y := a @ b) + y.T, *layer(8, 8))
    assert the_reason(report) == "it combines different elements of the product"


def test_c_is_overwritten_only_if_it_is_dead_and_lies_as_d_does():
    def overwritten(finish):
        report = fused(lambda a, b, c: finish(a @ b, c.cos().round()), *layer(8, 8), small(8, 8))
        return only(report).overwrites

    assert overwritten(lambda y, c: y + c) == "round_1"
    assert overwritten(lambda y, c: (y + c, c)) is None
    assert overwritten(lambda y, c: (y + c, c[:2])) is None
    assert overwritten(lambda y, c: (y + c).cumsum(0) + c) is None
    assert overwritten(lambda y, c: y + c.T) is None
    assert overwritten(lambda y, c: y + c + c.T) is None
    assert overwritten(lambda y, c: (y + c).half()) is None
    assert only(fused(lambda a, b, c: a @ b + c, *layer(), small(6, 8))).overwrites is None


def test_nothing_moves_past_a_change_to_an_input():
    def function(a, b, c):
        y = a @ b + c
        c.add_(y)
        a.zero_()
        return y * c

    fused(function, *layer(), small(6, 8))


def test_an_explicit_rounding_is_kept():
    a, b = torch.tensor([[2049.0]]).expand(2, 2).contiguous(), torch.eye(2)
    report = fused(lambda a, b: (a @ b).half().float() - 2048, a, b)
    assert "round_to_f16" in only(report).call


def test_a_comparison_sees_rounded_numbers():
    a, b = torch.tensor([[256.0, 1.0]] * 2).bfloat16(), torch.ones(2, 2).bfloat16()
    assert not fused(lambda a, b: torch.where(a @ b == 256, 1.0, 2.0), a, b).left


def test_where_keeps_nan_and_the_sign_of_zero_apart():
    def function(a, b, c):
        return 1 / torch.where(a @ b > 0, c, -0.0)

    assert not fused(function, *layer(), torch.tensor([0.0, -0.0, torch.nan, torch.inf] * 2)).left


def test_integers_wrap_as_in_the_graph():
    bias = torch.tensor([2**31 - 1, -(2**31), 5, 0] * 2, dtype=torch.int32)
    report = fused(lambda a, b, bias: (torch._int_mm(a, b) + bias) * 3, *layer(dtype=torch.int8), bias)
    assert not report.left
    report = fused(lambda a, b, c: torch._int_mm(a, b) * c, *layer(dtype=torch.int8), bias)
    assert "may not be exact" in the_reason(report)


def test_work_in_f64_is_fused_only_if_its_result_is_f64():
    assert not fused(lambda a, b: (a @ b).double() + 2**-30, *layer()).left
    report = fused(lambda a, b: (((y := (a @ b).double()) + 2**-30) - y).float(), *layer())
    assert report.left


def test_a_bias_gradient_is_summed_in_the_epilogue():
    def function(dy, w, z):
        dz = torch.ops.aten.gelu_backward(dy @ w, z)
        return dz, dz.sum(0)

    assert not fused(function, *layer(), small(6, 8), **CLOSE).left


@pytest.mark.parametrize("place", [None, "emu:gfx942"])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_convolution_gets_the_same_epilogue(place, layout):
    def function(x, w, bias, scale, r):
        return (functional.conv2d(x, w, bias, 2, 1) * scale + r).relu()

    x, r = (x.half().contiguous(memory_format=layout) for x in (small(2, 8, 7, 7), small(2, 16, 4, 4)))
    inputs = x, small(16, 8, 3, 3).half(), small(16).half(), small(16, 1, 1, high=1).half(), r
    module, report = rewritten(function, *inputs, device=place)
    assert module(*inputs).stride() == function(*inputs).stride()
    assert_same(module(*inputs), function(*inputs))
    assert not report.left


def test_a_transposed_convolution_has_one_output():
    def function(x, w):
        return (y := functional.conv_transpose1d(x, w, None, 2, 1, 1, 2)), y.relu()

    assert the_reason(fused(function, small(2, 4, 5), small(4, 3, 3))) == "a convolution has only one output"


@pytest.mark.parametrize(
    ("inputs", "reason"),
    [
        (layer(dtype=torch.int64), "cannot read"),
        (layer(dtype=torch.int8), "no kernel sums products of i8 in i8"),
    ],
)
def test_a_product_that_tilework_cannot_do_is_left_with_the_reason(inputs, reason):
    report = fused(lambda a, b: a @ b + 1, *inputs)
    assert only(report).call is None
    assert reason in the_reason(report)


def test_weights_that_are_not_aligned_are_copied_with_a_warning():
    a, b = layer()
    mapped = torch.frombuffer(bytearray(b"x" + b.numpy().tobytes()), dtype=b.dtype, offset=1).view_as(b)
    module, _ = rewritten(lambda a, b: a @ b, a, b)
    with pytest.warns(RuntimeWarning, match="not aligned"):
        assert torch.equal(module(a, mapped), a @ b)


def test_one_graph_serves_all_sizes():
    def function(x, w, gate, r):
        y = torch.cat([x, x[:, :1]], 1) @ w
        return (y * gate).relu().flatten(0, 1) + r

    def inputs(batch, length):
        return small(batch, length, 4), small(4, 8), small(batch, 1, 8), small(batch * (length + 1), 8)

    module, report = rewritten(function, *inputs(3, 5), sizes="symbolic")
    assert {"mul", "relu", "add"} <= {name.split("_")[0] for name in only(report).after}
    for given in (inputs(3, 5), inputs(2, 9)):
        assert_same(module(*given), function(*given))


def test_the_drawing_has_the_graph_before_and_after():
    before, after = fused(lambda a, b: (a @ b).relu().cumsum(0), *layer()).drawing.split("cluster_after")
    assert before.count("fillcolor=lightblue") == 2
    assert before.count("->") == 4
    assert 'label="mm\\nrelu", fillcolor=lightblue' in after
    assert after.count("->") == 3
