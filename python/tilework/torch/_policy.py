"""Where measurements (docs/speed.md) say that PyTorch is faster. Such calls are declined by default."""

from functools import cache

import torch

import tilework
from tilework.torch._job import Place, Work
from tilework.torch._rules.attention import AttentionWork
from tilework.torch._rules.convolutions import ConvolutionWork, SumWork
from tilework.torch._rules.distances import DistanceWork

#: From this size on, in all of M, N and K, MKL is faster with AVX-512.
_LARGE_ON_A_CPU = 2048
#: Finishing a distance costs about as much as this many of its terms.
_TERMS_TO_FINISH = 16
#: The terms that PyTorch sums in the time that a call costs tilework's host, by (on a GPU, by a product).
_TERMS_IN_A_CALL = {(False, False): 2**16, (False, True): 2**18, (True, False): 2**23, (True, True): 2**29}

#: By the lesser of M and N: up to how many multiplications an f32 kernel on Hopper is within the few
#: microseconds that declining would cost.
_BRIEF_ON_HOPPER = {1: 2**26, 16: 2**28, 128: 2**30}
#: That kernel's tiles are this high and wide, so a thinner product costs as much as one of this size.
_F32_TILE = 64


@cache
def _target_and_family(memory: torch.device) -> tuple[str, str]:
    """Both are empty for a GPU that tilework does not know, which then refuses the call itself."""
    name = "cpu" if memory.type == "cpu" else f"{'hip' if torch.version.hip else 'cuda'}:{memory.index}"
    target = next((device.target for device in tilework.devices() if device.name == name), "")
    return target, next((row.family for row in tilework.targets() if row.name == target), "")


def _is_brief_f32(work: Work) -> bool:
    padded = work.matrices * max(work.m, _F32_TILE) * max(work.n, _F32_TILE) * work.k
    return work.dtype == torch.float32 and any(
        min(work.m, work.n) >= side and padded <= most for side, most in _BRIEF_ON_HOPPER.items()
    )


def _is_batch_of_small_matrices(place: Place, work: DistanceWork) -> bool:
    terms = work.m * work.n * (work.k + _TERMS_TO_FINISH)
    return work.matrices > 1 and terms < _TERMS_IN_A_CALL[place.on_gpu, work.by_product]


def _why_pytorch_convolves_faster(place: Place, work: ConvolutionWork) -> str | None:
    """For the CPU and Hopper. One direction that is declined takes the rest of its call with it."""
    is_narrow = work.dtype in (torch.float16, torch.bfloat16)
    if not place.on_gpu:
        return "only f32 and f64 convolutions are taken by default on a CPU" if is_narrow else None
    if not (is_narrow and work.matrices == 1):
        return "only 16-bit convolutions with one group are taken by default on Hopper"
    return None


def _why_pytorch_attends_faster(place: Place, work: AttentionWork) -> str | None:
    """For the CPU and Hopper."""
    if place.on_gpu:
        if work.by_cudnn:
            return "cuDNN is faster for short sequences and for gradients"
        return "attention with a mask is not taken by default on Hopper" if work.has_mask else None
    is_narrow = work.dtype in (torch.float16, torch.bfloat16)
    return "only f32 and f64 attention is taken by default on a CPU" if is_narrow else None


def why_pytorch_is_faster(place: Place, work: Work) -> str | None:
    if place.device not in (None, "cpu"):
        # A named device is a request to run there.
        return None
    if place.on_gpu and torch.version.hip:
        # Nothing has been measured on AMD's GPUs, but attention is known to lack overlap there.
        return "attention is not taken by default on AMD's GPUs" if isinstance(work, AttentionWork) else None
    if isinstance(work, SumWork):
        return None
    target, family = _target_and_family(place.memory)
    if isinstance(work, DistanceWork) and (not place.on_gpu or family == "hopper"):
        is_small = _is_batch_of_small_matrices(place, work)
        return "PyTorch is faster for a batch of small matrices" if is_small else None
    if isinstance(work, AttentionWork) and (not place.on_gpu or family == "hopper"):
        return _why_pytorch_attends_faster(place, work)
    if isinstance(work, ConvolutionWork) and (not place.on_gpu or family == "hopper"):
        return _why_pytorch_convolves_faster(place, work)
    is_wide = work.dtype in (torch.float32, torch.float64)
    if not place.on_gpu:
        is_large = min(work.m, work.n, work.k) >= _LARGE_ON_A_CPU
        if is_wide and is_large and target.startswith(("avx512", "amx")):
            return "PyTorch is faster for large f32 and f64 with AVX-512"
    elif family != "hopper":
        return "PyTorch is faster on NVIDIA GPUs other than Hopper"
    elif is_wide and not (work.f32_precision == "tf32" and work.contiguous_k) and not _is_brief_f32(work):
        return "PyTorch is faster for f64 and large f32 on Hopper"
    elif work.block_scales:
        return "PyTorch is faster for block scales on Hopper"
    return None
