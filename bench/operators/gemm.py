"""Products in 16 bits or more: cases, references and peers."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import gelu, silu

from bench.cases import Contender, Tensors
from bench.operators.base import DTYPE_NAMES, Product, activations, weights
from bench.operators.peers import compiled, on_cublas, torch_product, widened


def precise_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """a @ b in f64, with an error far below that of any product in the inputs' own precision."""
    if a.dtype != torch.float64:
        return a.double() @ b.double()
    # Leading parts this short have exact products and sums, and the rest is too small for rounding to matter.
    bits = (53 - math.ceil(math.log2(a.shape[1]))) // 2

    def leading_part(x: torch.Tensor) -> torch.Tensor:
        step = math.ldexp(1, math.frexp(x.abs().max().item())[1] - bits)
        return (x / step).round() * step

    a_leading, b_leading = leading_part(a), leading_part(b)
    return a_leading @ b_leading + (a_leading @ (b - b_leading) + (a - a_leading) @ b)


def _torch_fused(x: Tensors) -> torch.Tensor:
    return torch.add(gelu(torch.addmm(x["bias"], x["a"], x["b"])), x["residual"], out=x["out"])


def _numpy_product(x: Tensors) -> torch.Tensor:
    np.matmul(x["a"].numpy(), x["b"].numpy(), out=x["out"].numpy())
    return x["out"]


def _onednn_product(x: Tensors) -> torch.Tensor:
    # torch.mm sends f32 to MKL whatever the settings say. This operator is oneDNN's and has no fallback.
    result: torch.Tensor = torch.ops.mkldnn._linear_pointwise(x["a"], x["b"].T, None, "none", [], "")
    return result


def _formula(x: Tensors) -> torch.Tensor:
    if "bias" in x:
        return gelu(torch.addmm(x["bias"], x["a"], x["b"])) + x["residual"]
    return x["a"] @ x["b"]


@dataclass(frozen=True)
class Gemm(Product):
    dtype: torch.dtype = torch.bfloat16
    #: The axes of A and of B in memory, outer first.
    layout: tuple[str, str] = ("mk", "nk")
    #: With bias, GELU and a residual.
    fused: bool = False
    #: Lets every contender round f32 inputs to TF32.
    tf32: bool = False
    #: Shows torch.compile's time for a plain product. It pads the output's rows, so it does not count.
    show_compiled: bool = False

    @property
    def name(self) -> str:
        layout = "" if self.layout == Gemm.layout else " A[{}] B[{}]".format(*self.layout)
        return f"{self.sizes} {self.arithmetic}{layout}{' fused' * self.fused}"

    @property
    def arithmetic(self) -> str:
        return "tf32" if self.tf32 else DTYPE_NAMES[self.dtype]

    @property
    def accumulation_error(self) -> float:
        if self.dtype == torch.float64:
            return (self.k + 32) * torch.finfo(self.dtype).eps
        # Truncating both inputs to 11 bits shrinks a result by up to 2⁻¹⁰ of itself, and results reach 6.
        return super().accumulation_error + (8 * 2**-10 if self.tf32 else 0)

    def moved(self, by: int) -> "Gemm":
        return replace(super().moved(by), show_compiled=False)

    def tensors(self, device: torch.device) -> Tensors:
        normal = partial(activations, dtype=self.dtype, device=device)
        a = normal(self.m, self.k) if self.layout[0] == "mk" else normal(self.k, self.m).T
        b = normal(self.k, self.n) if self.layout[1] == "kn" else normal(self.n, self.k).T
        tensors = {"a": a, "b": b.mul_(self.k**-0.5), "out": a.new_empty(self.m, self.n)}
        if self.fused:
            tensors |= {"bias": normal(self.n), "residual": normal(self.m, self.n)}
        return tensors

    def arguments(self, x: Tensors) -> dict[str, Any]:
        arguments: dict[str, Any] = {"a": x["a"], "b": x["b"], "out": x["out"]}
        if self.tf32:
            arguments["precision"] = "tf32"
        if self.fused:
            arguments["epilogue"] = "gelu(acc + bias) + residual"
            arguments["operands"] = {"bias": x["bias"], "residual": x["residual"]}
        return arguments

    def reference(self, x: Tensors) -> torch.Tensor:
        product = precise_product(x["a"], x["b"])
        return gelu(product + x["bias"]) + x["residual"] if self.fused else product

    def peers(self, device: torch.device) -> list[Contender]:
        return self._gpu_peers() if device.type == "cuda" else self._cpu_peers()

    def _gpu_peers(self) -> list[Contender]:
        peers = on_cublas(_torch_fused if self.fused else torch_product, tf32=self.tf32)
        if self.fused or self.show_compiled:
            peers.append(compiled(_formula, counts=self.fused))
        return peers

    def _cpu_peers(self) -> list[Contender]:
        if self.dtype.itemsize == 2:
            # PyTorch takes oneDNN where the processor has the type, and else a plain loop. NumPy has no more
            # than a loop anywhere.
            return [Contender("PyTorch", torch_product, may_crawl=True), widened(torch.float32, "f32")]
        numpy_blas = np.show_config("dicts")["Build Dependencies"]["blas"]["name"]
        peers = [
            Contender("MKL" if torch.backends.mkl.is_available() else "PyTorch", torch_product),
            Contender("OpenBLAS" if "openblas" in numpy_blas else "NumPy", _numpy_product),
        ]
        # oneDNN has no f64 product on the CPU.
        if self.dtype == torch.float32 and torch.backends.mkldnn.is_available():
            peers.append(Contender("oneDNN", _onednn_product))
        return peers


def _swiglu(product: torch.Tensor) -> torch.Tensor:
    gate, up = product.chunk(2, dim=1)
    return silu(gate) * up


def _torch_gated(x: Tensors) -> torch.Tensor:
    return _swiglu(x["a"] @ x["b"])


@dataclass(frozen=True)
class Gated(Product):
    """SwiGLU in bf16. The result has `n` columns, and the weights twice as many."""

    arithmetic = "bf16"

    @property
    def name(self) -> str:
        return f"{self.m}×(2×{self.n})×{self.k} bf16 SwiGLU"

    @property
    def flops(self) -> int:
        return 2 * super().flops

    def tensors(self, device: torch.device) -> Tensors:
        a = activations(self.m, self.k, device=device)
        return {"a": a, "b": weights(2 * self.n, self.k, device=device), "out": a.new_empty(self.m, self.n)}

    def arguments(self, x: Tensors) -> dict[str, Any]:
        return x | {"gated": True, "activation": "silu"}

    def reference(self, x: Tensors) -> torch.Tensor:
        return _swiglu(precise_product(x["a"], x["b"]))

    def peers(self, device: torch.device) -> list[Contender]:
        return [*on_cublas(_torch_gated), compiled(_torch_gated)]
