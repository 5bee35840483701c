"""PyTorch's switches between the libraries that a peer may run on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial

import torch

from bench.cases import Contender, Tensors

Formula = Callable[[Tensors], torch.Tensor]


@contextmanager
def _blas_library(name: str, tf32: bool) -> Iterator[None]:
    cuda = torch.backends.cuda
    library, allowed = cuda.preferred_blas_library(), cuda.matmul.allow_tf32
    cuda.preferred_blas_library(name)
    cuda.matmul.allow_tf32 = tf32
    try:
        yield
    finally:
        cuda.preferred_blas_library(library)
        cuda.matmul.allow_tf32 = allowed


def on_cublas(formula: Formula, *, tf32: bool = False, prefix: str = "") -> list[Contender]:
    """Eager PyTorch on each of its two libraries."""
    return [
        Contender(prefix + name, formula, partial(_blas_library, name.lower(), tf32))
        for name in ("cuBLAS", "cuBLASLt")
    ]


def on_cudnn(formula: Formula, name: str, *, tf32: bool) -> Contender:
    """In benchmark mode, which times cuDNN's kernels at the first call. Some of them sum in 16 bits."""
    settings = partial(torch.backends.cudnn.flags, enabled=True, benchmark=True, allow_tf32=tf32)
    return Contender(name, formula, settings, may_err=True)


@cache
def _autotuned(formula: Formula) -> Formula:
    # The harness captures the graph itself.
    return torch.compile(formula, mode="max-autotune-no-cudagraphs", dynamic=False, fullgraph=True)


def compiled(formula: Formula, *, counts: bool = True) -> Contender:
    def call(x: Tensors) -> torch.Tensor:
        # Even making the compiled function takes seconds of imports, so that waits for the first call.
        return _autotuned(formula)(x)

    return Contender("torch.compile", call, counts=counts, compiled=True)


def torch_product(x: Tensors) -> torch.Tensor:
    return torch.mm(x["a"], x["b"], out=x["out"])


def widened(dtype: torch.dtype, name: str) -> Contender:
    """What a user does on a CPU whose libraries are slow in a narrow type. The conversions are timed too."""
    library = "MKL" if torch.backends.mkl.is_available() else "PyTorch"
    return Contender(f"{library} via {name}", lambda x: x["out"].copy_(x["a"].to(dtype) @ x["b"].to(dtype)))
