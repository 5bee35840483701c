"""`pairwise_distance`: every metric under each of its names, the kinds of arrays, and refusals."""

import importlib
import os

import ml_dtypes
import numpy as np
import pytest
import torch
from distance_formulas import FORMULAS, POWER, exact_distances
from exact import integers, numpy_integers

import tilework as tw

SCIPY_NAMES = [
    *(
        "euclidean",
        "euclid",
        "eu",
        "e",
        "sqeuclidean",
        "sqeuclid",
        "sqe",
        "cosine",
        "cos",
        "correlation",
        "co",
    ),
    *("cityblock", "cblock", "cb", "c", "chebyshev", "chebychev", "cheby", "cheb", "ch"),
    *("minkowski", "pnorm", "mi", "m", "canberra", "hamming", "matching", "hamm", "ha", "h"),
    *("jensenshannon", "js", "russellrao"),
]
CUVS_NAMES = {
    "L2Expanded": "sqeuclidean",
    "L2SqrtExpanded": "euclidean",
    "CosineExpanded": "cosine",
    "L1": "cityblock",
    "L2Unexpanded": "sqeuclidean",
    "L2SqrtUnexpanded": "euclidean",
    "InnerProduct": "inner_product",
    "Linf": "chebyshev",
    "Canberra": "canberra",
    "LpUnexpanded": "minkowski",
    "CorrelationExpanded": "correlation",
    "HellingerExpanded": "hellinger",
    "JensenShannon": "jensenshannon_unnormalised",
    "HammingUnexpanded": "hamming",
    "KLDivergence": "kl_divergence",
    "RusselRaoExpanded": "russellrao_product",
}
COLUMNS = 21


def points(rows):
    """Every float type holds them. They have zeros and repeats, and rows whose sums are below 1."""
    return torch.randint(6, (rows, COLUMNS)).double().numpy() / 128


def assert_near(result, expected):
    """These rows are too far apart to cancel, so the error is that of a sum of a few terms."""
    bound = 4 * COLUMNS * np.finfo(result.dtype).eps
    # Only the divergence has terms of both signs.
    np.testing.assert_allclose(result, expected, rtol=bound, atol=bound if (expected < 0).any() else 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("metric", FORMULAS)
def test_each_metric_follows_its_formula(device, metric, dtype):
    x, y = points(37), points(50)
    result = tw.pairwise_distance(
        *(torch.tensor(z, dtype=dtype, device=device) for z in (x, y)), metric, POWER
    )
    assert (result.dtype, result.device) == (dtype, torch.device(device))
    assert_near(result.cpu().numpy(), exact_distances(x, y, metric))


@pytest.mark.parametrize("name", SCIPY_NAMES)
def test_scipys_names_mean_what_they_do_in_scipy(name):
    scipy = (importlib.import_module if os.environ.get("CI") == "true" else pytest.importorskip)(
        "scipy.spatial.distance"
    )
    x, y = points(37), points(50)
    power = {"p": POWER} if name in ("minkowski", "pnorm", "mi", "m") else {}
    given = (x != 0, y != 0) if name == "russellrao" else (x, y)
    assert_near(tw.pairwise_distance(x, y, name, **power), scipy.cdist(*given, name, **power))


@pytest.mark.parametrize("name", CUVS_NAMES)
def test_cuvs_names_mean_what_they_do_in_cuvs(name):
    x, y = points(37), points(50)
    assert_near(tw.pairwise_distance(x, y, name, POWER), exact_distances(x, y, CUVS_NAMES[name]))


@pytest.mark.parametrize(("p", "metric"), [(1, "cityblock"), (2, "euclidean"), (np.inf, "chebyshev")])
def test_minkowski_takes_the_special_powers(p, metric):
    x, y = points(5), points(7)
    assert_near(tw.pairwise_distance(x, y, "minkowski", p), exact_distances(x, y, metric))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.int8, np.uint8])
