"""A product in the terms of `torch.ops.tilework`: tensors, numbers and text, which a graph can hold."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilework._packed import Packed

#: The types that factors, results and gradients can all have.
REAL_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
#: The fields of `Product`. DTensor's cache of shardings ignores all but tensors before the first integer,
#: which a type counts as. Were `out_dtype` later, it would take a call with a bias for one with a scale.
SCHEMA = (
    "Tensor a, Tensor b, ScalarType? out_dtype, Tensor? offsets, Tensor? c, Tensor? bias, Tensor? scale_a, "
    "Tensor? scale_b, Tensor? scale_d, Tensor[] operands, float[] numbers, str? activation, "
    "str? epilogue, str names, bool gated, str? packing_a, str? packing_b, str? precision, "
    "bool fast_accumulation, str? device, str? kernel"
)
#: The tensors that come before `operands`.
TENSOR_FIELDS = ("a", "b", "offsets", "c", "bias", "scale_a", "scale_b", "scale_d")
#: alpha, beta and the three scales, where they leave a product as it is.
NEUTRAL_NUMBERS = (1.0, 0.0, 1.0, 1.0, 1.0)


class Product(NamedTuple):
    a: Tensor
    b: Tensor
    out_dtype: torch.dtype | None = None
    offsets: Tensor | None = None
    c: Tensor | None = None
    bias: Tensor | None = None
    scale_a: Tensor | None = None
    scale_b: Tensor | None = None
    scale_d: Tensor | None = None
    operands: Sequence[Tensor] = ()
    #: alpha, beta, the three scales where they are no tensors, and then the epilogue's numbers.
    numbers: Sequence[float] = NEUTRAL_NUMBERS
    activation: str | None = None
    epilogue: str | None = None
    #: Those of `operands` and then of the epilogue's numbers, with spaces between.
    names: str = ""
    gated: bool = False
    #: For 4-bit elements in bytes: their type, their axis and the count of unused ones at its end: "i4 1 0".
    packing_a: str | None = None
    packing_b: str | None = None
    precision: str | None = None
    fast_accumulation: bool = False
    device: str | None = None
    kernel: str | None = None

    def tensors(self) -> list[Tensor | None]:
        return [
            self.a, self.b, self.offsets, self.c, self.bias, self.scale_a, self.scale_b, self.scale_d,
            *self.operands,
        ]  # fmt: skip

    def with_tensors(self, tensors: Sequence[Any]) -> "Product":
        fields = dict(zip(TENSOR_FIELDS, tensors, strict=False))
        return self._replace(**fields, operands=list(tensors[len(fields) :]))

    def named_operands(self) -> dict[str, Tensor | float]:
        values: list[Tensor | float] = [*self.operands, *self.numbers[len(NEUTRAL_NUMBERS) :]]
        return dict(zip(self.names.split(), values, strict=True))

    def shape(self) -> list[int]:
        """The product's, which has twice the result's columns if it is gated. Nothing is checked."""
        a, b = factor_shape(self.a, self.packing_a), factor_shape(self.b, self.packing_b)
        if self.offsets is not None:
            batch = list(self.offsets.shape[:1]) if len(a) == len(b) else []
        else:
            shorter, batch = (a[:-2], b[:-2]) if len(a) < len(b) else (b[:-2], a[:-2])
            for axis in range(-len(shorter), 0):
                batch[axis] = shorter[axis] if batch[axis] == 1 else batch[axis]
        return batch + a[-2:-1] + (b[-1:] if len(b) > 1 else [])

    def check_shapes(self) -> None:
        """For tensors without memory. The library checks the rest when the product runs."""
        a, b = factor_shape(self.a, self.packing_a), factor_shape(self.b, self.packing_b)
        if len(a) == 0 or len(b) == 0:
            raise ValueError("gemm: a and b each need at least one axis")
        torch._check_value(
            a[-1] == b[-2 if len(b) > 1 else 0],
            lambda: f"gemm: a is {a} and b is {b}; a's columns must equal b's rows",
        )
        torch.broadcast_shapes(a[:-2], b[:-2])

    def result_dtype(self) -> torch.dtype:
        if self.out_dtype is not None:
            return self.out_dtype
        for factor in (self.a, self.b):
            if factor.dtype in REAL_TYPES:
                return factor.dtype
        if self.a.dtype.is_floating_point or (self.packing_a or "").startswith("e2m1"):
            return torch.bfloat16
        has_tensor = self.scale_a is not None or self.scale_b is not None
        return torch.float32 if has_tensor or self.numbers[2] != 1 or self.numbers[3] != 1 else torch.int32

    def epilogue_dtype(self) -> torch.dtype:
        return torch.float64 if torch.float64 in (self.a.dtype, self.out_dtype) else torch.float32

    def preactivation_dtype(self) -> torch.dtype:
        result = self.result_dtype()
        return result if result in (torch.float16, torch.bfloat16) else self.epilogue_dtype()


def factor_shape(factor: Tensor, packing: str | None) -> list[int]:
    """In elements."""
    shape = list(factor.shape)
    if packing is not None:
        _, axis, unused = packing.split()
        shape[int(axis)] = 2 * shape[int(axis)] - int(unused)
    return shape


def as_factor(factor: Tensor, packing: str | None) -> Tensor | Packed[Tensor]:
    if packing is None:
        return factor
    dtype, axis, _ = packing.split()
    return Packed(factor, dtype, int(axis), factor_shape(factor, packing)[int(axis)])
