"""Convolutions and their gradients: cases, references and peers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import torch

import tilework as tw
from bench.cases import Contender, Tensors
from bench.operators.base import DTYPE_NAMES, OperatorCase, activations
from bench.operators.peers import on_cudnn

#: By what a case computes: the operator, and its two inputs.
_DIRECTIONS: dict[str, tuple[Callable[..., Any], str, str]] = {
    "y": (tw.conv, "x", "w"),
    "dx": (tw.conv_backward_data, "dy", "w"),
    "dw": (tw.conv_backward_weight, "dy", "x"),
}
#: Every contender cuts a longer sum into parts. A bound that grew with all of it would catch little.
_LONGEST_CHAIN = 2**15
#: The channels of a photograph, which a case keeps when its sizes move.
_COLOURS = 3
#: A batch of this size moves as far as the channels do, and others in proportion.
_USUAL_BATCH = 128


@dataclass(frozen=True)
class Conv(OperatorCase):
    """From `channels` to `filters` channels, on images with `side` pixels and `taps` taps along each axis."""

    channels: int
    filters: int
    side: int
    taps: int
    stride: int = 1
    #: By default half of the taps.
    padding: int | None = None
    groups: int = 1
    transposed: bool = False
    batch: int = _USUAL_BATCH
    axes: int = 2
    computes: Literal["y", "dx", "dw"] = "y"
    dtype: torch.dtype = torch.float16
    channels_last: bool = True
    #: Lets every contender round f32 inputs to TF32.
    tf32: bool = False

    @property
    def name(self) -> str:
        words = [
            f"{self.batch}×{'×'.join([str(self.side)] * self.axes)}",
            f"{self.channels}→{self.filters}",
            f"{self.taps}/{self.stride}",
            self.arithmetic,
            "depthwise" if self._is_depthwise else f"{self.groups} groups" * (self.groups > 1),
            "transposed" * self.transposed,
            "NCHW" * (not self.channels_last),
            self.computes * (self.computes != "y"),
        ]
        return " ".join(filter(None, words))

    @property
    def arithmetic(self) -> str:
        return "tf32" if self.tf32 else DTYPE_NAMES[self.dtype]

    @property
    def flops(self) -> int:
        """Without the taps on the padding. A contender that skips them could otherwise pass the peak rate."""
        windows, pixels = (
            (self.side, self._result_side) if self.transposed else (self._result_side, self.side)
        )
        starts = range(-self._padding, windows * self.stride - self._padding, self.stride)
        inside = sum(min(start + self.taps, pixels) - max(start, 0) for start in starts)
        return int(2 * self.batch * self.filters * self.channels // self.groups * inside**self.axes)

    @property
    def operator(self) -> Callable[..., Any]:
        return _DIRECTIONS[self.computes][0]

    @property
    def accumulation_error(self) -> float:
        """As for a product: a rounding for each term, and for TF32 the truncation of both inputs."""
        roundings = min(self._terms, _LONGEST_CHAIN) + 32
        return roundings * torch.finfo(torch.float32).eps + (8 * 2**-10 if self.tf32 else 0)

    @property
    def _is_depthwise(self) -> bool:
        return self.groups == self.channels > 1

    @property
    def _padding(self) -> int:
        return self.taps // 2 if self.padding is None else self.padding

    @property
    def _result_side(self) -> int:
        if self.transposed:
            return (self.side - 1) * self.stride + self.taps - 2 * self._padding
        return (self.side + 2 * self._padding - self.taps) // self.stride + 1

    @property
    def _terms(self) -> int:
        """Of the longest sum."""
        if self.computes == "dw":
            return int(self.batch * min(self.side, self._result_side) ** self.axes)
        is_strided = (self.computes == "y") == self.transposed
        taps = -(-self.taps // self.stride) if is_strided else self.taps
        return int((self.channels if self.computes == "y" else self.filters) // self.groups * taps**self.axes)

    def _shape(self, name: str) -> tuple[int, ...]:
        if name == "x":
            return (self.batch, self.channels, *[self.side] * self.axes)
        if name == "dy":
            return (self.batch, self.filters, *[self._result_side] * self.axes)
        outer, inner = (self.channels, self.filters) if self.transposed else (self.filters, self.channels)
        return (outer, inner // self.groups, *[self.taps] * self.axes)

    def _random(self, name: str, device: torch.device) -> torch.Tensor:
        items, channels, *pixels = self._shape(name)
        if not self.channels_last:
            return activations(items, channels, *pixels, device=device, dtype=self.dtype)
        return activations(items, *pixels, channels, device=device, dtype=self.dtype).movedim(-1, 1)

    def moved(self, by: int) -> "Conv":
        channels = self.channels if self.channels == _COLOURS else self.channels + by
        batch = self.batch + self.batch * by // _USUAL_BATCH
        groups = channels if self._is_depthwise else self.groups
        return replace(self, channels=channels, filters=self.filters + by, batch=batch, groups=groups)

    def tensors(self, device: torch.device) -> Tensors:
        """PyTorch's operators have no `out`, so all contenders allocate their results."""
        _, first, second = _DIRECTIONS[self.computes]
        return {
            first: self._random(first, device),
            second: self._random(second, device).mul_(self._terms**-0.5),
        }

    def peer_tensors(self, x: Tensors) -> Tensors:
        device = next(iter(x.values())).device
        # PyTorch takes the shape and the layout of a gradient from its tensor.
        others = {name: self._random(name, device) for name in ("x", "w") if name not in x}
        if device.type == "cpu" and self.channels_last:
            others |= {f"NCHW {name}": tensor.contiguous() for name, tensor in (x | others).items()}
        return others

    def arguments(self, x: Tensors) -> dict[str, Any]:
        shape = {f"{name}_shape": self._shape(name) for name in ("x", "w") if name not in x}
        geometry = {"stride": self.stride, "padding": self._padding, "groups": self.groups}
        return (
            x | shape | geometry | {"transposed": self.transposed, "precision": "tf32" if self.tf32 else None}
        )

    def _by_pytorch(self, tensors: Tensors, prefix: str = "") -> torch.Tensor:
        x, w = tensors[prefix + "x"], tensors[prefix + "w"]
        stride, padding, ones, zeros = ([value] * self.axes for value in (self.stride, self._padding, 1, 0))
        geometry = (stride, padding, ones, self.transposed, zeros, self.groups)
        if self.computes == "y":
            return torch.convolution(x, w, None, *geometry)
        mask = [self.computes == "dx", self.computes == "dw", False]
        gradients = torch.ops.aten.convolution_backward(tensors[prefix + "dy"], x, w, None, *geometry, mask)
        result: torch.Tensor = gradients[mask.index(True)]
        return result

    def reference(self, x: Tensors) -> torch.Tensor:
        """By PyTorch's own kernels, which unfold each image for a product in f64 and need no tuning."""
        contiguous = torch.contiguous_format
        wide = {name: tensor.to(torch.float64, memory_format=contiguous) for name, tensor in x.items()}
        some = next(iter(wide.values()))
        wide |= {name: some.new_zeros(self._shape(name)) for name in ("x", "w") if name not in x}
        with torch.backends.cudnn.flags(enabled=False):
            return self._by_pytorch(wide)

    def peers(self, device: torch.device) -> list[Contender]:
        if device.type != "cpu":
            # With channels first, PyTorch chooses between cuDNN and a depthwise kernel of its own.
            name = "PyTorch" if self._is_depthwise and not self.channels_last else "cuDNN"
            return [on_cudnn(self._by_pytorch, name, tf32=self.tf32)]
        if not self.channels_last:
            return [Contender("oneDNN, NCHW", self._by_pytorch)]
        return [
            Contender("oneDNN, NHWC", self._by_pytorch),
            Contender("oneDNN, NCHW", partial(self._by_pytorch, prefix="NCHW ")),
        ]
