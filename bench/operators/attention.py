"""Attention and its gradients against each of PyTorch's fused kernels, and decoding against a copy."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import tilework as tw
from bench.cases import Contender, Tensors
from bench.checks import Check, EveryElement, EveryHead, Result
from bench.operators.base import DTYPE_NAMES, OperatorCase, activations

aten = torch.ops.aten
_LIBRARIES = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}


@contextmanager
def _deterministic() -> Iterator[None]:
    settings: Any = torch.utils.deterministic
    fills, settings.fill_uninitialized_memory = settings.fill_uninitialized_memory, False
    torch.use_deterministic_algorithms(mode=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(mode=False)
        settings.fill_uninitialized_memory = fills


@dataclass(frozen=True)
class Attention(OperatorCase):
    batch: int
    heads: int
    length: int
    size: int
    causal: bool = False
    dtype: torch.dtype = torch.bfloat16

    @property
    def name(self) -> str:
        sizes = f"{self.batch}×{self.heads}×{self.length}×{self.size}"
        return f"{sizes} {DTYPE_NAMES[self.dtype]} attention{', causal' if self.causal else ''}"

    @property
    def arithmetic(self) -> str:
        return DTYPE_NAMES[self.dtype]

    @property
    def flops(self) -> int:
        scores = self.length * (self.length + 1) // 2 if self.causal else self.length**2
        return 4 * self.batch * self.heads * scores * self.size

    @property
    def operator(self) -> Callable[..., Any]:
        return tw.attention

    @property
    def accumulation_error(self) -> float:
        """Relative to a head's results."""
        return math.sqrt(self.length) * torch.finfo(torch.float32).eps

    def moved(self, by: int) -> "Attention":
        return replace(self, length=self.length + by)

    def tensors(self, device: torch.device) -> Tensors:
        shape = (self.batch, self.heads, self.length, self.size)
        return {name: activations(*shape, device=device, dtype=self.dtype) for name in "qkv"}

    def arguments(self, x: Tensors) -> dict[str, Any]:
        return x | {"causal": self.causal}

    def _of_head(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        scores = q @ k.T / math.sqrt(self.size)
        if self.causal:
            scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
        return scores.softmax(-1) @ v

    def reference(self, x: Tensors) -> torch.Tensor:
        """The queries that share a key head are the rows of one product."""
        q, k, v = (x[name].reshape(x["k"].shape[:2].numel(), -1, self.size).double() for name in "qkv")
        return torch.stack(list(map(self._of_head, q, k, v))).view(x["q"].shape)

    def check(self, x: Tensors) -> Check:
        return EveryHead([self.reference(x)], self.accumulation_error)

    def _by_pytorch(self, x: Tensors) -> torch.Tensor:
        is_grouped = x["q"].shape[1] != x["k"].shape[1]
        return scaled_dot_product_attention(
            x["q"], x["k"], x["v"], is_causal=self.causal, enable_gqa=is_grouped
        )

    def peers(self, device: torch.device) -> list[Contender]:
        libraries = (
            {"flash": SDPBackend.FLASH_ATTENTION, "math": SDPBackend.MATH}
            if device.type == "cpu"
            else _LIBRARIES
        )
        return [
            Contender(name, self._by_pytorch, partial(sdpa_kernel, each)) for name, each in libraries.items()
        ]


@dataclass(frozen=True)
class AttentionGradients(Attention):
    #: Peers must give the same bits each time, as tilework always does. Otherwise they add with atomics.
    deterministic: bool = False

    @property
    def name(self) -> str:
        return f"{super().name}, gradients{', deterministic' if self.deterministic else ''}"

    @property
    def flops(self) -> int:
        """Five products, which no contender does without."""
        return super().flops * 5 // 2

    @property
    def operator(self) -> Callable[..., Any]:
        return tw.attention_backward

    def tensors(self, device: torch.device) -> Tensors:
        x = super().tensors(device)
        o, lse = tw.attention(x["q"], x["k"], x["v"], causal=self.causal, return_lse=True)
        return x | {"o": o, "lse": lse, "d_out": torch.randn_like(o)}

    def peer_tensors(self, x: Tensors) -> Tensors:
        # The efficient kernel wants its output by positions, and whole runs of 32 log-sums.
        by_positions = {
            f"{name} by positions": x[name].transpose(1, 2).contiguous() for name in ("o", "d_out")
        }
        state = {
            "seed": x["q"].new_zeros(2, dtype=torch.uint64),
            "offset": x["q"].new_zeros((), dtype=torch.int64),
        }
        return by_positions | state

    def check(self, x: Tensors) -> Check:
        heads = []
        for *inputs, d_out in zip(*(x[name].flatten(0, 1) for name in ("q", "k", "v", "d_out")), strict=True):
            leaves = [tensor.double().requires_grad_() for tensor in inputs]
            with torch.enable_grad():
                heads.append(torch.autograd.grad(self._of_head(*leaves), leaves, d_out.double()))
        references = [torch.stack(parts).view(x["q"].shape) for parts in zip(*heads, strict=True)]
        return EveryHead(references, self.accumulation_error)

    def _by_operator(self, library: str, x: Tensors) -> Result:
        d_out, q, k, v, o, lse, seed, offset = (
            x[name] for name in ("d_out", "q", "k", "v", "o", "lse", "seed", "offset")
        )
        lengths = (None, None, self.length, self.length, 0.0, self.causal)
        if q.device.type == "cpu":
            gradients = aten._scaled_dot_product_flash_attention_for_cpu_backward(
                d_out, q, k, v, o, lse, 0.0, self.causal
            )
        elif library == "flash":
            gradients = aten._scaled_dot_product_flash_attention_backward(
                d_out, q, k, v, o, lse, *lengths, seed, offset
            )
        elif library == "cuDNN":
            saved = (o, lse[..., None], offset, offset, None)
            gradients = aten._scaled_dot_product_cudnn_attention_backward(d_out, q, k, v, *saved, *lengths)
        else:
            o, d_out = (x[f"{name} by positions"].transpose(1, 2) for name in ("o", "d_out"))
            others = (offset, offset, 0.0, [True, True, True, False], self.causal)
            gradients = aten._scaled_dot_product_efficient_attention_backward(
                d_out, q, k, v, None, o, lse, *others
            )
        return tuple(gradients[:3])

    def peers(self, device: torch.device) -> list[Contender]:
        if self.deterministic:
            # PyTorch does not use cuDNN in that mode. On a CPU both names lead to its one operator.
            return [
                Contender(name, partial(self._by_operator, name), _deterministic)
                for name in ("flash", "efficient")
            ]
        return [
            Contender(name, partial(self._by_operator, name))
            for name in (["flash"] if device.type == "cpu" else _LIBRARIES)
        ]


@dataclass(frozen=True)
class Decoding(Attention):
    """One query in each head. On a GPU it is held to a copy that moves as many bytes as the cache has."""

    key_heads: int = 8
    page_size: int | None = None

    @property
    def name(self) -> str:
        pages = f", pages of {self.page_size}" if self.page_size else ""
        return f"{super().name}, one query, {self.key_heads} key heads{pages}"

    @property
    def flops(self) -> int:
        return 4 * self.batch * self.heads * self.length * self.size

    def tensors(self, device: torch.device) -> Tensors:
        cache = (self.batch, self.key_heads, self.length, self.size)
        shapes = {"q": (self.batch, self.heads, 1, self.size), "k": cache, "v": cache}
        x = {name: activations(*shape, device=device, dtype=self.dtype) for name, shape in shapes.items()}
        if self.page_size:
            x["page_table"] = (
                torch.randperm(self.batch * self.length // self.page_size, device=device)
                .int()
                .view(self.batch, -1)
            )
        return x

    def arguments(self, x: Tensors) -> dict[str, Any]:
        pages = {
            name: x[name].view(-1, self.key_heads, self.page_size, self.size)
            for name in "kv"
            if self.page_size
        }
        return x | pages

    def peer_tensors(self, x: Tensors) -> Tensors:
        return {"copy": torch.empty_like(x["k"])}

    def check(self, x: Tensors) -> Check:
        if self.page_size:
            pages, table = self.arguments(x), x["page_table"]
            attention = super().check(
                x | {name: pages[name][table].transpose(1, 2).flatten(2, 3) for name in "kv"}
            )
        else:
            attention = super().check(x)
        copy = EveryElement(x["k"].double(), 0)

        def either(result: Result, *, of_peer: bool) -> None:
            is_copy = of_peer and isinstance(result, torch.Tensor) and result.shape == x["k"].shape
            (copy if is_copy else attention)(result, of_peer=of_peer and not is_copy)

        return either

    def peers(self, device: torch.device) -> list[Contender]:
        libraries = [] if self.page_size else super().peers(device)
        if device.type == "cpu" and libraries:
            return libraries
        # The efficient kernel has no grouped heads.
        shown = [replace(peer, counts=False) for peer in libraries if peer.name != "efficient"]
        return [Contender("copy", lambda x: x["copy"].copy_(x["k"])), *shown]
