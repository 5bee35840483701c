"""Searches for the nearest rows by Euclidean distance: cases, references and peers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch

import tilework as tw
from bench.cases import Contender, Tensors, Workload
from bench.checks import Check, Result, SampledNeighbours, sample_rows
from bench.operators import fashion_mnist
from bench.operators.base import DTYPE_NAMES, Product
from bench.operators.distance import Spread, norms, random_rows, wide_product

#: How many queries and rows a peer scores at a time. The first keeps a million rows' scores within 32-bit
#: indices, and the last suits a CPU's cache.
_ALL_ROWS = (1024, 2**40)
_GPU_CHUNK = (4096, 2**16)
_CPU_CHUNK = (1024, 2**12)
#: A search of so many pairs takes a GPU's peers tens of milliseconds, and a CPU's seconds.
_MANY_PAIRS = {"cuda": 10**9, "cpu": 5 * 10**8}


def _scores(queries: torch.Tensor, data: torch.Tensor, halves: torch.Tensor) -> torch.Tensor:
    """q·y − ‖y‖²/2, which is largest for the nearest row, in the type of `halves`."""
    if queries.dtype == halves.dtype:
        return torch.addmm(halves, queries, data.T)
    return wide_product(queries, data).add_(halves)


def _top_k(x: Tensors, count: int, chunk: tuple[int, int], scores: torch.dtype) -> Result:
    queries, data = (
        x[name] if x[name].is_floating_point() else x[name].half() for name in ("queries", "data")
    )
    halves = norms(data).square_().mul_(-0.5).to(scores)
    best, indices = [], []
    for some in queries.split(chunk[0]):
        parts = [
            _scores(some, rows, of_rows).topk(min(count, len(rows)))
            for rows, of_rows in zip(data.split(chunk[1]), halves.split(chunk[1]), strict=True)
        ]
        values, places = parts[0]
        if len(parts) > 1:
            values, picks = torch.cat([part.values for part in parts], dim=1).topk(count)
            every = [part.indices + number * chunk[1] for number, part in enumerate(parts)]
            places = torch.cat(every, dim=1).gather(1, picks)
        best.append(values)
        indices.append(places)
    squares = torch.add(norms(queries).square()[:, None], torch.cat(best), alpha=-2)
    return squares.clamp_min_(0).sqrt_(), torch.cat(indices)


def _centred(search: Callable[[Tensors], Result], x: Tensors) -> Result:
    mean = x["data"].mean(dim=0)
    return search({name: rows - mean for name, rows in x.items()})


def _faiss(count: int) -> Contender:
    indexes: dict[int, Any] = {}

    def search(x: Tensors) -> Result:
        import faiss

        # Filling the index is not timed, as a user does it once.
        if (key := x["data"].data_ptr()) not in indexes:
            faiss.omp_set_num_threads(torch.get_num_threads())
            indexes[key] = faiss.IndexFlatL2(x["data"].shape[1])
            indexes[key].add(x["data"].float().numpy())
        squares, indices = indexes[key].search(x["queries"].float().numpy(), count)
        return torch.from_numpy(squares).sqrt_(), torch.from_numpy(indices)

    return Contender("faiss", search, installed=find_spec("faiss") is not None)


@dataclass(frozen=True)
class Search(Product):
    """`m` queries among `n` rows of `k` elements."""

    neighbours: int = 10
    dtype: torch.dtype = torch.float16
    spread: Spread = "normal"

    @property
    def name(self) -> str:
        spread = "" if self.spread == "normal" else f", {self.spread}"
        return f"{self.sizes} {DTYPE_NAMES[self.dtype]} {self.neighbours} nearest{spread}"

    @property
    def arithmetic(self) -> str:
        return {torch.float32: "tf32", torch.uint8: "i8"}.get(self.dtype, DTYPE_NAMES[self.dtype])

    @property
    def operator(self) -> Callable[..., Any]:
        return tw.knn

    def tensors(self, device: torch.device) -> Tensors:
        queries, data = random_rows((self.m, self.n), self.k, self.spread, self.dtype, device)
        return {"queries": queries, "data": data}

    def arguments(self, x: Tensors) -> dict[str, Any]:
        return x | {"k": self.neighbours}

    def reference(self, x: Tensors) -> torch.Tensor:
        """The sampled queries' least distances. In f64 the product form loses nothing that matters here."""
        queries = x["queries"][sample_rows(self.m, x["queries"].device)].double()
        least = queries.new_empty(len(queries), 0)
        for rows in x["data"].split(_GPU_CHUNK[1]):
            distances = torch.cdist(queries, rows.double(), compute_mode="use_mm_for_euclid_dist")
            least = torch.cat([least, distances], dim=1).topk(self.neighbours, largest=False).values
        return least

    def check(self, x: Tensors) -> Check:
        rows = sample_rows(self.m, x["queries"].device)
        return SampledNeighbours(x["queries"], x["data"], rows, self.reference(x))

    def peers(self, device: torch.device) -> list[Contender]:
        def top_k(chunk: tuple[int, int], scores: torch.dtype = torch.float32) -> Callable[[Tensors], Result]:
            return partial(_top_k, count=self.neighbours, chunk=chunk, scores=scores)

        if self.spread != "normal":
            return [
                Contender("topk", top_k(_ALL_ROWS), may_err=True),
                Contender("centred topk", partial(_centred, top_k(_ALL_ROWS))),
            ]
        # Scores in f16 halve the traffic, but they may be too coarse.
        narrow = self.dtype == torch.float16
        chunked = top_k(
            _GPU_CHUNK if device.type == "cuda" else _CPU_CHUNK, self.dtype if narrow else torch.float32
        )
        peers = [
            Contender("topk", top_k(_ALL_ROWS)),
            Contender(f"{'f16 ' * narrow}topk in chunks", chunked, may_err=narrow),
        ]
        if narrow:
            peers.append(Contender("f16 topk", top_k(_ALL_ROWS, self.dtype), may_err=True))
        return peers if device.type == "cuda" else [*peers, _faiss(self.neighbours)]

    def workload(self, device: torch.device) -> Workload:
        workload = super().workload(device)
        if self.m * self.n >= _MANY_PAIRS[device.type]:
            workload = replace(workload, least_rounds=5 if device.type == "cuda" else 3)
        return workload if self.spread == "normal" else workload.showing_kernel("direct")


@dataclass(frozen=True)
class FashionSearch(Search):
    """The first `m` test images of Fashion-MNIST among its first `n` training images."""

    @property
    def name(self) -> str:
        return f"Fashion-MNIST {super().name}"

    def tensors(self, device: torch.device) -> Tensors:
        data, queries = fashion_mnist.load()
        images = {"queries": queries[: self.m], "data": data[: self.n]}
        return {name: torch.tensor(rows, device=device).to(self.dtype) for name, rows in images.items()}

    def peers(self, device: torch.device) -> list[Contender]:
        peers = super().peers(device)
        # A call takes a CPU seconds, so PyTorch runs there only if faiss cannot.
        return peers[-1:] if device.type == "cpu" and peers[-1].installed else peers
