"""Pairwise distances: cases, references and peers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch.nn.functional import normalize

import tilework as tw
from bench.cases import Contender, Tensors, Workload
from bench.checks import Check, SampledDistances, sample_rows
from bench.operators.base import DTYPE_NAMES, Product
from bench.operators.peers import compiled, on_cublas

#: How rows lie. In all but the first, the product form cancels for some pairs or for all.
Spread = Literal["normal", "x = y", "tight clusters", "far from the origin"]

_CLUSTERS = 64
_CLUSTER_DEVIATION = 0.01
_FAR_OFFSET = 100


def random_rows(
    counts: tuple[int, int], k: int, spread: Spread, dtype: torch.dtype, device: torch.device
) -> list[torch.Tensor]:
    """Two matrices whose rows come from one distribution."""
    matrices = [torch.randn(count, k, dtype=dtype, device=device) for count in counts]
    centres = torch.randn(_CLUSTERS, k, dtype=dtype, device=device)
    for rows in matrices:
        if spread == "tight clusters":
            rows.mul_(_CLUSTER_DEVIATION).add_(centres[torch.randint(_CLUSTERS, (len(rows),), device=device)])
        elif spread == "far from the origin":
            rows.add_(_FAR_OFFSET)
    return [matrices[0], matrices[0].clone()] if spread == "x = y" else matrices


def norms(rows: torch.Tensor) -> torch.Tensor:
    result: torch.Tensor = torch.linalg.vector_norm(rows, dim=1, dtype=torch.float32)
    return result


def wide_product(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The rows' products in f32. PyTorch can widen an f16 product only on a GPU."""
    if x.is_cuda and x.dtype == torch.float16:
        return torch.mm(x, y.T, out_dtype=torch.float32)
    return torch.mm(x.float(), y.float().T)


def _squares(product: torch.Tensor, x: Tensors) -> torch.Tensor:
    squares = torch.add(norms(x["y"]).square(), product, alpha=-2)
    return squares.add_(norms(x["x"]).square()[:, None]).clamp_min_(0)


def _sqeuclidean(x: Tensors) -> torch.Tensor:
    return _squares(wide_product(x["x"], x["y"]), x)


def _sqeuclidean_in_f16(x: Tensors) -> torch.Tensor:
    return _squares((x["x"] @ x["y"].T).float(), x)


def _euclidean(x: Tensors) -> torch.Tensor:
    return _sqeuclidean(x).sqrt_()


def _centred_euclidean(x: Tensors) -> torch.Tensor:
    mean = x["y"].mean(dim=0)
    return _euclidean({name: x[name] - mean for name in "xy"})


def _cosine(x: Tensors) -> torch.Tensor:
    scaled = wide_product(x["x"], x["y"]).mul_(-1 / norms(x["x"])[:, None])
    return torch.addcmul(scaled.new_ones(()), scaled, 1 / norms(x["y"]))


def _cityblock(x: Tensors) -> torch.Tensor:
    return (x["x"][:, None] - x["y"]).abs().sum(dim=2)


def _direct(x: torch.Tensor, y: torch.Tensor, p: float = 2) -> torch.Tensor:
    return torch.cdist(x, y, p, compute_mode="donot_use_mm_for_euclid_dist")


def _numpy_euclidean(tensors: Tensors) -> torch.Tensor:
    x, y, out = (tensors[name].numpy() for name in ("x", "y", "out"))
    np.matmul(-2 * x, y.T, out=out)
    out += np.einsum("ik,ik->i", x, x)[:, None]
    out += np.einsum("jk,jk->j", y, y)
    np.sqrt(np.maximum(out, 0, out=out), out=out)
    return tensors["out"]


def _cdist(x: Tensors, p: float = 2) -> torch.Tensor:
    return torch.cdist(x["x"], x["y"], p)


@dataclass(frozen=True)
class Distance(Product):
    """From `m` rows to `n` rows of `k` elements, in f32."""

    metric: Literal["euclidean", "sqeuclidean", "cosine", "cityblock"] = "euclidean"
    dtype: torch.dtype = torch.float32
    spread: Spread = "normal"
    #: Shows a compiled peer that the bars do not refer to: cityblock as a broadcast, or a product that is
    #: rounded to f16, which Inductor may fuse with the rest.
    show_compiled: bool = False

    @property
    def name(self) -> str:
        spread = "" if self.spread == "normal" else f", {self.spread}"
        return f"{self.sizes} {DTYPE_NAMES[self.dtype]} {self.metric}{spread}"

    @property
    def arithmetic(self) -> str:
        return (
            "tf32" if self.dtype == torch.float32 and self.metric != "cityblock" else DTYPE_NAMES[self.dtype]
        )

    @property
    def operator(self) -> Callable[..., Any]:
        return tw.pairwise_distance

    def moved(self, by: int) -> "Distance":
        return replace(super().moved(by), show_compiled=False)

    def tensors(self, device: torch.device) -> Tensors:
        x, y = random_rows((self.m, self.n), self.k, self.spread, self.dtype, device)
        return {"x": x, "y": y, "out": torch.empty(self.m, self.n, device=device)}

    def arguments(self, x: Tensors) -> dict[str, Any]:
        return x | {"metric": self.metric}

    def reference(self, x: Tensors) -> torch.Tensor:
        """Of the sampled rows."""
        rows, columns = x["x"][sample_rows(self.m, x["x"].device)].double(), x["y"].double()
        if self.metric == "cosine":
            return 1 - normalize(rows) @ normalize(columns).T
        distances = _direct(rows, columns, 1 if self.metric == "cityblock" else 2)
        return distances.square() if self.metric == "sqeuclidean" else distances

    def check(self, x: Tensors) -> Check:
        return SampledDistances((self.m, self.n), sample_rows(self.m, x["x"].device), self.reference(x))

    def peers(self, device: torch.device) -> list[Contender]:
        if self.spread != "normal":
            return self._careful_peers()
        if self.metric == "cityblock":
            shown = [compiled(_cityblock, counts=False)] if self.show_compiled else []
            return [Contender("cdist", partial(_cdist, p=1)), *shown]
        if self.metric == "euclidean" and device.type == "cpu":
            return [Contender("cdist", _cdist), Contender("NumPy", _numpy_euclidean)]
        if self.metric == "euclidean":
            return [*on_cublas(_cdist, prefix="cdist, "), *on_cublas(_euclidean)]
        formula = _cosine if self.metric == "cosine" else _sqeuclidean
        narrow = replace(compiled(_sqeuclidean_in_f16, counts=False), name="torch.compile of an f16 product")
        return [*on_cublas(formula), compiled(formula), *([narrow] if self.show_compiled else [])]

    def _careful_peers(self) -> list[Contender]:
        peers = [
            Contender("direct cdist", lambda x: _direct(x["x"].float(), x["y"].float())),
            Contender("product form", _euclidean, may_err=True),
        ]
        if self.spread == "far from the origin":
            peers.append(Contender("centred product form", _centred_euclidean, may_err=True))
        return peers

    def workload(self, device: torch.device) -> Workload:
        workload = super().workload(device)
        return workload if self.spread == "normal" else workload.showing_kernel("direct")
