"""What the cases of all operators share: plans, and the way from tensors to a workload."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import torch

import tilework as tw
from bench.cases import Contender, Tensors, Workload
from bench.checks import Check, EveryElement

ProductT = TypeVar("ProductT", bound="Product")

DTYPE_NAMES = {
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.uint8: "u8",
}


@dataclass(frozen=True)
class OperatorCase(ABC):
    #: Part of the name of the kernel to run in place of the default plan.
    kernel: str | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def operator(self) -> Callable[..., Any]: ...

    @property
    @abstractmethod
    def accumulation_error(self) -> float:
        """What rounding in the accumulator may add to the error of an element of the result."""

    @abstractmethod
    def tensors(self, device: torch.device) -> Tensors:
        """Those that tilework takes, random and scaled so that the product has about unit variance."""

    def peer_tensors(self, x: Tensors) -> Tensors:
        """Those that only the peers take."""
        return {}

    def arguments(self, x: Tensors) -> dict[str, Any]:
        """The operator's keywords."""
        return dict(x)

    @abstractmethod
    def reference(self, x: Tensors) -> torch.Tensor:
        """The right result, in f64."""

    def check(self, x: Tensors) -> Check:
        return EveryElement(self.reference(x), self.accumulation_error)

    @abstractmethod
    def peers(self, device: torch.device) -> list[Contender]: ...

    def plans(self, device: torch.device, count: int = 1) -> list[tw.Plan]:
        explain = partial(tw.explain, self.operator, **self.arguments(self.tensors(device)))
        default = explain(kernel=self.kernel)
        rivals = [other.kernel for other in default.rejected if other.applicable] if count > 1 else []
        return [default, *(explain(kernel=name) for name in rivals[: count - 1])]

    def workload(self, device: torch.device) -> Workload:
        tensors = self.tensors(device)

        def ours(name: str, kernel: str | None) -> Contender:
            def call(x: Tensors) -> Any:
                return self.operator(**self.arguments({key: x[key] for key in tensors}), kernel=kernel)

            return Contender(name, call)

        return Workload(
            tensors | self.peer_tensors(tensors),
            sum(tensor.nbytes for tensor in tensors.values()),
            self.check(tensors),
            ours("tilework", self.kernel),
            self.peers(device),
            with_kernel=lambda kernel: ours(kernel, kernel),
        )


@dataclass(frozen=True)
class Product(OperatorCase):
    m: int
    n: int
    k: int

    @property
    def sizes(self) -> str:
        return f"{self.m}×{self.n}×{self.k}"

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k

    @property
    def operator(self) -> Callable[..., Any]:
        return tw.gemm

    @property
    def accumulation_error(self) -> float:
        """One rounding to f32 for each term of the sum, and a few for the epilogue."""
        return (self.k + 32) * torch.finfo(torch.float32).eps

    def moved(self: ProductT, by: int) -> ProductT:
        return replace(self, m=self.m + by, n=self.n + by, k=self.k + by)


def activations(*shape: int, device: torch.device, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device=device)


def weights(*shape: int, device: torch.device, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    """Stored in `shape`, which ends in N×K, and viewed as K×N. They keep the activations' variance."""
    return activations(*shape, device=device, dtype=dtype).mul_(shape[-1] ** -0.5).mT