def test_narrow_numpy_types_give_f32_whatever_their_strides(dtype):
    x, y = (abs(numpy_integers(*shape)).astype(dtype) for shape in ((40, 24), (12, 30)))
    x, y = x[::-2, ::2], y.T
    expected = exact_distances(x, y, "sqeuclidean").astype(np.float32)
    np.testing.assert_array_equal(tw.pairwise_distance(x, y, "sqeuclidean"), expected, strict=True)


def test_without_y_the_rows_meet_themselves_at_exactly_zero(device):
    x = torch.rand(100, 50, device=device)
    x[3] *= 16
    x[7] *= 32
    result = tw.pairwise_distance(x)
    np.testing.assert_allclose(result.cpu(), exact_distances(x.cpu(), x.cpu()), rtol=1e-3)
    assert not result.diagonal().any()


def test_out_is_filled_and_returned(device):
    x, y = integers(9, 8, device=device), integers(5, 8, device=device)
    whole = torch.full((7, 11), -7.0, device=device)
    out = whole[1:-1, 1:-1].T
    assert tw.pairwise_distance(x, y, "cityblock", out=out) is out
    assert out._version == 1
    np.testing.assert_array_equal(out.cpu(), exact_distances(x.cpu().float(), y.cpu().float(), "cityblock"))
    assert (whole == -7).sum() == whole.numel() - out.numel()


@pytest.mark.parametrize(("m", "n", "k"), [(0, 3, 2), (3, 0, 2), (2, 3, 0)])
def test_any_extent_may_be_zero(m, n, k):
    np.testing.assert_array_equal(
        tw.pairwise_distance(np.ones((m, k)), np.ones((n, k))), np.zeros((m, n)), strict=True
    )


def test_host_arrays_go_to_a_gpu_in_parts(cuda):
    x, y = numpy_integers(900, 16), numpy_integers(1100, 16)
    result = tw.pairwise_distance(x, y, "sqeuclidean", device=cuda, device_memory=2**20)
    np.testing.assert_array_equal(result, exact_distances(x, y, "sqeuclidean"))


def test_explain_takes_the_same_arguments_and_allocates_nothing():
    x = np.broadcast_to(np.float32(1), (10**6, 8))
    plan = tw.explain(tw.pairwise_distance, x, metric="sqeuclidean", kernel="direct")
    assert "direct" in plan.kernel
    assert "direct" not in tw.explain(tw.pairwise_distance, np.empty((512, 64), np.float32)).kernel


ONES = np.ones((4, 3), np.float32)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"x": [[1.0]]}, TypeError, "pairwise_distance: x has type list"),
        ({"x": ONES.astype(np.int64)}, TypeError, "x has elements of type int64; .*int8 or uint8;"),
        ({"y": ONES.astype(bool)}, TypeError, "y has elements of type bool"),
        ({"y": torch.ones(4, 3, dtype=torch.uint32)}, TypeError, "y has elements of type torch.uint32"),
        ({"x": ONES[0]}, ValueError, r"x has shape \(3,\).*\[None\]"),
        ({"y": ONES[None]}, ValueError, r"y has shape \(1, 4, 3\)"),
        ({"y": ONES[:, :2]}, ValueError, "4×2"),
        ({"y": ONES.astype(np.float64)}, ValueError, "f64"),
        ({"metric": "Euclidean"}, ValueError, "unknown metric 'Euclidean'"),
        ({"metric": None}, TypeError, "metric has type NoneType"),
        ({"metric": max}, TypeError, "metric has type .*; it must be a string"),
        ({"metric": "minkowski", "p": 0}, ValueError, "p is 0"),
        ({"p": "2"}, TypeError, "p has type str"),
        ({"precision": "tf32"}, ValueError, "tf32"),
        ({"device_memory": -1}, ValueError, "device_memory is -1"),
        ({"device": "hip:99"}, tw.Unsupported, "hip:99"),
        ({"y": ONES[:3]}, ValueError, "4×3"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_out_alone(arguments, error, cause):
    out = np.full((4, 4), 7, np.float32)
    with pytest.raises(error, match=cause):
        tw.pairwise_distance(**{"x": ONES, "y": ONES, "out": out} | arguments)
    assert (out == 7).all()
