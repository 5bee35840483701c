"""Gradients of `gemm` and `grouped_gemm`, against finite differences and against PyTorch's own."""

import numpy as np
import pytest
import torch
from exact import integers
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

import tilework as tw

ACTIVATIONS = ["relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh"]


def reals(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def leaf(*shape, device="cpu", dtype=torch.bfloat16):
    return integers(*shape, device=device, dtype=dtype).requires_grad_()


def check_twice(function, *shapes):
    inputs = [reals(*shape) for shape in shapes]
    with torch.no_grad():
        unrecorded = function(*inputs)
    torch.testing.assert_close(function(*inputs), unrecorded)
    assert gradcheck(function, inputs, fast_mode=True)
    assert gradgradcheck(function, inputs, fast_mode=True)


def assert_same_gradients(result, reference, inputs, tolerance=0.0):
    """`reference` is computed from `inputs` in f64. The tolerance is relative to the largest gradient."""
    incoming = integers(*result.shape, device=result.device, dtype=result.dtype)
    ours = torch.autograd.grad(result, inputs, incoming)
    theirs = torch.autograd.grad(reference, inputs, incoming.double())
    for actual, expected in zip(ours, theirs, strict=True):
        torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance * expected.abs().max().item())


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.names.append(operator.name())
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("activation", [None, *ACTIVATIONS])
def test_the_shorthands(activation, gated):
    def function(a, b, c, bias):
        return tw.gemm(a, b, alpha=0.5, beta=-2, c=c, bias=bias, activation=activation, gated=gated)

    check_twice(function, (3, 5), (5, 4), (3, 4), (4,))


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(acc + x) * y" for name in [*ACTIVATIONS, "abs", "exp", "erf"]),
        *(f"{name}_grad(acc + x) * y * acc" for name in ACTIVATIONS),
        *(f"{name}(acc * acc + x * x + 1) - y" for name in ("log", "sqrt", "rsqrt")),
        "min(acc, x) + max(acc * 2, y)",
        "clamp(acc, x - 1, y + 1)",
        "-acc / (x * x + 1.5e0) - +y - -.5 * acc",
        "x - (y - acc) / 2 / 3",
        "silu(acc) * tanh(acc + x) + y",
        "acc * gelu (x) + y",
        "x * y",
    ],
)
def test_every_function_of_an_epilogue(text):
    check_twice(
        lambda a, b, x, y: tw.gemm(a, b, epilogue=text, operands={"x": x, "y": y}),
        (6, 3),
        (3, 5),
        (5,),
        (6, 1),
    )


def test_an_epilogue_that_is_a_function():
    def epilogue(acc, α, s, unused):
        z = -(acc - (α - 1)) / (s * tw.sqrt(2))
        return (
            tw.min(np.float32(3) - abs(z) * tw.gelu(z), float("inf")) + tw.exp(-1) * tw.max(-np.inf, 2) * acc
        )

    def function(a, b, x):
        return tw.gemm(a, b, epilogue=epilogue, operands={"α": x, "s": 0.7, "unused": x})

    check_twice(function, (3, 5), (5, 4), (4,))


def test_a_recorded_epilogue_cannot_branch():
    with pytest.raises(TypeError, match="no value to compare or branch on"):
        tw.gemm(reals(2, 2), reals(2, 2), epilogue=lambda acc: acc if acc > 0 else -acc)


@pytest.mark.parametrize(
    "text", ["min(acc, x)", "max(acc, x)", "clamp(acc, x, 2)", "abs(acc - x)", "relu(acc - x)"]
)
def test_ties_are_shared_as_in_pytorch(text):
    a, b, x = (leaf(*shape, dtype=torch.float64) for shape in ((9, 1), (1, 9), (9,)))
    functions = {"min": torch.minimum, "max": torch.maximum, "abs": torch.abs, "relu": torch.relu}
    # At a bound, the gradient of torch.clamp depends on PyTorch's version.
    functions["clamp"] = lambda z, low, high: torch.where(z < low, low, z).masked_fill(
        z.max(low) > high, high
    )
    reference = eval(text, {**functions, "acc": a @ b, "x": x})
    assert_same_gradients(tw.gemm(a, b, epilogue=text, operands={"x": x}), reference, [a, b, x])


