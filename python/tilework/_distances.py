"""The signatures and documentation of distances and nearest neighbours."""

from typing import SupportsFloat, SupportsIndex

from tilework import _core
from tilework._calls import Array, ArrayT, call


def pairwise_distance(
    x: ArrayT,
    y: Array | None = None,
    metric: str = "euclidean",
    p: SupportsFloat = 2,
    *,
    out: ArrayT | None = None,
    precision: str | None = None,
    device: object = None,
    kernel: str | None = None,
    device_memory: SupportsIndex | None = None,
) -> ArrayT:
    """Computes the distance from each row of `x` to each row of `y`, as `scipy.spatial.distance.cdist` does.

    On PyTorch's tensors, "sqeuclidean" and the norms of a difference are differentiable. The other metrics
    refuse a tensor that needs a gradient.

    Args:
        x, y: M×K and N×K, of one type: f16, bf16, f32, f64, i8 or u8. Without `y`, it is `x`.
        metric: One of SciPy's names, such as "cosine" or "cityblock"; "inner_product"; or one of cuVS's, such
            as "L2Expanded", with cuVS's meaning.
        p: The power of "minkowski", above 0.
        out: Receives the result, and must overlap nothing else.
        precision: Of products of f32: "tf32x3" (the default) or "f32". The error bound is the same for both.
        device, kernel: As for `gemm`. Host arrays go to a GPU that is named a part at a time.
        device_memory: The most bytes of that GPU's memory that the parts may take.

    Returns:
        `out`, or else a new M×N array of `x`'s kind: f64 for f64, and otherwise f32.

    Raises:
        TypeError, ValueError: The arguments are wrong on any device.
        Unsupported: The device is absent or cannot do what they ask.
    """
    arguments = (x, y, metric, p, out, precision, device, kernel, device_memory)
    result: ArrayT = call("pairwise_distance", _core.try_pairwise_distance, arguments)
    return result


def knn(
    queries: ArrayT,
    data: Array,
    k: SupportsIndex,
    metric: str = "euclidean",
    *,
    p: SupportsFloat = 2,
    filter: Array | None = None,
    precision: str | None = None,
    device: object = None,
    kernel: str | None = None,
    device_memory: SupportsIndex | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Finds the `k` rows of `data` that are nearest to each query, without holding all distances.

    Ties go to the lower index, and NaN comes last. For "inner_product" the nearest is the largest. Where too
    few rows are left, the index is −1 and the distance infinite.

    Args:
        queries, data: M×K and N×K.
        k: 0 or more. It may exceed N.
        filter: The rows that may be found, on the device of `data`. Either bool, of shape (N,) or (M, N); or
            bits packed from the lowest up into uint8, uint32 or int32: a vector of N or of M·N bits, or a
            matrix with N bits in a row for each query.
        metric, p, precision, device, kernel, device_memory: As for `pairwise_distance`.

    Returns:
        The distances and the int64 indices, both M×k, nearest first, and of the kind of `queries`.
    """
    arguments = (queries, data, k, metric, p, filter, precision, device, kernel, device_memory)
    result: tuple[ArrayT, ArrayT] = call("knn", _core.try_knn, arguments)
    return result
