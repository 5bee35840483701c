"""Small types, scales, batches and gates in the command, and the reference's bounds for them."""

import ml_dtypes
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from .arrays import ACTIVATIONS, assert_saved, normal, saved, small_integers
from .command import refusal, tilework

GEMM = ("gemm", "a.npy", "b.npy")
FP8 = {
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e4m3fnuz": "float8_e4m3fnuz",
    "e5m2fnuz": "float8_e5m2fnuz",
}


def run(flags, *more):
    return tilework(*GEMM, *flags.split(), *more, "-o", "d.npy", "--verify").output


def check(result, flags, status=0):
    saved("result", result, np.float64)
    tilework(*GEMM, *flags.split(), "--check", "result.npy", status=status)


def powers_of_two(name, *shape):
    return saved(name, 2.0 ** np.random.default_rng(list(name.encode())).integers(-1, 2, shape))


@pytest.mark.parametrize("dtype", FP8)
def test_every_fp8_code_is_read_and_written(dtype):
    codes = torch.arange(256, dtype=torch.uint8).view(getattr(torch, FP8[dtype]))
    save_file({"a": codes.reshape(256, 1)}, "a.safetensors")
    saved("b", [1])
    call = ("gemm", "a.safetensors", "b.npy", "--b-dtype", dtype, "--out-dtype", dtype, "--verify")
    tilework(*call, "-o", "d.safetensors")
    tilework(*call, "-o", "d.npy")
    largest = torch.finfo(codes.dtype).max
    expected = codes.double().clamp(-largest, largest).numpy()
    written = load_file("d.safetensors")["d"]
    assert written.dtype == codes.dtype
    np.testing.assert_array_equal(written.double().numpy(), expected)
    assert_saved("d.npy", expected)


def test_mx_tensors_come_from_safetensors():
    generator = torch.Generator().manual_seed(0)
    packed = torch.randint(256, (6, 32), generator=generator, dtype=torch.uint8)
    exponents = torch.randint(125, 130, (6, 2), generator=generator, dtype=torch.uint8)
    save_file(
        {"a": packed.view(torch.float4_e2m1fn_x2), "s": exponents.view(torch.float8_e8m0fnu)},
        "mx.safetensors",
    )
    codes = torch.stack([packed & 15, packed >> 4], -1).reshape(6, 64).numpy()
    a = codes.view(ml_dtypes.float4_e2m1fn).astype(np.float64) * np.repeat(
        2 ** (exponents.numpy() - 127.0), 32, 1
    )
    b = small_integers("b", 64, 5)
    flags = "--scale-a mx.safetensors:s --b-dtype e4m3 --out-dtype f32 --verify -o d.npy"
    tilework("gemm", "mx.safetensors:a", "b.npy", *flags.split())
    assert_saved("d.npy", a @ b)


@pytest.mark.parametrize(("dtype", "numpy_name"), [*FP8.items(), ("e2m1", "float4_e2m1fn"), ("i4", "int4")])
def test_conversion_rounds_to_even_and_saturates(dtype, numpy_name):
    kind = getattr(ml_dtypes, numpy_name)
    b = saved("b", [[*np.arange(-10, 10, 1 / 16), -1e9, 1e9]])
    saved("a", [[1]])
    run(f"--dtype bf16 --b-dtype {dtype} --out-dtype f32")
    limits = (ml_dtypes.iinfo if dtype == "i4" else ml_dtypes.finfo)(kind)
    within = np.clip(b, float(limits.min), float(limits.max))
    assert_saved("d.npy", np.rint(within) if dtype == "i4" else within.astype(kind).astype(np.float64))


def test_integer_sums_are_exact_and_wrap(device):
    k = 70_001
    a, b = saved("a", np.full((2, k), [[255], [101]]), np.uint8), saved("b", np.full((k, 1), 127), np.int8)
    bias = saved("bias", [2**24 + 1], np.int32)
    run("--bias bias.npy --device", device)
    expected = (a @ b).astype(np.int64).astype(np.int32) + bias
    assert np.load("d.npy").dtype == np.int32
    assert_saved("d.npy", expected)
    check(expected + np.vstack([0, 1]), "--bias bias.npy", status=1)


