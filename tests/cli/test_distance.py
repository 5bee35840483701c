"""`tilework distance`: its results, its verification and its refusals."""

import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist

from .arrays import assert_saved, normal, saved, small_integers
from .command import COMMAND, refusal, require_gpu, snapshot, tilework

XY = ("distance", "x.npy", "y.npy")
IN_SCIPY = "euclidean sqeuclidean cosine correlation cityblock chebyshev canberra hamming jensenshannon"


def _unnormalised_jensen_shannon(x, y):
    mean = (x + y) / 2
    return np.sqrt(np.sum(x * np.log(x / mean) + y * np.log(y / mean)) / 2)


#: The flags of each metric, and what SciPy takes for it.
METRICS = {name: {"metric": name} for name in IN_SCIPY.split()} | {
    "minkowski -p 3": {"metric": "minkowski", "p": 3},
    "minkowski -p inf": {"metric": "chebyshev"},
    "russellrao": {"metric": lambda x, y: 1 - np.mean((x != 0) & (y != 0))},
    "inner_product": {"metric": np.dot},
    "HellingerExpanded": {"metric": lambda x, y: np.sqrt(1 - np.sqrt(x * y).sum())},
    "KLDivergence": {"metric": lambda x, y: np.sum(x * np.log(x / y)) / 2},
    "JensenShannon": {"metric": _unnormalised_jensen_shannon},
    "RusselRaoExpanded": {"metric": lambda x, y: 1 - np.mean(x * y)},
}


def positive_rows(metric):
    """They sum to less than 1 and have equal elements, and zeros where those count."""
    least = 0 if metric in ("russellrao", "canberra", "jensenshannon") else 1
    random = np.random.default_rng(0)
    return [saved(name, random.integers(least, 6, (rows, 24)) / 128) for name, rows in (("x", 9), ("y", 14))]


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric_matches_scipy_and_a_small_error_fails_its_check(device, metric):
    expected = cdist(*positive_rows(metric), **METRICS[metric])
    flags = ("--metric", *metric.split())
    output = tilework(*XY, *flags, "--device", device, "--verify", "-o", "d.npy").output
    assert "verified all 126 elements" in output
    assert np.load("d.npy").dtype == np.float32
    np.testing.assert_allclose(np.load("d.npy"), expected, rtol=1e-3)

    expected[3, 5] *= 1.003
    saved("d", expected)
    assert (
        "1 wrong among all 126 elements ([3, 5]" in tilework(*XY, *flags, "--check", "d.npy", status=1).errors
    )


def test_one_file_is_compared_with_itself_in_the_type_asked_for(device):
    x = normal("x", 70, 33) + 1000
    np.save("x.npy", np.asfortranarray(x))
    tilework("distance", "x.npy", "--device", device, "--verify", "-o", "d.safetensors")
    np.testing.assert_allclose(load_file("d.safetensors")["distances"], cdist(x, x), rtol=1e-9)
    tilework("distance", "x.npy", "--device", device, "--dtype", "f16", "--verify", "-o", "x.npy")
    np.testing.assert_allclose(np.load("x.npy"), cdist(*[x.astype(np.float16)] * 2), rtol=1e-3)


def test_check_rejects_the_cancellation_of_a_plain_product_form():
    saved("x", [[512695]])
    saved("y", [[512804]])
    saved("d", [[0]])
    assert "is 0 for 109" in tilework(*XY, "--check", "d.npy", status=1).errors


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "chebyshev", "inner_product"])
def test_rows_that_are_not_finite_or_zero_verify(metric):
    saved("x", [[0, 0], [1, np.nan], [np.inf, 1], [1, 2]])
    tilework("distance", "x.npy", "--metric", metric, "--device", "cpu", "--verify")


def test_no_rows_give_an_empty_file():
    saved("x", np.zeros((0, 3)))
    normal("y", 4, 3)
    tilework(*XY, "--verify", "-o", "d.npy")
    assert np.load("d.npy").shape == (0, 4)


def test_a_large_result_is_verified_on_a_sample():
    normal("x", 2100, 2)
    assert "a sample of" in tilework("distance", "x.npy", "--device", "cpu", "--verify").output


def test_data_larger_than_the_gpus_memory_goes_in_parts():
    x, y = (small_integers(name, rows, 32, dtype=np.float16) for name, rows in (("x", 300), ("y", 1000)))
    tilework(
        *XY, "--metric", "sqeuclidean", "--device", require_gpu(), "--device-memory", "0.5M", "-o", "d.npy"
    )
    assert_saved("d.npy", cdist(x, y, "sqeuclidean"))


