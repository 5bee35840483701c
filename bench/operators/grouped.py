"""Groups and batches of bf16 products: cases, references and peers."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch

import tilework as tw
from bench.cases import Contender, Tensors
from bench.operators.base import Product, activations, weights
from bench.operators.peers import on_cublas


def _grouped_mm(x: Tensors) -> torch.Tensor:
    return torch._grouped_mm(x["a"], x["b"], offs=x["offsets"])


@dataclass(frozen=True)
class Grouped(Product):
    """Groups of rows, `m` on average, each with its own weights."""

    groups: int
    uneven: bool = False
    arithmetic = "bf16"

    @property
    def name(self) -> str:
        return f"{self.groups} groups of {self.sizes} bf16{' uneven' * self.uneven}"

    @property
    def flops(self) -> int:
        return self.groups * super().flops

    @property
    def operator(self) -> Callable[..., Any]:
        return tw.grouped_gemm

    def ends(self) -> list[int]:
        """Uneven groups are cut at random rows, the same in every run."""
        rows = self.groups * self.m
        if self.uneven:
            return [*sorted(random.Random(0).sample(range(1, rows), self.groups - 1)), rows]
        return list(range(self.m, rows + 1, self.m))

    def tensors(self, device: torch.device) -> Tensors:
        a = activations(self.groups * self.m, self.k, device=device)
        return {
            "a": a,
            "b": weights(self.groups, self.n, self.k, device=device),
            "offsets": torch.tensor(self.ends(), dtype=torch.int32, device=device),
            "out": a.new_empty(len(a), self.n),
        }

    def reference(self, x: Tensors) -> torch.Tensor:
        ranges = zip(pairwise([0, *self.ends()]), x["b"], strict=True)
        return torch.cat([x["a"][start:end].double() @ b.double() for (start, end), b in ranges])

    def peers(self, device: torch.device) -> list[Contender]:
        return [Contender("_grouped_mm", _grouped_mm)]


def _bmm(x: Tensors) -> torch.Tensor:
    return torch.bmm(x["a"], x["b"], out=x["out"])


@dataclass(frozen=True)
class Batch(Product):
    batches: int
    arithmetic = "bf16"

    @property
    def name(self) -> str:
        return f"{self.batches} of {self.sizes} bf16"

    @property
    def flops(self) -> int:
        return self.batches * super().flops

    def tensors(self, device: torch.device) -> Tensors:
        a = activations(self.batches, self.m, self.k, device=device)
        b = weights(self.batches, self.n, self.k, device=device)
        return {"a": a, "b": b, "out": a.new_empty(self.batches, self.m, self.n)}

    def reference(self, x: Tensors) -> torch.Tensor:
        return x["a"].double() @ x["b"].double()

    def peers(self, device: torch.device) -> list[Contender]:
        return on_cublas(_bmm)