@pytest.mark.parametrize(("dtype", "least", "greatest"), [("i8", -128, 127), ("u8", 0, 255)])
def test_integer_outputs_saturate(dtype, least, greatest):
    product = small_integers("a", 20, 30) @ small_integers("b", 30, 10)
    flags = f"--dtype i8 --out-dtype {dtype} --scale-d 6.25"
    run(flags)
    expected = np.clip(np.rint(product * 6.25), least, greatest)
    assert {least, greatest} <= set(expected.flat)
    assert_saved("d.npy", expected)
    check(np.clip(np.floor(product * 6.25), least, greatest), flags, status=1)
    check(np.rint(product * 6.25), flags, status=1)


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [
        ((), ()),
        ((130,), (140,)),
        ((2, 130, 1), (1, 140)),
        ((130, 3), (3, 2)),
        ((2, 2, 3), (2, 9, 140)),
        ((1, 5), (1, 2)),
    ],
)
def test_scales_of_each_shape(device, of_a, of_b):
    def spread(scales, lines):
        """Over a factor with K as its last axis."""
        scales = scales if scales.ndim > 1 else scales.reshape(-1, 1)
        extent = {lines: 1, 1: lines, 2: 128}[scales.shape[-2]]
        depth = {1: 512, 3: 128, 5: 64, 9: 32}[scales.shape[-1]]
        return scales.repeat(extent, -2).repeat(depth, -1)[..., :lines, :270]

    a, b = small_integers("a", 2, 130, 270), small_integers("b", 140, 270)
    scale_a, scale_b = powers_of_two("sa", *of_a), powers_of_two("sb", *of_b)
    flags = "--transpose-b --dtype e4m3 --out-dtype f32 --scale-a sa.npy --scale-b sb.npy"
    run(flags, "--device", device)
    scaled_b = b * spread(scale_b.swapaxes(-1, -2) if scale_b.ndim > 1 else scale_b, 140)
    expected = (a * spread(scale_a, 130)) @ scaled_b.swapaxes(-1, -2)
    assert_saved("d.npy", expected)
    check(expected * 1.25, flags, status=1)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [((3, 70, 5), (3, 5, 4)), ((2, 1, 4, 5), (3, 5, 6)), ((5,), (3, 5, 2)), ((0, 4, 5), (1, 5, 2))],
)
def test_batches_follow_numpy(a_shape, b_shape):
    product = small_integers("a", *a_shape) @ small_integers("b", *b_shape)
    assert f"all {product.size} elements" in run("")
    assert_saved("d.npy", product)


def test_gated_halves(device):
    a, b = small_integers("a", 2, 9, 16), small_integers("b", 2, 16, 140)
    linear = a @ b * powers_of_two("sb", 140) / 8 + small_integers("bias", 140)
    scales = "--scale-a 0.125 --scale-b sb.npy"
    flags = f"--dtype f16 --out-dtype f32 --gated --activation silu --bias bias.npy {scales}"
    run(flags, "--device", device)
    first, second = np.split(linear, 2, -1)
    np.testing.assert_allclose(np.load("d.npy"), ACTIVATIONS["silu"](first) * second, rtol=1e-5)
    check(ACTIVATIONS["silu"](second) * first, flags, status=1)


def test_tf32_passes_only_where_it_is_allowed():
    def cut(x):
        return (x.astype(np.float32).view(np.uint32) & 0xFFFFE000).view(np.float32).astype(np.float64)

    result = cut(normal("a", 20, 16)) @ cut(normal("b", 16, 20))
    for precision, status in {"tf32": 0, "tf32x3": 1, "f32": 1}.items():
        check(result, f"--precision {precision}", status)


def test_fp8_sums_that_stall_pass_only_with_fast_accumulation():
    """After a first term of 2¹⁴, a sum of 14 bits drops every term of 1."""
    saved("a", [[128] + [1] * 4095])
    saved("b", [128] + [1] * 4095)
    flags = "--dtype e4m3 --out-dtype f32"
    check([2**14 + 4096 - 128], flags)
    check([2**14], flags, status=1)
    check([2**14], flags + " --fast-accumulation")


@pytest.mark.parametrize(
    "flags",
    [
        "--dtype e4m3 --b-dtype e5m2 --scale-a row --scale-b column --bias --activation gelu --residual",
        "--dtype e4m3 --scale-a 1x128 --scale-b 128x128 --batch 3 --out-dtype e4m3",
        "--dtype e4m3 --scale-a tensor --fast-accumulation",
        "--dtype e2m1 --scale-a mx --scale-b mx --transpose-b",
        "--dtype bf16 --b-dtype i4 --scale-b 1x64 --gated --activation silu --bias",
        "--dtype u8 --b-dtype i8 --bias",
        "--dtype i8 --out-dtype i8",
        "--dtype f32 --precision tf32 --batch 2",
    ],
)
def test_bench_verifies_each_recipe(device, flags, idle_kernels):
    call = ("bench", "gemm", "-m", 40, "-n", 136, "-k", 288, *flags.split(), "--device", device)
    report = tilework(*call, "--json").json()
    problem, (result,) = report["problem"], report["results"]
    elements = problem["batch"] * 40 * (68 if problem["gated"] else 136)
    assert result["verified_elements"] == elements
    assert result["flops"] * result["seconds"] == pytest.approx(problem["batch"] * 2 * 40 * 136 * 288)
    wrong = int(tilework(*call, status=1, environment=idle_kernels).errors.split("failed: ")[1].split()[0])
    assert wrong > 0.99 * elements


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--scale-a column", "--scale-a is 'column'"),
        ("--scale-b 1x48", "a power of two"),
        ("--precision high", "tf32x3"),
        ("--gated --residual", "excludes"),
        ("--batch 0", "--batch is '0'"),
        ("--dtype bf16 --b-dtype i4", "must be even"),
    ],
)
def test_bench_refuses(flags, cause):
    assert cause in refusal("bench", "gemm", "-m", 8, "-n", 7, "-k", 64, *flags.split())