def test_kernel_that_writes_nothing_fails_and_leaves_the_old_file(idle_kernels):
    normal("x", 5, 3)
    Path("d.npy").write_text("an earlier result")
    before = snapshot()
    errors = tilework(
        "distance", "x.npy", "--verify", "-o", "d.npy", status=1, environment=idle_kernels
    ).errors
    assert "25 wrong" in errors
    assert snapshot() == before


def test_an_interrupted_run_leaves_no_file():
    normal("x", 4000, 2000)
    command = [
        COMMAND,
        "distance",
        "x.npy",
        "--metric",
        "minkowski",
        "-p",
        "7",
        "--device",
        "cpu",
        "-o",
        "d.npy",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # The folder first holds an empty file for a moment, to try whether it can be written.
        while process.poll() is None and not any(map(_is_large, Path().glob(".tilework-*"))):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert list(Path().iterdir()) == [Path("x.npy")]


def _is_large(path):
    try:
        return path.stat().st_size > 1 << 20
    except FileNotFoundError:
        return False


def test_explain_alone_prints_the_plan():
    normal("x", 40, 8)
    output = tilework("distance", "x.npy", "--device", "cpu", "--kernel", "direct", "--explain").output
    assert output.startswith("distance by euclidean from 40×8 f32 to 40×8 f32 on cpu")
    assert "direct" in output.splitlines()[1]


@pytest.mark.parametrize("command", [("distance", "x.npy"), ("knn", "x.npy", "x.npy", "-k", "6000000")])
def test_explain_alone_needs_no_memory_for_the_result(command):
    """The distances would take 144 TB, which is more than a process can address."""
    np.save("x.npy", np.zeros((6_000_000, 1), np.uint8))
    assert "to 6000000×1 u8 on cpu" in tilework(*command, "--device", "cpu", "--explain").output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("x.npy", "give -o FILE"),
        ("x.npy wide.npy -o d.npy", "x.npy is 4×3 and wide.npy is 4×5"),
        ("x.npy bytes.npy -o d.npy", "one type for both with --dtype"),
        ("longs.npy -o d.npy", "are i64; choose"),
        ("vector.npy -o d.npy", "reshape(1, -1)"),
        ("x.npy --metric nearness -o d.npy", "nearness"),
        ("x.npy -p 3 -o d.npy", "--metric minkowski"),
        ("x.npy --metric minkowski -p 0 -o d.npy", "-p is '0'"),
        ("x.npy --precision tf32 -o d.npy", "tf32"),
        ("x.npy --kernel nonesuch -o d.npy", "nonesuch"),
        ("x.npy --device-memory lots -o d.npy", "such as 512M"),
        ("x.npy --device-memory 0 -o d.npy", "such as 512M"),
        ("x.npy --check wide.npy", "the result is 4×4"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    saved("x", np.ones((4, 3)))
    saved("wide", np.ones((4, 5)))
    saved("bytes", np.ones((4, 3)), np.uint8)
    saved("longs", np.ones((4, 3)), np.int64)
    saved("vector", np.ones(3))
    assert cause in refusal("distance", *arguments.split())


SIZES = ("-m", 70, "-n", 136, "-d", 40)


@pytest.mark.parametrize(("command", "metric"), [("distance", "hellinger"), ("knn -k 5", "cosine")])
def test_bench_verifies_and_times(device, command, metric):
    flags = ("--metric", metric, "--dtype", "f32", "--device", device, "--json")
    report = tilework("bench", *command.split(), *SIZES, *flags).json()
    searches = command != "distance"
    assert report["problem"] == {
        "operator": command.split()[0],
        "m": 70,
        "n": 136,
        "dimension": 40,
        "neighbours": 5 if searches else None,
        "dtype": "f32",
        "metric": metric,
        "p": None,
        "precision": "tf32x3",
    }
    (result,) = report["results"]
    assert result["verified_elements"] == 70 * (5 if searches else 136)
    assert result["flops"] * result["seconds"] == pytest.approx(2 * 70 * 136 * 40)


def test_bench_ranks_the_direct_kernel_too():
    # Threads that wait for each other on a busy machine would drag the timing out.
    outcome = tilework(
        "bench", "distance", *SIZES, "--device", "cpu", "--all-kernels", environment={"OMP_NUM_THREADS": "1"}
    )
    assert {"direct" in row for row in outcome.output.splitlines()[3:]} == {True, False}


@pytest.mark.parametrize("command", ["distance", "knn -k 5"])
def test_bench_does_not_time_a_kernel_that_writes_nothing(idle_kernels, command):
    outcome = tilework("bench", *command.split(), *SIZES, status=1, environment=idle_kernels)
    assert "verification of" in outcome.errors
    assert outcome.output == ""
