"""Times blocks under the rewriter, against max-autotune and `jax.jit`: `python -m bench.blocks`."""

import argparse
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import tilework.torch as backend
from bench import provenance
from bench.cases import Contender, Tensors
from bench.checks import MeasurementError
from bench.machines import Cpu, Gpu, HostClock, Machine, Recording
from bench.measure import interleave
from bench.results import show_and_save

E4M3 = torch.float8_e4m3fn
LARGEST_E4M3 = 448
#: Sets of tensors that calls take in turn. One alone is larger than L2.
COPIES = 2
#: Long against the wait for the device at its end.
JAX_SAMPLE_SECONDS = 0.02

Results = tuple[Any, ...]


@dataclass(frozen=True)
class Block:
    """Weights are stored N×K. `sizes` are the tokens, the width, and the width within the block."""

    name: str
    sizes: tuple[int, int, int]
    tensors: Callable[..., Tensors]
    in_torch: Callable[[Tensors], Results]
    in_jax: Callable[[Any, Any], Results]
    #: Computes in f32 from f32 copies.
    reference: Callable[[Tensors], Results]


def _normal(*shape: int, dtype: torch.dtype = torch.bfloat16, unit_sums: bool = True) -> Tensor:
    return (torch.randn(shape) * (shape[-1] ** -0.5 if unit_sums else 1)).to(dtype)


def _mlp_tensors(m: int, k: int, n: int) -> Tensors:
    biases = {"up_bias": _normal(n, unit_sums=False), "down_bias": _normal(k, unit_sums=False)}
    return {"x": _normal(m, k, unit_sums=False), "up": _normal(n, k), "down": _normal(k, n)} | biases


def _mlp(t: Tensors) -> Results:
    hidden = functional.gelu(functional.linear(t["x"], t["up"], t["up_bias"]), approximate="tanh")
    return (t["x"] + functional.linear(hidden, t["down"], t["down_bias"]),)


def _mlp_in_jax(jax: Any, t: Any) -> Results:
    return (t["x"] + (jax.nn.gelu(t["x"] @ t["up"].T + t["up_bias"]) @ t["down"].T + t["down_bias"]),)


def _swiglu_tensors(m: int, k: int, n: int) -> Tensors:
    return {
        "x": _normal(m, k, unit_sums=False),
        "gate": _normal(n, k),
        "up": _normal(n, k),
        "down": _normal(k, n),
    }


def _swiglu(t: Tensors) -> Results:
    return (t["x"] + (functional.silu(t["x"] @ t["gate"].T) * (t["x"] @ t["up"].T)) @ t["down"].T,)


def _swiglu_in_jax(jax: Any, t: Any) -> Results:
    return (t["x"] + (jax.nn.silu(t["x"] @ t["gate"].T) * (t["x"] @ t["up"].T)) @ t["down"].T,)


def _fp8_tensors(m: int, k: int, n: int) -> Tensors:
    x, w = (_normal(*shape, dtype=E4M3, unit_sums=False) for shape in ((m, k), (n, k)))
    scales = {"scale_x": 0.5, "scale_w": 2 ** -round(math.log2(k) / 2), "scale_y": 2**-6}
    return {"x": x, "w": w} | {name: torch.tensor(float(value)) for name, value in scales.items()}


def _quantised(y: Tensor, t: Tensors, dtype: torch.dtype) -> Results:
    return (y.float() / t["scale_y"]).clamp(-LARGEST_E4M3, LARGEST_E4M3).to(dtype), y.abs().max().float()


def _fp8(t: Tensors) -> Results:
    # Fast sums, as XLA's are by default.
    scales = t["scale_x"], t["scale_w"]
    y = torch._scaled_mm(t["x"], t["w"].T, *scales, out_dtype=torch.bfloat16, use_fast_accum=True)
    return _quantised(y, t, E4M3)


def _fp8_reference(t: Tensors) -> Results:
    return _quantised((t["x"] * t["scale_x"]) @ (t["w"] * t["scale_w"]).T, t, torch.float32)


def _fp8_in_jax(jax: Any, t: Any) -> Results:
    """In the form that XLA's own rewriter looks for."""
    x, w = (t[name].astype("float32") * t[f"scale_{name}"] for name in "xw")
    y = x @ w.T
    return jax.numpy.clip(y / t["scale_y"], -LARGEST_E4M3, LARGEST_E4M3).astype(t["x"].dtype), abs(y).max()


BLOCKS = [
    Block("GPT-2 MLP", (8192, 768, 3072), _mlp_tensors, _mlp, _mlp_in_jax, _mlp),
    Block("SwiGLU", (4096, 4096, 14336), _swiglu_tensors, _swiglu, _swiglu_in_jax, _swiglu),
    Block("FP8 linear", (8192, 4096, 4096), _fp8_tensors, _fp8, _fp8_in_jax, _fp8_reference),
]


@dataclass(frozen=True)
class Row:
    case: str
    framework: str
    #: By contender. The peer is timed again to show the noise.
    seconds: dict[str, float]
    first_call_seconds: dict[str, float]

    def __str__(self) -> str:
        ours, peer, again = (self.seconds[name] for name in ("ours", "peer", "again"))
        first = "".join(f"{self.first_call_seconds[name]:>12.1f}" for name in ("ours", "peer"))
        times = f"{ours * 1e6:>11.1f}{peer * 1e6:>11.1f}{peer / ours:>7.2f}{abs(again / peer - 1):>7.1%}"
        return f"{self.case:<32}{self.framework:<9}{times}{first}"


