"""Products in FP8 and int8, and with 4-bit weights: cases, references and peers."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch

import tilework as tw
from bench.cases import Contender, Tensors
from bench.operators.base import Product, activations
from bench.operators.peers import on_cublas, widened

#: The extent of a block of scales, and of a group of weights that share one.
BLOCK = 128


def _scaled(values: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """In f64. Along each axis `scales` has one value, one for each element or one for each block."""
    for axis, extent in enumerate(values.shape):
        if scales.shape[axis] not in (1, extent):
            scales = scales.repeat_interleave(BLOCK, axis).narrow(axis, 0, extent)
    return values.double() * scales.double()


def _blocks(extent: int) -> int:
    return -(-extent // BLOCK)


@dataclass(frozen=True)
class Fp8(Product):
    """e4m3 with f32 scales and a bf16 result."""

    scales: Literal["tensor", "row", "block"] = "tensor"
    fast_accumulation: bool = False
    arithmetic = "e4m3"

    @property
    def name(self) -> str:
        return f"{self.sizes} e4m3 {self.scales} scales{' fast' * self.fast_accumulation}"

    @property
    def accumulation_error(self) -> float:
        # Hopper truncates sums to about 14 bits at each of K/32 steps, unless they are promoted in between.
        return 2**-2 if self.fast_accumulation else 2**-5

    def moved(self, by: int) -> "Fp8":
        if self.scales != "block":
            return super().moved(by)
        # cuBLASLt wants each row of B's f32 scales to fill a multiple of 16 bytes.
        return replace(self, m=self.m + by, n=self.n + 4 * BLOCK, k=self.k + 4 * BLOCK)

    def tensors(self, device: torch.device) -> Tensors:
        def scales(rows: int, columns: int) -> torch.Tensor:
            return torch.rand(rows, columns, device=device) / 2 + 0.75

        if self.scales == "block":
            # PyTorch wants A's contiguous along M, and B's along K.
            scale_a, scale_b = scales(_blocks(self.k), self.m).T, scales(_blocks(self.n), _blocks(self.k)).T
        else:
            rows, columns = (self.m, self.n) if self.scales == "row" else (1, 1)
            scale_a, scale_b = scales(rows, 1), scales(1, columns)
        return {
            "a": activations(self.m, self.k, device=device).to(torch.float8_e4m3fn),
            "b": activations(self.n, self.k, device=device).to(torch.float8_e4m3fn).T,
            "scale_a": scale_a,
            "scale_b": scale_b.mul_(self.k**-0.5),
            "out": torch.empty(self.m, self.n, dtype=torch.bfloat16, device=device),
        }

    def arguments(self, x: Tensors) -> dict[str, Any]:
        return x | {"fast_accumulation": self.fast_accumulation}

    def reference(self, x: Tensors) -> torch.Tensor:
        return _scaled(x["a"], x["scale_a"]) @ _scaled(x["b"], x["scale_b"])

    def peers(self, device: torch.device) -> list[Contender]:
        def scaled_mm(x: Tensors) -> torch.Tensor:
            factors = x["a"], x["b"], x["scale_a"], x["scale_b"]
            return torch._scaled_mm(*factors, out_dtype=torch.bfloat16, use_fast_accum=self.fast_accumulation)

        return [Contender("_scaled_mm", scaled_mm)]


def _normal_integers(rows: int, columns: int, limit: int, device: torch.device) -> torch.Tensor:
    """From −limit to limit − 1, which is three standard deviations."""
    values = activations(rows, columns, device=device, dtype=torch.float32).mul_(limit / 3)
    return values.round_().clamp_(-limit, limit - 1).to(torch.int8)


def _int_mm(x: Tensors) -> torch.Tensor:
    return torch._int_mm(x["a"], x["b"], out=x["out"])


@dataclass(frozen=True)
class Int8(Product):
    """With an exact i32 result."""

    arithmetic = "i8"

    @property
    def name(self) -> str:
        return f"{self.sizes} i8"

    @property
    def accumulation_error(self) -> float:
        return 0

    def tensors(self, device: torch.device) -> Tensors:
        return {
            "a": _normal_integers(self.m, self.k, 128, device),
            "b": _normal_integers(self.n, self.k, 128, device).T,
            "out": torch.empty(self.m, self.n, dtype=torch.int32, device=device),
        }

    def reference(self, x: Tensors) -> torch.Tensor:
        return x["a"].double() @ x["b"].double()

    def peers(self, device: torch.device) -> list[Contender]:
        if device.type == "cuda":
            return [Contender("_int_mm", _int_mm)]
        # f32 would not hold every sum.
        return [Contender("_int_mm", _int_mm, may_crawl=True), widened(torch.float64, "f64")]


def _dequantised_product(x: Tensors) -> torch.Tensor:
    return torch.mm(x["a"], x["dequantised"], out=x["out"])


@dataclass(frozen=True)
class Int4(Product):
    """bf16 activations and packed int4 weights with a bf16 scale for each 128, against bf16 weights."""

    arithmetic = "bf16"

    @property
    def name(self) -> str:
        return f"{self.sizes} bf16 × i4"

    def tensors(self, device: torch.device) -> Tensors:
        # A scale of five bits times a weight of three is exact in bf16, so all contenders have one answer.
        scales = torch.randint(16, 32, (self.n, _blocks(self.k)), device=device).bfloat16()
        return {
            "a": activations(self.m, self.k, device=device),
            "b": tw.pack(_normal_integers(self.n, self.k, 8, device), "i4").bytes,
            "scale_b": scales.mul_(2.0 ** -(6 + self.k.bit_length() // 2)).T,
            "out": torch.empty(self.m, self.n, dtype=torch.bfloat16, device=device),
        }

    def _weights(self, x: Tensors) -> torch.Tensor:
        codes = torch.stack([x["b"] & 15, x["b"] >> 4], dim=-1).flatten(1)[:, : self.k].to(torch.int8)
        return _scaled(torch.where(codes < 8, codes, codes - 16), x["scale_b"].T).contiguous().T

    def peer_tensors(self, x: Tensors) -> Tensors:
        return {"dequantised": self._weights(x).bfloat16()}

    def arguments(self, x: Tensors) -> dict[str, Any]:
        return x | {"b": tw.Packed(x["b"], "i4", length=self.k).T}

    def reference(self, x: Tensors) -> torch.Tensor:
        return x["a"].double() @ self._weights(x)

    def peers(self, device: torch.device) -> list[Contender]:
        return on_cublas(_dequantised_product)