@pytest.mark.parametrize(
    "shapes",
    [
        ((5,), (5,), ()),
        ((5,), (5, 4), (4,)),
        ((3, 5), (5,), (3,)),
        ((5,), (2, 5, 4), (2, 1)),
        ((2, 3, 5), (5,), (3,)),
        ((2, 3, 5), (5, 4), (3, 4)),
        ((3, 5), (2, 5, 4), (2, 1, 1)),
        ((2, 1, 3, 5), (3, 5, 4), (3, 1, 4)),
        ((3, 5), (5, 4), (1, 1, 1, 4)),
        ((1, 1), (1, 1), (1,)),
    ],
)
def test_vectors_batches_and_broadcasting(shapes):
    check_twice(lambda a, b, bias: tw.gemm(a, b, bias=bias, activation="tanh"), *shapes)
    check_twice(lambda a, b, x: tw.gemm(a, b, epilogue="acc * x", operands={"x": x}), *shapes)


@pytest.mark.parametrize(("m", "n", "k"), [(0, 4, 3), (2, 0, 3), (2, 4, 0)])
def test_empty_products(m, n, k):
    a, b, bias = reals(2, m, k), reals(k, n), reals(n)
    ours = torch.autograd.grad(tw.gemm(a, b, bias=bias, activation="gelu").sum(), [a, b, bias])
    torch.testing.assert_close(ours, torch.autograd.grad(functional.gelu(a @ b + bias).sum(), [a, b, bias]))


@pytest.mark.parametrize(
    "scales",
    [((), (1,), ()), ((3,), (4,), (4,)), ((3, 1), (1, 4), (3, 4)), ((2, 3, 1), (2, 1, 1), (2, 1, 1))],
)
def test_scales_that_are_tensors(scales):
    def function(a, b, scale_a, scale_b, scale_d):
        return tw.gemm(a, b, scale_a=scale_a, scale_b=scale_b, scale_d=scale_d, activation="silu")

    check_twice(function, (2, 3, 5), (5, 4), *scales)


def test_scales_that_are_numbers():
    check_twice(
        lambda a, b: tw.gemm(a, b, scale_a=2, scale_b=0.25, scale_d=3, epilogue="acc * acc"), (3, 5), (5, 4)
    )


def test_block_scales():
    a, b = leaf(130, 70), leaf(70, 5)
    scale_a, scale_b = leaf(2, 3, dtype=torch.float32), leaf(3, 5, dtype=torch.float32)
    blocks_a = scale_a.repeat_interleave(128, 0).repeat_interleave(32, 1)[:130, :70]
    reference = (a.double() * blocks_a) @ (b.double() * scale_b.repeat_interleave(32, 0)[:70])
    result = tw.gemm(a, b, scale_a=scale_a, scale_b=scale_b)
    assert_same_gradients(result, reference, [a, b, scale_a, scale_b])


@pytest.mark.parametrize("kind", ["i8", "e4m3", "i4", "e2m1", "e2m1 pairs"])
def test_a_gradient_passes_through_quantised_weights(kind):
    values = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.5, -6] if kind.startswith("e") else list(range(-8, 8))
    k = 34 if kind == "e2m1 pairs" else 33
    weights = torch.tensor(values)[torch.randint(len(values), (6, k))]
    if kind in ("i8", "e4m3"):
        b = weights.to(torch.int8 if kind == "i8" else torch.float8_e4m3fn).T
    else:
        packed = tw.pack(weights, kind.split()[0])
        b = packed.bytes.view(torch.float4_e2m1fn_x2).T if kind == "e2m1 pairs" else packed.T
    x, scales = leaf(4, k), leaf(2, 6, dtype=torch.float32)
    reference = x.double() @ (weights.T.double() * scales.repeat_interleave(32, 0)[:k])
    assert_same_gradients(tw.gemm(x, b, scale_b=scales), reference, [x, scales])


