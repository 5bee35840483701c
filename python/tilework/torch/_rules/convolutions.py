"""The rules for `convolution` and `convolution_backward`, which are behind `conv1d` to `conv_transpose3d`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from tilework import _core
from tilework.torch._job import Job, Jobs, Place, Refusal, Sizes, Work, require
from tilework.torch._rules.tensors import dense_strides
from tilework.torch_ops._conv.convolution import DIRECTIONS, Convolution
from tilework.torch_ops._gemm.product import REAL_TYPES


@dataclass(frozen=True)
class ConvolutionWork(Work):
    """One direction, as a product for each group."""

    #: "y", or "x" or "w" for a gradient.
    computes: str = "y"
    taps: int = 1


class SumWork(Work):
    """The gradient of a bias. PyTorch's kernel computes it whether or not the call is taken."""


class _Geometry(NamedTuple):
    """The operators' arguments, in their order."""

    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    transposed: bool
    output_padding: Sequence[int]
    groups: int


def f32_precision(place: Place) -> str:
    if not place.runs_on_gpu:
        return torch._C._get_fp32_precision_getter("mkldnn", "conv")
    # Without cuDNN, PyTorch convolves by matrix products.
    if not torch._C._get_cudnn_enabled():
        return place.f32_precision()
    return torch._C._get_fp32_precision_getter("cuda", "conv")


def _settings(place: Place) -> object:
    """What the precision depends on, and PyTorch's choice of a library, which decides the layout."""
    if place.on_gpu:
        return f32_precision(place), torch._C._get_cudnn_enabled(), torch._C._get_cudnn_deterministic()
    return f32_precision(place), torch._C._get_mkldnn_enabled(), torch.get_num_threads()


def _has_channels_last(x: Tensor, w: Tensor, bias: Tensor | None, geometry: _Geometry) -> bool:
    """Asks what PyTorch's fake tensors ask. Inductor relies on their answer."""
    try:
        library = torch._C._select_conv_backend(x, w, bias, *geometry)
    except RuntimeError:
        raise Refusal("PyTorch refuses the shapes") from None
    if w.dim() == 3:
        x, w = x.new_empty(1, 1, 1, 1), w.unsqueeze(2)
    return torch._C._conv_determine_backend_memory_format(x, w, library) != torch.contiguous_format


def _strides(shape: Sizes, channels_last: bool) -> Sizes:
    if not channels_last:
        return dense_strides(shape)
    items, *pixels, channels = dense_strides((shape[0], *shape[2:], shape[1]))
    return items, channels, *pixels


def _sum_bound(sums: Tensor) -> tuple[Tensor, float]:
    """Winograd's method and the FFT spread errors over neighbours. Kernels differ on 0 × ∞ in the padding."""
    return (sums + sums.nan_to_num(0, 0).mean()).where(sums.isfinite(), -1), 0


