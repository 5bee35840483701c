"""Ways to hold a contender's result against a reference in f64."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

#: One tensor, a search's distances and indices, or attention's gradients.
Result = torch.Tensor | tuple[torch.Tensor, ...]

#: Peers round intermediate results to the output's type; tilework may not.
PEER_ROUNDINGS = 16
#: The relative error that tilework allows itself in a distance. Peers are held to it too.
DISTANCE_TOLERANCE = 1e-3
#: tilework ranks neighbours in f64, so only the rounding of their distances to f32 is left.
NEIGHBOUR_TOLERANCE = 1e-6


class MeasurementError(Exception):
    """A contender's result or time cannot be right."""


class Check(Protocol):
    def __call__(self, result: Result, *, of_peer: bool) -> None:
        """Raises MeasurementError if the result is wrong."""


def _shaped(result: Result, shape: tuple[int, ...]) -> torch.Tensor:
    if not isinstance(result, torch.Tensor):
        raise MeasurementError("the result is not one tensor")
    if result.shape != shape:
        raise MeasurementError(f"the result's shape is {tuple(result.shape)}, not {tuple(shape)}")
    return result


def _require_close(
    result: torch.Tensor, reference: torch.Tensor, bound: torch.Tensor, what: str = "elements"
) -> None:
    wrong = ~((result.double() - reference).abs() <= bound)
    if count := int(wrong.sum()):
        first = tuple(wrong.nonzero()[0].tolist())
        raise MeasurementError(
            f"{count} of {wrong.numel()} {what} are wrong; "
            f"at {first} is {result[first].item():.6g} for {reference[first].item():.6g}"
        )


@dataclass(frozen=True)
class EveryElement:
    reference: torch.Tensor
    #: What rounding in the accumulator may add to an element's error, for results of about unit size.
    accumulation_error: float

    def __call__(self, result: Result, *, of_peer: bool) -> None:
        result = _shaped(result, self.reference.shape)
        rounding = torch.finfo(result.dtype).eps if result.is_floating_point() else 0
        bound = rounding * (self.reference.abs() + PEER_ROUNDINGS * of_peer) + self.accumulation_error
        _require_close(result, self.reference, bound)


@dataclass(frozen=True)
class EveryHead:
    """For attention, whose weights are rounded too. Errors count against the size of a whole head."""

    references: Sequence[torch.Tensor]
    accumulation_error: float

    def __call__(self, result: Result, *, of_peer: bool) -> None:
        parts = (result,) if isinstance(result, torch.Tensor) else result
        for given, reference in zip(parts, self.references, strict=True):
            part = _shaped(given, reference.shape)
            error = (4 if of_peer else 1) * (2 * torch.finfo(part.dtype).eps + self.accumulation_error)
            _require_close(part, reference, error * reference.abs().amax((-2, -1), keepdim=True))
            # Most elements are far smaller than the largest.
            gaps, sizes = (torch.linalg.matrix_norm(x) for x in (part - reference, reference))
            _require_close(gaps, torch.zeros_like(gaps), error * sizes, "heads")


def sample_rows(rows: int, device: torch.device) -> torch.Tensor:
    """Some at each end, where tiles are partial, and others at random, the same in every run."""
    edge, between = 16, 96
    every = torch.arange(rows)
    drawn = torch.randperm(rows, generator=torch.Generator().manual_seed(0))[:between]
    sample: torch.Tensor = torch.cat([every[:edge], drawn, every[-edge:]]).unique()
    return sample.to(device)


@dataclass(frozen=True)
class SampledDistances:
    """Every distance must have been written, and those of the sampled rows must be right."""

    shape: tuple[int, int]
    rows: torch.Tensor
    reference: torch.Tensor

    def __call__(self, result: Result, *, of_peer: bool) -> None:
        result = _shaped(result, self.shape)
        if count := int(result.isnan().sum()):
            raise MeasurementError(f"{count} of {result.numel()} distances are NaN")
        bound = DISTANCE_TOLERANCE * self.reference
        _require_close(result[self.rows], self.reference, bound, "sampled distances")


@dataclass(frozen=True)
class SampledNeighbours:
    """Every query must have its neighbours, and those of the sampled ones must be the nearest."""

    queries: torch.Tensor
    data: torch.Tensor
    rows: torch.Tensor
    #: The sampled queries' least Euclidean distances, ascending.
    reference: torch.Tensor

    def __call__(self, result: Result, *, of_peer: bool) -> None:
        distances, indices = (_shaped(part, (len(self.queries), self.reference.shape[1])) for part in result)
        ordered = indices.sort().values
        if not ((ordered >= 0).all() and (ordered < len(self.data)).all() and (ordered.diff() > 0).all()):
            raise MeasurementError("some indices are outside the data, or repeated")
        if not (distances.isfinite().all() and (distances.diff() >= 0).all()):
            raise MeasurementError("some distances are not finite, or out of order")
        bound = (DISTANCE_TOLERANCE if of_peer else NEIGHBOUR_TOLERANCE) * self.reference[:, -1:]
        gaps = self.data[indices[self.rows]].double() - self.queries[self.rows, None].double()
        _require_close(gaps.norm(dim=2), self.reference, bound, "sampled neighbours")
        # A peer reports the product form's distance, which cancels for a neighbour that is very near.
        reported_bound = 10 * bound if of_peer else bound
        _require_close(distances[self.rows], self.reference, reported_bound, "sampled distances")