@pytest.mark.parametrize("offsets", [[2, 2, 6], [1, 3, 5]])
@pytest.mark.parametrize(
    "shapes",
    [
        ((6, 5), (3, 5, 4), (3, 4), (6,), (3, 4)),
        ((6, 5), (3, 5, 4), (3, 6, 1), (3, 1, 1), (4,)),
        ((6, 5), (3, 5, 4), (4,), (), (3, 1)),
        ((3, 4, 5), (5, 6), (3, 4, 1), (3, 4), (3, 1, 6)),
        ((4, 6), (6, 2), (3, 2), (3, 4), (3, 2)),
    ],
)
def test_groups_with_their_own_biases_and_scales(shapes, offsets):
    def function(a, b, bias, scale_a, scale_b):
        return tw.grouped_gemm(a, b, offsets, bias=bias, scale_a=scale_a, scale_b=scale_b, activation="tanh")

    check_twice(function, *shapes)


def test_gated_experts(device):
    x, w = leaf(40, 16, device=device), leaf(2, 16, 32, device=device)
    z = torch.cat([x[:15].double() @ w[0].double(), x[15:].double() @ w[1].double()])
    offsets = torch.tensor([15, 40], dtype=torch.int32, device=device)
    result = tw.grouped_gemm(x, w, offsets, activation="silu", gated=True)
    assert_same_gradients(result, functional.silu(z[:, :16]) * z[:, 16:], [x, w], tolerance=2**-6)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_a_layer_takes_two_of_our_products_and_one_pass_backward(device, dtype):
    x, w, bias, r = (
        leaf(*shape, device=device, dtype=dtype) for shape in ((2, 24, 16), (32, 16), (32,), (24, 32))
    )
    result = tw.gemm(x, w.T, epilogue="gelu(acc + bias) + r", operands={"bias": bias, "r": r})
    with Recorder() as recorder:
        [of_w, *_] = torch.autograd.grad(result, [w, x, bias, r], torch.ones_like(result), retain_graph=True)
    views = ("view", "transpose", "permute", "detach", "alias", "ones_like", "::t", "sum")
    work = [name for name in recorder.names if not any(view in name for view in views)]
    assert work == ["aten::gelu_backward", "tilework::gemm", "tilework::gemm"]
    assert of_w.is_contiguous()
    reference = functional.gelu(x.double() @ w.double().T + bias) + r
    assert_same_gradients(result, reference, [x, w, bias, r], tolerance=max(4 * torch.finfo(dtype).eps, 1e-5))


def test_only_the_wanted_product_runs_on_the_forward_device(capfd, monkeypatch):
    a, b = leaf(19, 23, dtype=torch.float16), integers(23, 29, dtype=torch.float16)
    result = tw.gemm(a, b, device="emu:gfx1100")
    monkeypatch.setenv("TILEWORK_LOG", "1")
    assert_same_gradients(result, a.double() @ b.double(), [a])
    [line] = capfd.readouterr().err.splitlines()
    assert "19×23×29 f16 on emu:gfx1100" in line


def test_an_unread_c_gets_no_gradient():
    a, c = reals(2, 2), torch.full((2, 2), torch.nan, dtype=torch.float64, requires_grad=True)
    tw.gemm(a, a, c=c, activation="gelu").sum().backward()
    assert c.grad is None
    assert a.grad.isfinite().all()


def test_a_changed_input_is_noticed():
    a, b = reals(2, 2), torch.ones(2, 2, dtype=torch.float64)
    result = tw.gemm(a, b)
    b += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_nothing_is_recorded_without_grad_mode(mode):
    a = leaf(3, 3)
    with mode():
        assert not tw.gemm(a, a, activation="relu").requires_grad


@pytest.mark.parametrize("name", ["out", "preactivation", "amax", "row_sums", "column_sums"])
def test_an_output_in_place_is_refused_where_a_gradient_is_due(name):
    output = torch.zeros({"out": (2, 2), "preactivation": (2, 2), "amax": ()}.get(name, (2,)))
    with pytest.raises(ValueError, match=f"an input requires grad, and {name} is filled in place"):
        tw.gemm(torch.ones(2, 2, requires_grad=True), torch.ones(2, 2), activation="relu", **{name: output})
    assert not output.any()


