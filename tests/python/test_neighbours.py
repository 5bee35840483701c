"""`knn` against a search that sorts all distances, its filters, and its refusals."""

import numpy as np
import pytest
import torch
from distance_formulas import FORMULAS, POWER, assert_same_search, exact_search
from exact import numpy_integers
from hypothesis import given, settings
from hypothesis import strategies as st

import tilework as tw


@settings(max_examples=60)
@given(
    m=st.integers(0, 40),
    n=st.integers(0, 400),
    columns=st.integers(0, 20),
    k=st.sampled_from([0, 1, 2, 10, 64, 65, 130]),
    metric=st.sampled_from(["euclidean", "sqeuclidean", "inner_product", "cityblock"]),
    offset=st.sampled_from([0, 1000]),
    share=st.sampled_from([None, 0.02, 0.7]),
    spoilers=st.lists(st.sampled_from([np.nan, np.inf, -np.inf]), max_size=3),
    seed=st.integers(0, 2**32 - 1),
)
def test_any_search_is_exact(device, m, n, columns, k, metric, offset, share, spoilers, seed):
    # f64 holds every sum of these integers, so their many ties are ties in the reference too.
    random = np.random.default_rng(seed)
    queries, data = (random.integers(-2, 3, (rows, columns)).astype(np.float32) + offset for rows in (m, n))
    if data.size:
        data.flat[random.integers(data.size, size=len(spoilers))] = spoilers
    keep = True if share is None else random.random((m, n)) < share
    on_device = [
        None if array is True else torch.tensor(array, device=device) for array in (queries, data, keep)
    ]
    found = tw.knn(*on_device[:2], k, metric, filter=on_device[2])
    assert all(array.device == torch.device(device) for array in found)
    assert_same_search(found, exact_search(queries, data, k, metric, keep))


@pytest.mark.parametrize("metric", FORMULAS)
def test_every_metric_can_be_searched(metric):
    queries, data = (torch.rand(rows, 12).numpy() / 12 for rows in (9, 150))
    distances, indices = tw.knn(queries, data, 5, metric, p=POWER)
    assert distances.dtype == np.float32
    assert_same_search((distances, indices), exact_search(queries, data, 5, metric))


def test_f64_points_give_f64_distances_and_k_may_be_numpys():
    distances, indices = tw.knn(np.zeros((1, 1)), np.array([[0.3], [0.1]]), np.int64(3))
    assert (distances.tolist(), indices.tolist()) == ([[0.1, 0.3, np.inf]], [[1, 0, -1]])


def packed(flags, dtype=np.uint8):
    """Along the last axis, padded with set bits, which must not count."""
    padding = np.ones((*flags.shape[:-1], -flags.shape[-1] % (8 * np.dtype(dtype).itemsize)), bool)
    return np.packbits(np.concatenate([flags, padding], -1), axis=-1, bitorder="little").view(dtype)


M, N = 5, 77
#: Each takes flags for all queries, or a matrix of them.
SHARED_FILTERS = {
    "mask": lambda keep: keep,
    "mask as a row": lambda keep: keep[None],
    "strided mask": lambda keep: keep.repeat(2)[::2],
    "bitset of uint8": packed,
    "bitset of uint32": lambda keep: packed(keep, np.uint32),
    "bitset as a row": lambda keep: packed(keep, np.int32)[None],
}
OWN_FILTERS = {
    "masks": np.asfortranarray,
    "bitmap of uint8": packed,
    "bitmap of uint32": lambda keep: packed(keep, np.uint32),
    "flat bitmap of uint8": lambda keep: packed(keep.ravel()),
    "flat bitmap of int32": lambda keep: packed(keep.ravel(), np.int32),
}


@pytest.mark.parametrize("kind", SHARED_FILTERS | OWN_FILTERS)
def test_a_filters_kind_follows_from_its_type_and_shape(device, kind):
    queries, data = numpy_integers(M, 8), numpy_integers(N, 8)
    keep = torch.rand((M, N) if kind in OWN_FILTERS else (N,)).numpy() < 0.5
    arrays = (queries, data, (SHARED_FILTERS | OWN_FILTERS)[kind](keep))
    expected = exact_search(queries, data, N, keep=keep)
    for q, rows, flags in (arrays, [torch.from_numpy(array).to(device) for array in arrays]):
        assert_same_search(tw.knn(q, rows, N, filter=flags), expected)


def test_a_flat_bitmap_for_32_queries_is_told_from_a_mask_by_its_type():
    queries, data, keep = numpy_integers(32, 8), numpy_integers(N, 8), torch.rand(32, N).numpy() < 0.5
    bitmap = packed(keep.ravel(), np.uint32)
    assert_same_search(tw.knn(queries, data, 3, filter=bitmap), exact_search(queries, data, 3, keep=keep))
    with pytest.raises(ValueError, match="looks like a mask"):
        tw.knn(queries, data, 3, filter=bitmap.view(np.int32))


@pytest.mark.parametrize(
    ("m", "n", "flags", "error", "cause"),
    [
        (M, N, np.ones(N, np.uint8), ValueError, r"looks like a mask.*bool of shape \(77,\) or \(5, 77\)"),
        (8, N, np.ones(N, np.uint8), ValueError, "looks like a mask"),
        (
            M,
            N,
            np.ones((M, N), np.int32),
            ValueError,
            r"uint32 or int32, \(3,\) for all .* \(5, 3\) or flat \(13,\)",
        ),
        (M, N, np.ones(M * N, bool), ValueError, r"filter is bool of shape \(385,\)"),
        (M, N, np.ones((N, M), bool), ValueError, r"filter is bool of shape \(77, 5\)"),
        (M, N, np.ones(4, np.uint32), ValueError, r"filter is uint32 of shape \(4,\)"),
        (2, 10, np.ones(1, np.uint32), ValueError, "may be a bitset or a flat bitmap"),
        (
            M,
            N,
            np.ones(N, np.int64),
            TypeError,
            "filter has elements of type int64; it must be bool, or bits",
        ),
        (M, N, torch.ones(N), TypeError, "filter has elements of type f32; it must be bool, or bits"),
        (M, N, [True] * N, TypeError, "filter has type list"),
    ],
)
def test_a_doubtful_filter_is_refused_with_what_is_accepted(m, n, flags, error, cause):
    with pytest.raises(error, match=cause):
        tw.knn(np.ones((m, 2)), np.ones((n, 2)), 1, filter=flags)


@pytest.mark.parametrize(
    ("k", "error"),
    [(-1, ValueError), (2**63, ValueError), (2.0, TypeError), (True, TypeError), (None, TypeError)],
)
def test_k_must_be_a_count(k, error):
    with pytest.raises(error, match="knn: k "):
        tw.knn(np.ones((2, 2)), np.ones((2, 2)), k)


def test_host_arrays_go_to_a_gpu_in_parts(cuda):
    queries, data = numpy_integers(20, 16), numpy_integers(50_000, 16)
    found = tw.knn(queries, data, 10, device=cuda, device_memory=2**21)
    assert_same_search(found, exact_search(queries, data, 10))


def test_the_workspace_does_not_grow_with_the_distance_matrix():
    queries, data = (np.broadcast_to(np.float32(1), (rows, 16)) for rows in (10**4, 10**7))
    assert tw.explain(tw.knn, queries, data, 10).workspace < 2**30
