"""`tilework gemm` against NumPy."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from .arrays import ACTIVATIONS, TYPES, assert_saved, normal, saved, small_integers
from .command import gpus, refusal, require_gpu, tilework

GEMM = ("gemm", "a.npy", "b.npy", "-o", "d.npy")


@pytest.mark.parametrize("transpose_b", [False, True])
@pytest.mark.parametrize("transpose_a", [False, True])
def test_each_layout(device, transpose_a, transpose_b):
    a = small_integers("a", 19, 67).T if transpose_a else small_integers("a", 67, 19)
    b = small_integers("b", 130, 19).T if transpose_b else small_integers("b", 19, 130)
    flags = ["--transpose-a"] * transpose_a + ["--transpose-b"] * transpose_b
    report = tilework(*GEMM, *flags, "--device", device, "--dtype", "f16", "--verify").output
    assert f" on {device} (" in report
    assert_saved("d.npy", a @ b)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((5,), (5, 3)),
        ((4, 5), (5,)),
        ((5,), (5,)),
        ((2, 3, 4, 5), (5, 3)),
        ((2, 0), (0, 3)),
        ((0, 5), (5, 3)),
    ],
)
def test_shapes_follow_numpy(a_shape, b_shape):
    product = small_integers("a", *a_shape) @ small_integers("b", *b_shape)
    assert f"all {product.size} elements" in tilework(*GEMM, "--verify").output
    assert_saved("d.npy", product)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_shorthands_make_one_formula(activation):
    a, b = normal("a", 33, 20, dtype=np.float64), normal("b", 20, 17, dtype=np.float64)
    c, bias = normal("c", 33, 17), normal("bias", 17)
    flags = f"--alpha 0.3 --beta -1.5 --c c.npy --bias bias.npy --activation {activation} --verify"
    tilework(*GEMM, *flags.split())
    expected = ACTIVATIONS[activation](0.3 * a @ b - 1.5 * c + bias)
    np.testing.assert_allclose(np.load("d.npy"), expected, rtol=1e-13, atol=1e-13)


def test_zero_beta_does_not_read_c():
    product = small_integers("a", 3, 4) @ small_integers("b", 4, 5)
    saved("c", np.full((3, 5), np.nan))
    tilework(*GEMM, "--beta", 0, "--c", "c.npy", "--verify")
    assert_saved("d.npy", product)


def test_epilogue_takes_files_and_numbers(device):
    product = small_integers("a", 40, 8) @ small_integers("b", 8, 24)
    row, column, matrix = small_integers("row", 24), small_integers("c=1", 40, 1), small_integers("m", 40, 24)
    operands = "--with s=-0.5 --with row=row.npy --with column=c=1.npy --with m=m.npy"
    epilogue = ("--epilogue", "relu(acc * s + row) * column + m", *operands.split())
    tilework("gemm", *epilogue, *GEMM[1:], "--device", device, "--dtype", "f16", "--verify")
    assert_saved("d.npy", np.maximum(product * -0.5 + row, 0) * column + matrix)


@pytest.mark.parametrize("dtype", TYPES)
def test_dtype_converts_factors_and_bias(dtype):
    a, bias = normal("a", 50, 1), normal("bias", 50, 1)
    saved("b", [[1]])
    tilework(*GEMM, "--bias", "bias.npy", "--dtype", dtype, "--out-dtype", "f32")
    a, bias = (x.astype(TYPES[dtype]).astype(np.float64) for x in (a, bias))
    assert_saved("d.npy", (a + bias).astype(np.float32).astype(np.float64))


@pytest.mark.parametrize(("dtype", "spacing"), [("f16", 2**-10), ("bf16", 2**-7)])
def test_dtype_rounds_f64_once(dtype, spacing):
    """Through f32, all but the exact ties would become ties, and go to the even neighbour."""
    nudge = 2**-40
    values = 1 + np.array([0.5, 0.5, 1.5, 1.5]) * spacing + [0, nudge, 0, -nudge]
    saved("a", np.vstack([*values, *-values, 1e300, 1e-300, np.nan]), np.float64)
    saved("b", [1])
    tilework(*GEMM, "--dtype", dtype)
    rounded = 1 + np.array([0, 1, 2, 1]) * spacing
    assert_saved("d.npy", np.array([*rounded, *-rounded, np.inf, 0, np.nan]))


@pytest.mark.parametrize("dtype", TYPES)
def test_output_has_the_inputs_type(dtype):
    product = small_integers("a", 3, 4) @ small_integers("b", 4, 5)
    tilework(*GEMM, "--dtype", dtype)
    tilework(*GEMM[:-1], "d.safetensors", "--dtype", dtype)
    in_npy = np.float32 if dtype == "bf16" else TYPES[dtype]
    np.testing.assert_array_equal(np.load("d.npy"), product.astype(in_npy), strict=True)
    np.testing.assert_array_equal(load_file("d.safetensors")["d"], product.astype(TYPES[dtype]), strict=True)


@pytest.mark.parametrize("stored", [np.int8, np.uint8, np.int32])
def test_dtype_converts_integers(stored):
    a = saved("a", [[np.iinfo(stored).min], [np.iinfo(stored).max]], stored)
    saved("b", [[1]], stored)
    tilework(*GEMM, "--dtype", "f64")
    assert_saved("d.npy", a)


def test_explain_names_a_kernel_that_can_be_asked_for(device):
    small_integers("a", 64, 64)
    call = ("gemm", "a.npy", "a.npy", "--explain", "--dtype", "bf16", "--device", device)
    lines = [line.split() for line in tilework(*call).output.splitlines()]
    rival = next(words[1].rstrip(":") for words in lines if words[0] == "rejected" and "estimated" in words)
    assert ["kernel", rival] not in lines
    assert ["kernel", rival] in [
        line.split() for line in tilework(*call, "--kernel", rival).output.splitlines()
    ]


@pytest.mark.parametrize("dtype", ["bf16", "f64"])
def test_default_device_is_the_gpu(dtype):
    gpu = require_gpu()
    small_integers("a", 8, 8)
    assert f" on {gpu} (" in tilework("gemm", "a.npy", "a.npy", "--verify", "--dtype", dtype).output


def test_absent_device_is_not_replaced():
    small_integers("a", 2, 2)
    absent = f"cuda:{len(gpus())}"
    assert "cuda" in refusal("gemm", "a.npy", "a.npy", "-o", "d.npy", "--device", absent).lower()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--transpose-b", "Is b transposed?"),
        ("--dtype f33", "f33"),
        ("--dtype e8m0", "a is e8m0"),
        ("--out-dtype i32", "needs inputs of i8 or u8"),
        ("--device tpu", "tpu"),
        ("--activation swoosh", "swoosh"),
        ("--kernel nonesuch", "nonesuch"),
        ("--bias a.npy", "bias is 3×4"),
        ("--beta 2", "no c"),
        ("--epilogue acc+", "epilogue"),
        ("--epilogue acc*scale", "scale"),
        ("--epilogue acc*s --with s", "NAME=FILE"),
        ("--epilogue acc*s --with s=", "NAME=FILE"),
        ("--epilogue acc*s --with s=1,5", "1,5"),
        ("--epilogue acc*s --with s=1 --with s=2", "twice"),
        ("--epilogue acc*s --with s=1 --with spare=2", "spare"),
    ],
)
def test_refusal_names_the_cause_and_keeps_the_old_output(flags, cause):
    small_integers("a", 3, 4)
    small_integers("b", 4, 5)
    small_integers("d", 3, 5)
    assert cause in refusal(*GEMM, *flags.split())


def test_mixed_types_point_to_dtype():
    small_integers("a", 3, 4, dtype=np.float64)
    small_integers("b", 4, 5)
    message = refusal(*GEMM)
    assert "a is f64 and b is f32" in message
    assert "Choose the types with --dtype" in message