def test_a_tangent_is_never_dropped_in_silence():
    ones = torch.ones(2, 2)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        tw.gemm(forward_ad.make_dual(ones, ones), ones)


def test_a_tangent_is_not_dropped_by_the_backward_pass():
    ones, a = torch.ones(2, 2), torch.ones(2, 2, requires_grad=True)
    result = tw.gemm(a, ones)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="no forward-mode derivative"):
        result.backward(forward_ad.make_dual(ones, ones))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"b": np.ones((2, 2), np.float32)}, TypeError, "b has type ndarray; it must be a PyTorch tensor"),
        ({"alpha": torch.ones(())}, TypeError, "alpha has type Tensor"),
        ({"b": torch.ones(3, 2)}, ValueError, "a is 2×2 and b is 3×2"),
        ({"b": torch.ones(3, 2), "activation": "relu"}, ValueError, "a is 2×2 and b is 3×2"),
        ({"epilogue": "relu(acc"}, ValueError, "expected '\\)'"),
        ({"out_dtype": "f33"}, ValueError, "out_dtype is 'f33'"),
    ],
)
def test_wrong_arguments_are_refused_while_recording(arguments, error, message):
    with pytest.raises(error, match=message):
        tw.gemm(**{"a": torch.ones(2, 2, requires_grad=True), "b": torch.ones(2, 2), **arguments})


def test_autocast_narrows_the_factors_as_for_matmul(device):
    x, w, bias = (
        leaf(24, 16, device=device),
        *(leaf(*s, device=device, dtype=torch.float32) for s in ((16, 8), (8,))),
    )
    with torch.autocast(x.device.type, torch.bfloat16):
        result = tw.gemm(x, w, bias=bias)
        with torch.no_grad():
            assert tw.gemm(w.T, w).dtype == torch.bfloat16
            assert tw.gemm(w.T.double(), w.double()).dtype == torch.float64
            assert tw.gemm(w.T, w, out=w.new_empty(8, 8)).double().equal(w.T.double() @ w.double())
    assert result.dtype == torch.bfloat16
    assert_same_gradients(result, x.double() @ w.double() + bias, [x, w, bias])


def test_per_sample_gradients_with_torch_func():
    x, w, bias = reals(4, 5), reals(5, 3), reals(3)

    def per_sample(layer):
        loss = torch.func.grad(lambda w, bias, x: layer(x, w, bias).sum(), argnums=(0, 1))
        return torch.vmap(loss, (None, None, 0))(w, bias, x)

    ours = per_sample(lambda x, w, bias: tw.gemm(x, w, bias=bias, activation="gelu"))
    torch.testing.assert_close(ours, per_sample(lambda x, w, bias: functional.gelu(x @ w + bias)))


@pytest.mark.parametrize(
    ("axes", "shapes"),
    [
        ((0, None, None), ((2, 3, 5), (5, 4), (4,))),
        ((1, 2, 1), ((3, 2, 5), (5, 4, 2), (4, 2))),
        ((None, None, 0), ((3, 5), (6, 5, 4), (2,))),
        ((0, None, 0), ((2, 5), (5, 4), (2, 4))),
        ((None, 0, None), ((5,), (2, 5, 4), (4,))),
        ((0, 0, None), ((2, 3, 5), (2, 5), (3,))),
    ],
)
def test_vmap(axes, shapes):
    inputs = [reals(*shape) for shape in shapes]
    ours = torch.vmap(lambda a, b, x: tw.gemm(a, b, epilogue="tanh(acc + x)", operands={"x": x}), axes)(
        *inputs
    )
    reference = torch.vmap(lambda a, b, x: torch.tanh(a @ b + x), axes)(*inputs)
    torch.testing.assert_close(ours, reference)
    assert_same_gradients(ours, reference, inputs, tolerance=1e-12)
