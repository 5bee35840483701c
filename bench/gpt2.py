"""Times a GPT-2-sized model with and without the PyTorch back end: `python -m bench.gpt2`."""

import argparse
import math
import os
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from pathlib import Path
from statistics import median

import torch
from torch import Tensor, nn
from torch.nn import functional

import tilework.torch as backend
from bench import provenance
from bench.checks import MeasurementError
from bench.results import show_and_save

Step = Callable[[], Tensor]
Settings = Callable[[], AbstractContextManager[object]]

#: PyTorch is timed twice to show the noise.
CONTENDERS: dict[str, Settings] = {
    "PyTorch": nullcontext,
    "again": nullcontext,
    "always": partial(backend.enable, always=True, strict=True),
    "default": backend.enable,
}
PRECISIONS = ("bf16", "autocast", "f32")
HEAD_WIDTH = 64
LONGEST = 1024
#: Long against the wait for the device at its end.
SAMPLE_SECONDS = 0.02
#: Between two right runs in bf16, whose roundings differ in every layer.
MOST_RELATIVE_ERROR = 0.05


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.queries_keys_values, self.projection = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        heads = self.queries_keys_values(self.attention_norm(x)).unflatten(-1, (3, -1, HEAD_WIDTH))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        x = x + self.projection(attended.transpose(1, 2).flatten(2))
        result: Tensor = x + self.down(functional.gelu(self.up(self.mlp_norm(x)), approximate="tanh"))
        return result


class Gpt2(nn.Module):
    def __init__(self, layers: int, width: int, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Parameter(0.02 * torch.randn(vocabulary, width))
        self.positions = nn.Parameter(0.02 * torch.randn(LONGEST, width))
        self.blocks = nn.Sequential(*(Block(width) for _ in range(layers)), nn.LayerNorm(width))

    def forward(self, tokens: Tensor) -> Tensor:
        x = functional.embedding(tokens, self.words) + self.positions[: tokens.shape[1]]
        return functional.linear(self.blocks(x), self.words)


@dataclass(frozen=True)
class Row:
    case: str
    #: Of one step, by contender.
    seconds: dict[str, float]

    def ratio(self, contender: str) -> float:
        return self.seconds["PyTorch"] / self.seconds[contender]

    def __str__(self) -> str:
        ratios = "".join(f"{self.ratio(name):>9.3f}" for name in ("always", "default", "again"))
        return f"{self.case:<40}{self.seconds['PyTorch'] * 1e6:>14.1f}{ratios}"


HEADING = f"{'Case':<40}{'PyTorch (µs)':>14}{'Always':>9}{'Default':>9}{'Again':>9}"


def make_step(model: Gpt2, tokens: Tensor, *, train: bool, autocast: bool) -> Step:
    """A step returns something that depends on all of its products."""
    precision = partial(torch.autocast, tokens.device.type, torch.bfloat16, autocast)
    # With a rate of 0 the optimiser does all of its work, and every step has the same right answer.
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.0, fused=True, capturable=tokens.is_cuda)
    targets = tokens.roll(-1, 1).flatten()

    def infer() -> Tensor:
        with torch.no_grad(), precision():
            logits: Tensor = model(tokens)
        return logits[:, -1]

    def learn() -> Tensor:
        optimiser.zero_grad()
        with precision():
            loss = functional.cross_entropy(model(tokens).flatten(0, 1), targets)
        loss.backward()
        optimiser.step()
        assert model.positions.grad is not None
        return model.positions.grad

    return learn if train else infer


def capture(step: Step) -> Step:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


def check(name: str, step: Step, expected: Tensor) -> None:
    step().fill_(torch.nan)
    error = float((step().float() - expected).norm() / expected.norm())
    if not error <= MOST_RELATIVE_ERROR:
        raise MeasurementError(f"{name}: the step's result is off by {error:.3g} of its size")


