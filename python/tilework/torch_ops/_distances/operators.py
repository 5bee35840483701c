"""Registers `torch.ops.tilework.pairwise_distance`, `pairwise_distance_into` and `knn`, with gradients."""

import math
from typing import Any

import torch
from torch import Tensor

from tilework import _core
from tilework.torch_ops._frames import never_compiled
from tilework.torch_ops._transforms import register_gradient

_SETTINGS = "str metric, float p, str? precision, str? device, str? kernel, SymInt device_memory"
#: Besides minkowski, the metrics that have a gradient, each with the p of its norm.
_POWERS = {"euclidean": 2.0, "sqeuclidean": 2.0, "cityblock": 1.0, "chebyshev": math.inf}

_library = torch.library.Library("tilework", "FRAGMENT")
for _schema in (
    f"pairwise_distance(Tensor x, Tensor y, {_SETTINGS}) -> Tensor",
    f"pairwise_distance_into(Tensor x, Tensor y, Tensor(a!) out, {_SETTINGS}) -> ()",
    f"knn(Tensor queries, Tensor data, SymInt k, Tensor? filter, {_SETTINGS}) -> (Tensor, Tensor)",
):
    _library.define(_schema, tags=torch.Tag.pt2_compliant_tag)


@never_compiled
def _pairwise(x: Tensor, y: Tensor, metric: str, p: float, *others: object) -> Any:
    return _core.pairwise_distance(x, y, metric, p, None, *others)


@never_compiled
def _pairwise_into(x: Tensor, y: Tensor, out: Tensor, metric: str, p: float, *others: object) -> None:
    _core.pairwise_distance(x, y, metric, p, out, *others)


@never_compiled
def _knn(queries: Tensor, data: Tensor, k: int, kept: object, metric: str, p: float, *others: object) -> Any:
    return _core.knn(queries, data, k, metric, p, kept, *others)


def _empty_distances(x: Tensor, y: Tensor, columns: int | None) -> Tensor:
    if x.ndim != 2 or y.ndim != 2 or x.shape[1] != y.shape[1]:
        raise ValueError(
            f"the points have shapes {tuple(x.shape)} and {tuple(y.shape)}; they must be matrices with "
            "equally many columns"
        )
    shape = (x.shape[0], y.shape[0] if columns is None else columns)
    return x.new_empty(shape, dtype=torch.float64 if x.dtype == torch.float64 else torch.float32)


def _fake_knn(queries: Tensor, data: Tensor, k: int, *_: object) -> tuple[Tensor, Tensor]:
    distances = _empty_distances(queries, data, k)
    return distances, torch.empty_like(distances, dtype=torch.int64)


def _note_metric(context: Any, operation: str, metric: str, p: float) -> None:
    name = _core.metric_name(metric)
    if name != "minkowski" and name not in _POWERS:
        raise ValueError(
            f"{operation}: an input requires grad, and only {', '.join(_POWERS)} and minkowski have a "
            f"gradient, not {name}; call it under torch.no_grad() or pass .detach()"
        )
    context.p, context.is_squared = _POWERS.get(name, p), name == "sqeuclidean"


def _by_first(context: Any, incoming: Tensor, x: Tensor, y: Tensor, distances: Tensor) -> Tensor:
    """The gradient of x, in the distances' type. All four may have a batch axis."""
    if context.is_squared:
        distances = distances.sqrt()
        incoming = 2 * distances * incoming
    given = [value.to(distances.dtype).contiguous() for value in (incoming, x, y, distances)]
    gradient: Tensor = torch.ops.aten._cdist_backward(*given[:3], context.p, given[3])
    return gradient


def _save_pairwise(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, y, metric, p, *_ = inputs
    _note_metric(ctx, "pairwise_distance", metric, p)
    ctx.save_for_backward(x, y, output)


def _pairwise_backward(context: Any, needs: list[bool], incoming: Tensor) -> tuple[Tensor | None, ...]:
    x, y, distances = context.saved_tensors
    needs_x, needs_y, *others = needs
    return (
        _by_first(context, incoming, x, y, distances).to(x.dtype) if needs_x else None,
        _by_first(context, incoming.T, y, x, distances.T).to(y.dtype) if needs_y else None,
        *[None] * len(others),
    )


def _save_knn(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    queries, data, _, _, metric, p, *_ = inputs
    _note_metric(ctx, "knn", metric, p)
    ctx.save_for_backward(queries, data, *output)


def _knn_backward(
    context: Any, needs: list[bool], incoming: Tensor, _: Tensor | None
) -> tuple[Tensor | None, ...]:
    queries, data, distances, indices = context.saved_tensors
    nothing = [None] * (len(needs) - 2)
    if indices.numel() == 0 or data.numel() == 0:
        return torch.zeros_like(queries), torch.zeros_like(data), *nothing
    rows = indices.clamp(min=0)
    # Each query is a batch of its own. A neighbour's gradient is the opposite of its share in the query's.
    shares = _by_first(context, incoming[..., None], data[rows], queries[:, None], distances[..., None])
    shares = shares.masked_fill(indices[..., None] < 0, 0)
    by_data = None
    if needs[1]:
        by_data = (
            shares.new_zeros(data.shape).index_add(0, rows.flatten(), shares.flatten(0, 1)).to(data.dtype)
        )
    return -shares.sum(1).to(queries.dtype), by_data, *nothing


_library.impl("pairwise_distance", _pairwise, "CompositeExplicitAutograd")
_library.impl("pairwise_distance_into", _pairwise_into, "CompositeExplicitAutograd")
_library.impl("knn", _knn, "CompositeExplicitAutograd")
torch.library.register_fake(
    "tilework::pairwise_distance", lambda x, y, *_: _empty_distances(x, y, None), lib=_library
)
torch.library.register_fake("tilework::pairwise_distance_into", lambda *_: None, lib=_library)
torch.library.register_fake("tilework::knn", _fake_knn, lib=_library)
register_gradient(_library, "pairwise_distance", _save_pairwise, _pairwise_backward)
register_gradient(_library, "knn", _save_knn, _knn_backward)
