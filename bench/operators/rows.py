"""Softmax and the norms, against a copy of the same bytes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.nn import functional

import tilework as tw
from bench.cases import Contender, Tensors
from bench.checks import Check, EveryElement, Result
from bench.operators.base import DTYPE_NAMES, OperatorCase, activations

_EPS = 1e-5


@dataclass(frozen=True)
class Rows(OperatorCase):
    function: str
    rows: int
    columns: int
    dtype: torch.dtype = torch.bfloat16

    @property
    def name(self) -> str:
        return f"{self.rows}×{self.columns} {DTYPE_NAMES[self.dtype]} {self.function}"

    @property
    def arithmetic(self) -> str:
        return "f32"

    @property
    def flops(self) -> int:
        """A multiplication and an addition for each element, which no contender does without."""
        return 2 * self.rows * self.columns

    @property
    def operator(self) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(tw, self.function)
        return function

    @property
    def accumulation_error(self) -> float:
        """Softmax has relative errors only. Where a norm's bias cancels, those of its terms are left."""
        return 0 if self.function == "softmax" else 64 * torch.finfo(torch.float32).eps

    def moved(self, by: int) -> "Rows":
        return replace(self, rows=self.rows + by, columns=self.columns + by)

    def tensors(self, device: torch.device) -> Tensors:
        vectors = {"softmax": [], "rms_norm": ["weight"], "layer_norm": ["weight", "bias"]}[self.function]
        shapes = dict.fromkeys(["x", "out"], (self.rows, self.columns)) | dict.fromkeys(
            vectors, (self.columns,)
        )
        return {name: activations(*shape, device=device, dtype=self.dtype) for name, shape in shapes.items()}

    def reference(self, x: Tensors) -> torch.Tensor:
        wide = {name: tensor.double() for name, tensor in x.items() if name != "out"}
        if self.function == "softmax":
            return wide["x"].softmax(-1)
        norm = functional.rms_norm if self.function == "rms_norm" else functional.layer_norm
        return norm(wide.pop("x"), [self.columns], **wide, eps=_EPS)

    def check(self, x: Tensors) -> Check:
        ours, copy = super().check(x), EveryElement(x["x"].double(), 0)

        def either(result: Result, *, of_peer: bool) -> None:
            (copy if of_peer else ours)(result, of_peer=False)

        return either

    def peers(self, device: torch.device) -> list[Contender]:
        return [Contender("copy", lambda x: x["out"].copy_(x["x"]))]
