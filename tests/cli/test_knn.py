"""`tilework knn`: its results, its two files, and what its verification catches."""

import resource
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from scipy.spatial.distance import cdist

from .arrays import normal, saved, small_integers
from .command import refusal, require_gpu, snapshot, tilework

KNN = ("knn", "q.npy", "data.npy")
BOTH = ("-o", "i.npy", "--distances", "d.npy")


@pytest.fixture
def distances():
    """Of small integers, so there are many ties."""
    return cdist(small_integers("q", 20, 8), small_integers("data", 300, 8))


def nearest(distances, k):
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def test_neighbours_and_distances_equal_an_exact_search(device, distances):
    output = tilework(*KNN, "-k", 7, *BOTH, "--device", device, "--verify").output
    assert "verified the neighbours of all 20 queries" in output
    np.testing.assert_array_equal(np.load("i.npy"), nearest(distances, 7), strict=True)
    np.testing.assert_array_equal(np.load("d.npy"), np.sort(distances)[:, :7].astype(np.float32), strict=True)


def test_largest_inner_product_is_nearest(device):
    products = normal("q", 5, 8) @ normal("data", 90, 8).T
    tilework(
        *KNN, "-k", 3, "--metric", "inner_product", "--device", device, "--verify", "-o", "i.safetensors"
    )
    np.testing.assert_array_equal(load_file("i.safetensors")["indices"], nearest(-products, 3), strict=True)


@pytest.mark.parametrize(("shape", "name"), [((300,), "keep.npy"), ((20, 300), "keep.safetensors")])
def test_filter_leaves_rows_out_and_too_few_give_minus_one(device, distances, shape, name):
    keep = np.random.default_rng(0).random(shape) < 0.02
    np.save("keep.npy", keep)
    save_file({"keep": keep}, "keep.safetensors")
    tilework(*KNN, "-k", 12, *BOTH, "--filter", name, "--device", device, "--verify")
    kept = np.where(keep, distances, np.inf)
    expected = np.where(np.isinf(np.sort(kept)[:, :12]), -1, nearest(kept, 12))
    assert -1 in expected
    np.testing.assert_array_equal(np.load("i.npy"), expected)


@pytest.mark.parametrize("gpu", ["emu:gfx942", "real"])
def test_data_larger_than_the_devices_memory_goes_in_parts(gpu):
    queries = small_integers("q", 3, 64, dtype=np.float16)
    data = small_integers("data", 9000, 64, dtype=np.float16)
    device = require_gpu() if gpu == "real" else gpu
    tilework(*KNN, "-k", 4, "-o", "i.npy", "--device", device, "--device-memory", "512KiB")
    np.testing.assert_array_equal(np.load("i.npy"), nearest(cdist(queries, data), 4))
    assert "device_memory" in refusal(*KNN, "-k", 4, "-o", "i.npy", "--device", device, "--device-memory", 64)


def test_many_queries_are_verified_on_a_sample():
    normal("q", 1100, 2)
    normal("data", 2000, 2)
    assert "a sample of 1024 of 1100 queries" in tilework(*KNN, "-k", 2, "--device", "cpu", "--verify").output


@pytest.mark.parametrize(
    ("indices", "cause"),
    [
        ([1, 0, 2, -1], None),
        ([1, 2, 0, -1], None),
        ([0, 1, 2, -1], "neighbour 0 of query 0 is 0 at 2; it should be 1 at 1"),
        ([1, 0, 0, -1], "repeated"),
        ([1, 0, -1, -1], "missing"),
        ([3, 1, 0, 2], "filtered out"),
        ([1, 0, 2, 3], "too few rows"),
        ([1, 0, 2, 4], "not a row of the data"),
    ],
)
def test_check_takes_either_order_of_a_tie_and_nothing_else(indices, cause):
    saved("q", [[0]])
    saved("data", [[2], [1], [-2], [0]])
    saved("keep", [1, 1, 1, 0], np.uint8)
    saved("i", [indices], np.int64)
    outcome = tilework(*KNN, "-k", 4, "--filter", "keep.npy", "--check", "i.npy", status=1 if cause else 0)
    assert cause in outcome.errors if cause else "verified" in outcome.output


@pytest.mark.usefixtures("distances")
def test_kernel_that_writes_nothing_fails_and_leaves_no_file(idle_kernels):
    before = snapshot()
    errors = tilework(*KNN, "-k", 3, *BOTH, "--verify", status=1, environment=idle_kernels).errors
    assert "not a row of the data" in errors
    assert snapshot() == before


@pytest.mark.usefixtures("distances")
def test_neither_file_is_replaced_if_one_cannot_be_written():
    def fit_the_distances_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    Path("i.npy").write_text("earlier indices")
    Path("d.npy").write_text("earlier distances")
    before = snapshot()
    errors = tilework(
        *KNN, "-k", 100, *BOTH, "--device", "cpu", status=1, preexec_fn=fit_the_distances_only
    ).errors
    assert "i.npy: File too large" in errors
    assert snapshot() == before


@pytest.mark.usefixtures("distances")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o i.npy", "-k is required"),
        ("-k 0 -o i.npy", "-k is '0'"),
        ("-k 3", "give -o FILE"),
        (f"-k {2**60} -o i.npy", "too large"),
        ("-k 3 -o i.npy --distances ./i.npy", "the same file"),
        ("-k 3 -o i.npy --distances absent/d.npy", "folder does not exist"),
        ("-k 3 -o i.npy --filter q.npy", "it must be 300 or 20×300 of bool or u8"),
        ("-k 8 --check q.npy", "20×8 integers"),
    ],
)
def test_bad_arguments_are_refused(flags, cause):
    assert cause in refusal(*KNN, *flags.split())