def time_steps(step: Step, count: int) -> float:
    """By the host's clock, since the host's share is part of the question."""
    # The first step after a switch chooses its routes anew.
    device = step().device
    wait = torch.cuda.synchronize if device.type == "cuda" else torch.cpu.synchronize
    wait()
    start = time.perf_counter()
    for _ in range(count):
        step()
    wait()
    return (time.perf_counter() - start) / count


def measure(case: str, steps: Mapping[str, Step], rounds: int) -> Row:
    expected = steps["PyTorch"]().float().clone()
    for name, settings in CONTENDERS.items():
        with settings():
            check(f"{case}, {name}", steps[name], expected)
    count = math.ceil(SAMPLE_SECONDS / time_steps(steps["PyTorch"], 2))
    samples: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    for _ in range(rounds):
        for name in random.sample(list(CONTENDERS), len(CONTENDERS)):
            with CONTENDERS[name]():
                samples[name].append(time_steps(steps[name], count))
    return Row(case, {name: median(seconds) for name, seconds in samples.items()})


def measure_eager_and_graph(case: str, step: Step, rounds: int) -> Iterator[Row]:
    backend.reset_stats()
    with backend.enable(always=True, strict=True, verify=True):
        on_gpu = step().is_cuda
    if not backend.stats().taken:
        raise MeasurementError(f"{case}: no call reached tilework")
    yield measure(f"{case}, eager", dict.fromkeys(CONTENDERS, step), rounds)
    if on_gpu:
        replays = {}
        for name, settings in CONTENDERS.items():
            with settings():
                replays[name] = capture(step)
        yield measure(f"{case}, graph", replays, rounds)


def model_rows(arguments: argparse.Namespace) -> Iterator[Row]:
    for precision in arguments.precisions:
        autocast = precision == "autocast"
        with torch.device(arguments.device):
            model = Gpt2(arguments.layers, arguments.width, arguments.vocabulary)
        model.to(torch.bfloat16 if precision == "bf16" else torch.float32)
        for task, size in product(arguments.tasks, arguments.sizes):
            batch, length = map(int, size.split("x"))
            tokens = torch.randint(arguments.vocabulary, (batch, length), device=arguments.device)
            step = make_step(model, tokens, train=task == "train", autocast=autocast)
            yield from measure_eager_and_graph(f"{task} {batch}×{length} {precision}", step, arguments.rounds)


def host_rows(arguments: argparse.Namespace) -> Iterator[Row]:
    """Products so small that the device waits for the host. On a GPU f32 is declined by default."""
    size = 128 if arguments.device == "cuda" else 8
    for name, dtype in (("bf16", torch.bfloat16), ("f32", torch.float32)):
        a, b = torch.randn(2, size, size, device=arguments.device, dtype=dtype)
        calls = {"mm": partial(torch.mm, a, b), "addmm": partial(torch.addmm, a[0], a, b)}
        for operator, call in calls.items():
            yield measure(f"one {operator} {size}³ {name}", dict.fromkeys(CONTENDERS, call), arguments.rounds)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench.gpt2", description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--tasks", nargs="+", choices=("train", "infer"), default=("train", "infer"))
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS[:2])
    parser.add_argument("--sizes", nargs="+", default=("8x1024", "1x128"), metavar="BATCHxLENGTH")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--width", type=int, default=768, help=f"a multiple of {HEAD_WIDTH}")
    parser.add_argument("--vocabulary", type=int, default=50257)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--json", type=Path, default=Path("build/bench/gpt2.json"))
    parser.add_argument("--commit", default=os.environ.get("TILEWORK_COMMIT"), help="for a tree without git")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    arguments = parser.parse_args(argv)
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA device")
    torch.manual_seed(0)
    device = torch.cuda.get_device_name() if arguments.device == "cuda" else "cpu"
    run = provenance.heading(arguments.commit, device, arguments.device)
    run["model"] = {name: getattr(arguments, name) for name in ("layers", "width", "vocabulary")}
    print(f"{device}; a ratio is PyTorch's time over the contender's\n{HEADING}")
    show_and_save(chain(host_rows(arguments), model_rows(arguments)), run, arguments.json)


if __name__ == "__main__":
    main()