HEADING = (
    f"{'Case':<41}{'Ours (µs)':>11}{'Peer (µs)':>11}{'Ratio':>7}{'Noise':>7}  First call: ours, peer (s)"
)


def check(who: str, results: Sequence[Tensor], expected: Results) -> None:
    for result, wanted in zip(results, expected, strict=True):
        error = float((result.float() - wanted).norm() / wanted.norm())
        if not error <= max(torch.finfo(result.dtype).eps / 2, 2 * torch.finfo(torch.bfloat16).eps):
            raise MeasurementError(f"{who}: a result is off by {error:.3g} of its size")


def _timed_first_call(call: Callable[[], Sequence[Tensor]], who: str, expected: Results) -> float:
    start = time.perf_counter()
    check(who, call(), expected)
    return time.perf_counter() - start


def _in_torch(block: Block, machine: Machine, rotation: list[Tensors], expected: Results, rounds: int) -> Any:
    settings: dict[str, Any] = {
        "ours": {"backend": "tilework"},
        # The machine captures the graph itself.
        "peer": {"mode": "max-autotune-no-cudagraphs" if machine.device.type == "cuda" else None},
    }
    recordings, first = {}, {}
    for name, options in settings.items():
        function = torch.compile(block.in_torch, dynamic=False, fullgraph=True, **options)
        first[name] = _timed_first_call(partial(function, rotation[0]), name, expected)
        recordings[name] = machine.record(Contender(name, function), rotation)
        check(name, tuple(recordings[name].replay()), expected)
    if not any(product.call for report in backend.reports(clear=True) for product in report.products):
        raise MeasurementError("no product reached tilework")
    return interleave(machine, recordings | {"again": recordings["peer"]}, rounds), first


def _in_jax(block: Block, _: Machine, rotation: list[Tensors], expected: Results, rounds: int) -> Any:
    """JAX has streams of its own, so its calls are queued in a row and timed until the last one ends."""
    import jax

    from tilework.jax import fuse

    def to_jax(x: Tensor) -> Any:
        bits = x.cpu().reshape(-1).view(torch.uint8).numpy()
        return jax.numpy.asarray(bits.view(str(x.dtype).removeprefix("torch.")).reshape(x.shape))

    def as_tensors(results: Results) -> list[Tensor]:
        wide = (torch.tensor(jax.device_get(x.astype("float32"))) for x in results)
        return [
            x.to(expected[0].device, getattr(torch, y.dtype.name)) for x, y in zip(wide, results, strict=True)
        ]

    def recording(function: Any, turns: int) -> Recording:
        def replay() -> Any:
            for arrays in copies * turns:
                results = function(arrays)
            return jax.block_until_ready(results)

        return Recording(replay, turns * len(copies))

    copies = [{name: to_jax(x) for name, x in tensors.items()} for tensors in rotation]
    plain = partial(block.in_jax, jax)
    recordings, first = {}, {}
    for name, function in (("ours", jax.jit(fuse(plain))), ("peer", jax.jit(plain))):
        start = time.perf_counter()
        results = jax.block_until_ready(function(copies[0]))
        first[name] = time.perf_counter() - start
        check(name, as_tensors(results), expected)
        turn = min(HostClock().time([recording(function, 1)] * 2)) * len(copies)
        recordings[name] = recording(function, math.ceil(JAX_SAMPLE_SECONDS / turn))
    return interleave(HostClock(), recordings | {"again": recordings["peer"]}, rounds), first


FRAMEWORKS = {"torch": _in_torch, "jax": _in_jax}


def rows(machine: Machine, arguments: argparse.Namespace) -> Iterator[Row]:
    for block in BLOCKS:
        sizes = [max(size // arguments.shrink, 1) + arguments.move for size in block.sizes]
        with machine.device:
            tensors = block.tensors(*sizes)
        rotation = [{name: x.clone() for name, x in tensors.items()} for _ in range(COPIES)]
        expected = block.reference({name: x.float() for name, x in tensors.items()})
        for name in arguments.frameworks:
            seconds, first = FRAMEWORKS[name](block, machine, rotation, expected, arguments.rounds)
            yield Row(f"{block.name} {'×'.join(map(str, sizes))}", name, seconds, first)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.blocks", description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--shrink", type=int, default=1, help="divide every size by this")
    parser.add_argument("--move", type=int, default=0, help="add this to every size")
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--json", type=Path, default=Path("build/bench/blocks.json"))
    parser.add_argument("--commit", default=os.environ.get("TILEWORK_COMMIT"), help="for a tree without git")
    arguments = parser.parse_args(argv)
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA device")
    # JAX would otherwise take three quarters of the GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    torch.manual_seed(0)
    machine: Machine = Gpu() if arguments.device == "cuda" else Cpu()
    run = provenance.heading(arguments.commit, machine.description, arguments.device)
    print(f"{machine.description}; a ratio is the peer's time over ours\n{HEADING}")
    show_and_save(rows(machine, arguments), run, arguments.json)


if __name__ == "__main__":
    main()
