"""Softmax, layer norm and RMS norm against f64, on the CPU, on emulated GPUs and on a real one."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import tilework as tw

FUNCTIONS = ["softmax", "layer_norm", "rms_norm"]
bf16, f16, f32, f64, e4m3 = torch.bfloat16, torch.float16, torch.float32, torch.float64, torch.float8_e4m3fn


def formula(function, x, weight=None, bias=None, eps=1e-5, residual=None, scale_d=1):
    z = (x if residual is None else x + residual).double()
    if function == "softmax":
        return z.softmax(-1) * scale_d
    z = z - z.mean(-1, keepdim=True) if function == "layer_norm" else z
    unit = z / (z.square().mean(-1, keepdim=True) + eps).sqrt()
    return (unit * (1 if weight is None else weight) + (0 if bias is None else bias)) * scale_d


def options_of(function, x, dtype=None):
    names = {"softmax": [], "rms_norm": ["weight"], "layer_norm": ["weight", "bias"]}[function]
    return {name: torch.randn(x.shape[-1]).to(x.device, dtype or x.dtype) for name in names}


def assert_right(y, function, x, **options):
    """One rounding to y's type, after a few in the type of the sums."""
    wanted, limits = formula(function, x, **options), torch.finfo(y.dtype)
    size = wanted.abs() if function == "softmax" else wanted.abs() + 8 * abs(options.get("scale_d", 1))
    bound = (
        limits.eps / 2 * (wanted.abs() + limits.tiny)
        + 16 * torch.finfo(f64 if x.dtype == f64 else f32).eps * size
    )
    assert ((y.double() - wanted.clamp(limits.min, limits.max)).abs() <= bound).all()


def check(function, x, device=None, kernel=None, out_dtype=None, **options):
    """From a poisoned output with guards around its rows. Returns the plan."""
    room = torch.full((*x.shape[:-1], x.shape[-1] + 32), 7.0, device=x.device).to(out_dtype or x.dtype)
    call = options | {"out": room[..., 16:-16], "device": device, "kernel": kernel}
    assert_right(getattr(tw, function)(x, **call), function, x, **options)
    assert (room.float()[..., :16] == 7).all()
    assert (room.float()[..., -16:] == 7).all()
    return tw.explain(getattr(tw, function), x, **call)


@pytest.mark.parametrize("dtype", [f16, bf16, f32, f64])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_rows_of_any_length(device, function, dtype):
    for rows, columns in ((5, 1), (37, 7), (130, 64), (9, 1000), (3, 4096), (2, 50257)):
        x = (3 * torch.randn(rows, columns)).to(device, dtype)
        check(function, x, **options_of(function, x))


EMULATED = [
    ("sm_90a", "softmax", bf16, 4096, "rows_held_128x32"),
    ("sm_90a", "layer_norm", f16, 17000, "rows_streamed_512"),
    ("sm_89", "rms_norm", f32, 40, "rows_held_8x8"),
    ("gfx942", "layer_norm", bf16, 776, "rows_held_32x32"),
    ("gfx950", "softmax", f32, 8195, "rows_streamed_512"),
    ("gfx90a", "rms_norm", f64, 3000, "rows_held_128x24"),
    ("gfx1030", "layer_norm", f32, 1001, "rows_held_64x16"),
    ("gfx1100", "softmax", f16, 200, "rows_held_8x32"),
    ("gfx1201", "rms_norm", bf16, 16384, "rows_held_512x32"),
]


@pytest.mark.parametrize(("target", "function", "dtype", "columns", "kernel"), EMULATED)
def test_emulated_gpus_fit_a_team_to_the_row(target, function, dtype, columns, kernel):
    x = (3 * torch.randn(19 if columns < 2000 else 2, columns)).to(dtype)
    assert check(function, x, f"emu:{target}", **options_of(function, x)).kernel == kernel


@pytest.fixture(params=["cpu", "emu:sm_90a", "emu:gfx942", "cuda"])
def place(request):
    """Where the tensors are, and the device to name."""
    return (request.getfixturevalue("cuda"), None) if request.param == "cuda" else ("cpu", request.param)


@pytest.mark.full
def test_every_kernel_is_right_by_name(place):
    memory, device = place
    x = torch.randn(5, 56).to(memory, f16)
    plan = check("layer_norm", x, device)
    assert len(plan.rejected) == (0 if device == "cpu" else 17)
    for other in plan.rejected:
        assert check("layer_norm", x, device, other.kernel).kernel == other.kernel


def test_any_strides(place):
    memory, device = place
    x = (
        torch.randn(4, 21, 3, 2, 5, device=memory)
        .permute(3, 0, 4, 2, 1)[:, ::2]
        .expand(2, -1, -1, -1, -1, -1)
    )
    weight = torch.randn(21, 2, device=memory)[:, 0]
    assert "one by one" in "".join(check("rms_norm", x, device, weight=weight).notes)


@pytest.mark.parametrize("kernel", [None, "streamed"])
def test_a_residual_is_added_in_place_and_the_result_saturates_in_fp8(place, kernel):
    memory, device = place
    x, residual = torch.randn(2, 3, 5, 136).to(memory, bf16)
    options = options_of("layer_norm", x, f32) | {"scale_d": torch.tensor(200.0, device=memory)}
    total, kernel = residual.clone(), None if device == "cpu" else kernel
    y = tw.layer_norm(x, **options, residual=total, sum=total, out_dtype=e4m3, device=device, kernel=kernel)
    assert_right(y, "layer_norm", x, **options, residual=residual)
    assert y.float().max() == 448
    assert torch.equal(total, x + residual)