class _Call:
    """A convolution that both PyTorch and tilework take. Its jobs hold only numbers."""

    def __init__(self, place: Place, x: Tensor, w: Tensor, bias: Tensor | None, geometry: _Geometry) -> None:
        require(w.dtype == x.dtype and (bias is None or bias.dtype == x.dtype), "the tensors' types differ")
        require(x.dtype in REAL_TYPES, f"the type is {x.dtype}")
        require(3 <= x.dim() == w.dim() <= 5, "the tensors have the wrong number of axes")
        require(w.numel() and all(x.shape[1:]), "there are no channels, pixels or taps")
        self.channels_last = _has_channels_last(x, w, bias, geometry)
        if not geometry.transposed:
            # PyTorch's forward pass ignores it, and gets one in a transposed layer's second derivative.
            geometry = geometry._replace(output_padding=[0])
        self.place, self.geometry, self.dtype = place, geometry, x.dtype
        stride, padding, dilation, transposed, output_padding, groups = geometry
        forward = Convolution(
            x, w, None, [], "y", [], stride, padding, padding, dilation, groups, transposed, output_padding
        )
        try:
            self.shapes = {"x": tuple(x.shape), "w": tuple(w.shape), "y": tuple(forward.shape_of_y())}
        except ValueError:
            raise Refusal("the shapes do not fit") from None

    def work(self, computes: str) -> ConvolutionWork:
        # A transposed convolution is the gradient of one from y to x.
        source, target = ("y", "x") if self.geometry.transposed else ("x", "y")
        filters, channels, *window = self.shapes["w"]
        filters, taps = filters // self.geometry.groups, math.prod(window)
        pixels = {name: shape[0] * math.prod(shape[2:]) for name, shape in self.shapes.items()}
        sizes = {
            target: (pixels[target], filters, channels * taps),
            source: (pixels[source], channels, filters * taps),
            "w": (filters, channels * taps, pixels[target]),
        }
        return ConvolutionWork(
            self.dtype,
            *sizes[computes],
            f32_precision(self.place) if self.dtype == torch.float32 else None,
            matrices=self.geometry.groups,
            computes=computes,
            taps=taps,
        )

    def runner(self, work: ConvolutionWork) -> Callable[[Tensor, Tensor, object], Tensor]:
        """Takes the first three arguments of tilework's operator."""
        operator, shape = getattr(_core, DIRECTIONS[work.computes][0]), self.shapes[work.computes]
        allocate = partial(self.place.allocator(), shape, _strides(shape, self.channels_last), self.dtype)
        stride, padding, dilation, transposed, output_padding, groups = self.geometry
        options = (stride, padding, dilation, groups, transposed, output_padding, None, None, None)
        settings = (None, "tf32" if work.f32_precision == "tf32" else "f32", self.place.device, None)

        def run(first: Tensor, second: Tensor, third: object) -> Tensor:
            with torch._C.DisableTorchFunction():
                result: Tensor = operator(first, second, third, *options, allocate(), *settings)
            return result

        return run

    def gradient(self, computes: str) -> Job:
        work, shape, geometry = self.work(computes), self.shapes[computes], self.geometry
        run, mask = self.runner(work), [computes == "x", computes == "w", False]

        def magnitudes(*arguments: Tensor) -> tuple[Tensor, float]:
            sizes = [tensor.double().abs() for tensor in arguments[:3]]
            return _sum_bound(
                torch.ops.aten.convolution_backward(*sizes, None, *geometry, mask)[mask.index(True)]
            )

        return Job(work, lambda dy, x, w, *_: run(dy, w if computes == "x" else x, shape), magnitudes)

    def bias_gradient(self) -> Job:
        batch, channels, *pixels = self.shapes["y"]
        axes = [0, *range(2, 2 + len(pixels))]

        def run(dy: Tensor, *_: object) -> Tensor:
            # Without a type, autocast on a GPU would widen the sum.
            with torch._C.DisableTorchFunction():
                return dy.sum(axes, dtype=dy.dtype)

        work = SumWork(self.dtype, 1, channels, batch * math.prod(pixels))
        return Job(work, run, lambda dy, *_: _sum_bound(dy.double().abs().sum(axes)))


def convolution(place: Place, x: Tensor, w: Tensor, bias: Tensor | None, *others: Any) -> Job:
    geometry = _Geometry(*others)
    call = _Call(place, x, w, bias, geometry)
    work = call.work("y")
    run = call.runner(work)

    def magnitudes(*arguments: Tensor | None) -> tuple[Tensor, float]:
        sizes = [None if tensor is None else tensor.double().abs() for tensor in arguments[:3]]
        return _sum_bound(torch.ops.aten.convolution(*sizes, *geometry))

    return Job(work, lambda x, w, bias, *_: run(x, w, bias), magnitudes, partial(_settings, place))


def convolution_backward(place: Place, dy: Tensor, x: Tensor, w: Tensor, _: object, *others: Any) -> Jobs:
    geometry, (of_x, of_w, of_bias) = _Geometry(*others[:-1]), others[-1]
    require(geometry.transposed or not any(geometry.output_padding), "output_padding has no transposition")
    require(dy.dtype == x.dtype, "the tensors' types differ")
    call = _Call(place, x, w, None, geometry)
    require(dy.shape == call.shapes["y"], "the gradient has another shape than the result")
    parts = (
        call.gradient("x") if of_x else None,
        call.gradient("w") if of_w else None,
        call.bias_gradient() if of_bias else None,
    )
    return Jobs(parts, partial(_settings, place))
