"""The reference and its bound: right results pass, and wrong ones do not."""

import re
from pathlib import Path

import numpy as np
import pytest

from .arrays import ACTIVATIONS, TYPES, erf, normal, saved
from .command import refusal, tilework

GEMM = ("gemm", "a.npy", "b.npy")


def slope(function, step=1e-3):
    """By differences of fourth order."""
    return lambda x: (
        (8 * (function(x + step) - function(x - step)) - function(x + 2 * step) + function(x - 2 * step))
        / (12 * step)
    )


EPILOGUES = {
    **{f"{name}_grad(acc)": slope(function) for name, function in ACTIVATIONS.items() if name != "relu"},
    "relu_grad(acc)": lambda x: np.heaviside(x, 0),
    **{f"{name}(acc)": function for name, function in ACTIVATIONS.items()},
    "erf(acc)": erf,
    "exp(-acc) - 0.1": lambda x: np.exp(-x) - 0.1,
    "log(abs(acc))": lambda x: np.log(abs(x)),
    "sqrt(acc)": np.sqrt,
    "rsqrt(acc * acc + 1)": lambda x: 1 / np.sqrt(x * x + 1),
    "clamp(3 / acc, -20, 20)": lambda x: np.clip(3 / x, -20, 20),
}


def check(result, *flags, status=0):
    saved("d", result, np.float64)
    outcome = tilework(*GEMM, "--check", "d.npy", *flags, status=status)
    return outcome.output + outcome.errors


def count_wrong(report):
    return int(re.search(r"(\d+) wrong", report)[1])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_bound_admits_the_kernels(epilogue, dtype):
    normal("a", 70, 100)
    normal("b", 100, 90, deviation=0.4)
    report = tilework(*GEMM, "--epilogue", epilogue, "--dtype", dtype, "--device", "cpu", "--verify").output
    assert "verified all 6300 elements" in report


@pytest.mark.parametrize("terms", ["equal", "positive", "cancelling"])
def test_bound_admits_long_sums_whose_errors_do_not_average_out(device, terms):
    k = 50_000
    positive = np.random.default_rng(0).uniform(0.5, 1, (3, k))
    signs = np.repeat([1, -1], k // 2)
    saved("a", {"equal": np.full((3, k), 0.1), "positive": positive, "cancelling": positive * signs}[terms])
    saved("b", np.full((k, 5), 0.3))
    tilework(*GEMM, "--dtype", "f16", "--out-dtype", "f32", "--device", device, "--verify")


@pytest.mark.parametrize("epilogue", EPILOGUES)
def test_small_error_is_caught_through_each_function(epilogue):
    product = normal("a", 9, 30) @ normal("b", 30, 11, deviation=0.2)
    with np.errstate(invalid="ignore"):
        result = EPILOGUES[epilogue](product)
    assert "worst error is 0.000" in check(result, "--epilogue", epilogue)
    row, column = np.unravel_index(abs(product - 1).argmin(), product.shape)
    result[row, column] += 1e-4
    assert f"1 wrong among all 99 elements ([{row}, {column}]" in check(
        result, "--epilogue", epilogue, status=1
    )


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_two_steps_of_a_narrow_output_are_caught(dtype):
    a, b = (x.astype(TYPES[dtype]).astype(np.float64) for x in (normal("a", 20, 64), normal("b", 64, 20)))
    result = (a @ b).astype(TYPES[dtype])
    check(result, "--dtype", dtype)
    result.view(np.uint16).flat[abs(a @ b).argmax()] += 2
    assert count_wrong(check(result, "--dtype", dtype, status=1)) == 1


@pytest.mark.parametrize(("k", "lost"), [(768, 1), (4096, 1), (65536, 64)])
def test_lost_tail_of_k_is_caught_in_most_elements(k, lost):
    a, b = normal("a", 10, k), normal("b", k, 10)
    report = check(a[:, :-lost] @ b[:-lost], status=1)
    assert count_wrong(report) > 50


def test_f64_summed_in_f32_is_caught():
    a, b = normal("a", 8, 100, dtype=np.float64), normal("b", 100, 8, dtype=np.float64)
    check(a @ b)
    assert "64 wrong" in check(a.astype(np.float32) @ b.astype(np.float32), status=1)


@pytest.mark.parametrize(
    "epilogue", ["acc", "gelu(acc)", "silu(acc) * 0", "min(exp(acc), 2)", "1 / relu(acc)"]
)
def test_kernels_pass_with_nan_infinity_and_overflow(device, epilogue):
    saved("a", [[np.nan, 1], [np.inf, 1], [-np.inf, 1], [np.inf, -np.inf], [6e4, 6e4], [0, 0], [1e-7, 0]])
    saved("b", [[1, 0, -1], [1, 1, -1]])
    tilework(*GEMM, "--epilogue", epilogue, "--dtype", "f16", "--device", device, "--verify")


@pytest.mark.parametrize("right", [np.nan, np.inf, -np.inf, 1.0])
def test_nan_and_infinities_match_only_themselves(right):
    saved("a", [[right]])
    saved("b", [[1]])
    for result in (np.nan, np.inf, -np.inf, 1.0):
        check([[result]], status=0 if str(result) == str(right) else 1)


def test_elements_without_a_bound_are_counted():
    saved("a", [[1, -1], [1, 1]])
    saved("b", [[1], [1]])
    assert "1 lie so near a pole" in check([[np.inf], [0.5]], "--epilogue", "1 / acc")


def test_activations_pass_far_into_their_tails(device):
    saved("a", np.vstack(np.linspace(-120, 120, 4001)))
    saved("b", [[1]])
    for activation in ACTIVATIONS:
        flags = f"--activation {activation} --dtype f16 --out-dtype f32 --device {device} --verify"
        tilework(*GEMM, *flags.split())


def test_sample_of_a_huge_result_holds_the_edges_and_each_tile():
    result = (normal("a", 4099, 1) @ normal("b", 1, 4101)).astype(np.float32)
    result[np.ix_([0, -1], [0, -1])] += 1
    result[2000, 2000:2008] += 1
    report = check(result, status=1)
    assert "a sample of 4099 of 4099 rows by 2051 of 4101 columns" in report
    corners_and_half_of_the_run = range(4 + 3, 4 + 6)
    assert count_wrong(report) in corners_and_half_of_the_run


def test_result_of_another_shape_is_refused():
    saved("d", (normal("a", 2, 3) @ normal("b", 3, 4)).T)
    assert "d.npy is 4×2, but the product is 2×4" in refusal(*GEMM, "--check", "d.npy")


def test_failed_verification_writes_nothing(idle_kernels):
    normal("a", 4, 5)
    normal("b", 5, 6)
    outcome = tilework(*GEMM, "--verify", "-o", "d.npy", status=1, environment=idle_kernels)
    assert "24 wrong" in outcome.errors
    assert sorted(path.name for path in Path().iterdir()) == ["a.npy", "b.npy"]
