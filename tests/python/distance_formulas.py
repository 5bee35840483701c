"""The metrics in NumPy's f64 arithmetic, and a search that sorts all distances."""

import numpy as np


def _cosine(x, y):
    return 1 - (x * y).sum(-1) / np.sqrt((x * x).sum(-1) * (y * y).sum(-1))


def _entropy(x, y):
    return (x * (np.log(np.where(x == 0, 1, x)) - np.log(np.where(y == 0, 1, y)))).sum(-1)


def _jensen_shannon(x, y):
    return np.sqrt((_entropy(x, (x + y) / 2) + _entropy(y, (x + y) / 2)) / 2)


def _shares(x):
    return x / x.sum(-1, keepdims=True)


def _centred(x):
    return x - x.mean(-1, keepdims=True)


#: What the tests pass as `p`.
POWER = 3
FORMULAS = {
    "euclidean": lambda x, y: np.sqrt(((x - y) ** 2).sum(-1)),
    "sqeuclidean": lambda x, y: ((x - y) ** 2).sum(-1),
    "cosine": _cosine,
    "correlation": lambda x, y: _cosine(_centred(x), _centred(y)),
    "cityblock": lambda x, y: abs(x - y).sum(-1),
    "chebyshev": lambda x, y: abs(x - y).max(-1, initial=0),
    "minkowski": lambda x, y: (abs(x - y) ** POWER).sum(-1) ** (1 / POWER),
    "canberra": lambda x, y: (abs(x - y) / np.where((x == 0) & (y == 0), 1, abs(x) + abs(y))).sum(-1),
    "hamming": lambda x, y: (x != y).mean(-1),
    "jensenshannon": lambda x, y: _jensen_shannon(_shares(x), _shares(y)),
    "russellrao": lambda x, y: 1 - ((x != 0) & (y != 0)).mean(-1),
    "inner_product": lambda x, y: (x * y).sum(-1),
    "hellinger": lambda x, y: np.sqrt(np.maximum(0, 1 - np.sqrt(x * y).sum(-1))),
    "kl_divergence": lambda x, y: _entropy(x, y) / 2,
    "jensenshannon_unnormalised": _jensen_shannon,
    "russellrao_product": lambda x, y: 1 - (x * y).mean(-1),
}


def exact_distances(x, y, metric="euclidean"):
    with np.errstate(invalid="ignore"):
        return FORMULAS[metric](np.asarray(x, np.float64)[:, None], np.asarray(y, np.float64)[None])


def exact_search(queries, data, k, metric="euclidean", keep=True):
    sign = -1 if metric == "inner_product" else 1
    everything = exact_distances(queries, data, metric)
    distances, indices = np.full((len(queries), k), sign * np.inf), np.full((len(queries), k), -1)
    for query, kept in enumerate(np.broadcast_to(keep, everything.shape)):
        rows = np.flatnonzero(kept)
        # NumPy sorts NaN last.
        best = rows[np.argsort(sign * everything[query, rows], kind="stable")[:k]]
        distances[query, : len(best)], indices[query, : len(best)] = everything[query, best], best
    return distances, indices


def assert_same_search(found, expected):
    distances, indices = (np.asarray(array.cpu() if hasattr(array, "cpu") else array) for array in found)
    np.testing.assert_array_equal(indices, expected[1], strict=True)
    np.testing.assert_allclose(distances, expected[0], rtol=np.finfo(np.float32).eps)
