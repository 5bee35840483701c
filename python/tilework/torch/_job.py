"""What an operator's rule is given, and what it answers with: a job, or a refusal."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from tilework.torch_ops._frames import never_compiled

Sizes = tuple[int, ...]


class Refusal(Exception):
    """tilework leaves the call to PyTorch. The text is the reason, and holds no sizes, so that it recurs."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Refusal(reason)


def _find_tf32_guard() -> Callable[[], bool]:
    """`at::NoTF32Guard::should_disable_tf32`, which Python has no binding for. Without it, TF32 stays off."""
    function = getattr(ctypes.PyDLL(torch._C.__file__), "_ZN2at11NoTF32Guard19should_disable_tf32Ev", None)
    if function is None:
        return lambda: True
    function.restype = ctypes.c_bool
    return cast("Callable[[], bool]", function)


#: `matrix_exp` and many gradients in `torch.linalg` turn TF32 off in their thread, whatever the settings say.
_is_tf32_suspended = _find_tf32_guard()


@dataclass(frozen=True)
class Place:
    """Where a call's tensors are, and where it runs."""

    memory: torch.device
    #: The device that `enable` named for CPU tensors, if these are such.
    device: str | None

    @property
    def on_gpu(self) -> bool:
        """PyTorch's own kernel for the call is a GPU's. Its rules are the ones to follow."""
        return self.memory.type == "cuda"

    @property
    def runs_on_gpu(self) -> bool:
        """tilework's kernel for the call is a GPU's, real or emulated."""
        return self.on_gpu or self.device not in (None, "cpu")

    def f32_precision(self) -> str:
        """What PyTorch's settings allow for products of f32 at present."""
        if not self.runs_on_gpu:
            return torch._C._get_fp32_precision_getter("mkldnn", "matmul")
        precision = torch._C._get_fp32_precision_getter("cuda", "matmul")
        return "ieee" if precision == "tf32" and _is_tf32_suspended() else precision

    def allocator(self) -> Callable[[Sizes, Sizes, torch.dtype], Tensor]:
        """Takes a shape, strides and a type. Inductor's entry points, used if they exist, save 2 µs."""

        @never_compiled
        def general(shape: Sizes, strides: Sizes, dtype: torch.dtype) -> Tensor:
            return torch.empty_strided(shape, strides, dtype=dtype, device=self.memory)

        direct = getattr(torch._C._dynamo.guards, f"_empty_strided_{self.memory.type}", general)
        if not self.on_gpu or torch.cuda.device_count() == 1:
            return direct
        # They allocate on the current device.
        index, current_device = self.memory.index, torch._C._cuda_getDevice

        @never_compiled
        def on_any_device(shape: Sizes, strides: Sizes, dtype: torch.dtype) -> Tensor:
            return (direct if current_device() == index else general)(shape, strides, dtype)

        return on_any_device


@dataclass(frozen=True)
class Work:
    """What the speed of a call depends on. Every sum has `k` terms."""

    dtype: torch.dtype
    m: int
    n: int
    k: int
    #: PyTorch's setting, for a call that depends on it. The job is made anew when that changes.
    f32_precision: str | None = None
    block_scales: bool = False
    #: Both factors are known to be contiguous along K, as in a linear layer's forward pass.
    contiguous_k: bool = False
    #: Of a batch.
    matrices: int = 1


@dataclass(frozen=True)
class Job:
    """How to run any call with one signature. It must not hold on to the tensors that it was made from."""

    work: Work
    #: Takes the operator's arguments and returns its result. A `Multiplier` is repeated without Python.
    run: Callable[..., Any]
    #: Takes the same arguments and returns f64 tensors that broadcast against the result: a bound on each
    #: element's partial sums, which is negative where PyTorch leaves the element undefined, and the size of
    #: what is added to the sum.
    magnitudes: Callable[..., tuple[Tensor, Tensor | float]] | None = None
    #: Reads any settings of PyTorch that the job depends on, in place of the one for products of f32.
    settings: Callable[[], object] | None = None
    #: In place of `magnitudes`, for results that are no sums of products. It takes the call's description,
    #: its results, PyTorch's and the arguments, and raises `Mismatch`.
    verify: Callable[..., None] | None = None


@dataclass(frozen=True)
class Jobs:
    """For an operator with several results: the job of each, or None where it is not wanted."""

    parts: tuple[Job | None, ...]
    settings: Callable[[], object] | None = None

    def run(self, *arguments: object) -> tuple[Tensor | None, ...]:
        return tuple([None if part is None else part.run(*arguments) for part in self.parts])