def test_softmax_of_extremes_is_pytorchs(place):
    memory, device = place
    x = torch.zeros(6, 40, device=memory)
    x[0], x[1, 1:], x[2, 39], x[3, 17], x[4, 0], x[5] = (
        -torch.inf,
        -torch.inf,
        torch.inf,
        torch.nan,
        3e38,
        -3e38,
    )
    wanted = x.softmax(-1)
    torch.testing.assert_close(tw.softmax(x, out=x, device=device), wanted, rtol=1e-6, atol=0, equal_nan=True)


def test_a_large_mean_does_not_cancel_the_variance(place):
    memory, device = place
    x = torch.tensor([[-1.0, 1.0] * 20], device=memory)
    torch.testing.assert_close(tw.layer_norm(x + 2**16, eps=0, device=device), x, rtol=1e-6, atol=0)


@pytest.mark.parametrize("value", [1000.1, 123456.7])
def test_a_constant_row_is_normalised_to_zeros(place, value):
    memory, device = place
    assert not tw.layer_norm(torch.full((1, 1000), value, device=memory), device=device).any()


def test_gradients_of_each_sample():
    x, weight = torch.randn(3, 2, 8, dtype=f64), torch.randn(8, dtype=f64)
    ours, wanted = (
        torch.vmap(torch.func.grad(lambda weight, x, norm=norm: norm(x, weight).sin().sum()), (None, 0))(
            weight, x
        )
        for norm in (tw.rms_norm, lambda x, weight: formula("rms_norm", x, weight))
    )
    torch.testing.assert_close(ours, wanted)


def test_host_arrays_go_to_a_named_gpu(cuda):
    x, residual, total = torch.randn(3, 9, 100)
    assert_right(tw.rms_norm(x, residual=residual, sum=total, device=cuda), "rms_norm", x, residual=residual)
    assert torch.equal(total, x + residual)


def test_numpy_arrays_with_mirrored_and_empty_axes():
    x = np.random.default_rng(0).standard_normal((3, 10), np.float32)[::-1, ::-1]
    assert_right(torch.from_numpy(tw.softmax(x)), "softmax", torch.from_numpy(x.copy()))
    assert tw.layer_norm(x[:0]).shape == (0, 10)
    assert tw.softmax(x[:, :0]).shape == (3, 0)
    assert tw.rms_norm(x[0]).shape == (10,)


@pytest.mark.parametrize("requires_grad", [False, True])
@pytest.mark.parametrize(
    ("error", "text", "options"),
    [
        (
            ValueError,
            "weight is a vector of 3 and x is 3×4; it must be a vector of 4",
            {"weight": torch.ones(3)},
        ),
        (ValueError, "bias is i32; it must be f16", {"bias": torch.ones(4, dtype=torch.int32)}),
        (ValueError, "residual is f16 and x is f32", {"residual": torch.ones(3, 4).half()}),
        (ValueError, "eps is -1; it must be 0 or more", {"eps": -1}),
        (
            ValueError,
            "scale_d is a vector of 4 of f32; it must be either one f32",
            {"scale_d": torch.ones(4)},
        ),
        (ValueError, "the output is i8", {"out_dtype": torch.int8}),
        (TypeError, "eps has type str", {"eps": "small"}),
    ],
)
def test_wrong_arguments_are_refused(error, text, options, requires_grad):
    with pytest.raises(error, match=f"layer_norm: {text}"):
        tw.layer_norm(torch.ones(3, 4, requires_grad=requires_grad), **options)


def test_outputs_that_would_be_wrong_are_refused_and_left_untouched():
    room, x = torch.ones(4, 4), torch.ones(3, 4)
    for text, given, options in (
        ("the output overlaps x", room[:3], {"out": room[1:]}),
        ("sum overlaps the output", x, {"residual": x, "sum": room[:3], "out": room[:3]}),
        ("the output overlaps weight", x, {"weight": room[0], "out": room[:3]}),
        ("there is no residual", x, {"sum": room[:3]}),
        ("x is a scalar", x[0, 0], {}),
        ("sum is filled in place", x.clone().requires_grad_(), {"residual": x, "sum": room[:3]}),
    ):
        with pytest.raises(ValueError, match=text):
            tw.rms_norm(given, **options)
    assert (room == 1).all()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_two_derivatives_agree_with_differences(function):
    x = torch.randn(2, 3, 5, dtype=f64)
    options = options_of(function, x) | ({} if function == "softmax" else {"residual": torch.randn_like(x)})
    leaves = [tensor.requires_grad_() for tensor in (x, *options.values())]

    def call(x, *others):
        return getattr(tw, function)(x, **dict(zip(options, others, strict=True)), scale_d=3)

    assert torch.autograd.gradcheck(call, leaves, fast_mode=True)
    assert torch.autograd.gradgradcheck(call, leaves, fast_mode=True)


def test_compiled_code_has_the_same_results_and_gradients():
    x, weight, scale = (torch.randn(shape, requires_grad=True) for shape in ((3, 8), 8, 1))

    def results(y):
        return y, *torch.autograd.grad(y.sin().sum(), (x, weight, scale))

    compiled = torch.compile(
        lambda *given: tw.rms_norm(*given[:2], scale_d=given[2]), backend="aot_eager", fullgraph=True
    )
    torch.testing.assert_close(
        results(compiled(x, weight, scale)), results(functional.rms_norm(x, [8], weight, 1e-5) * scale)
    )
