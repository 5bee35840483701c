"""Judges the cost model on random products: `python -m bench.shapes SEED`."""

import argparse
import json
import math
import os
import random
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import torch
from matplotlib.figure import Figure

import tilework as tw
from bench import provenance
from bench.machines import FlushedGpu, Machine
from bench.measure import interleave, noting_failure, verify
from bench.operators.gemm import Gemm
from bench.report import MOVED_COLOUR, STATED_COLOUR, chart_style

LARGEST = 16384
MULTIPLE = 64
ROUNDS = 5
SLOW = 0.8


@dataclass
class Outcome:
    case: str
    rounded: bool
    #: Seconds by kernel. The default comes first.
    kernels: dict[str, float] = field(default_factory=dict)
    peers: dict[str, float] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return next(iter(self.kernels.values()))

    @property
    def ratio(self) -> float:
        return min(self.peers.values()) / self.seconds

    @property
    def over_best(self) -> float:
        return self.seconds / min(self.kernels.values())


def draw(seed: int, count: int) -> list[tuple[Gemm, bool]]:
    """Sizes are log-uniform. With each case comes whether they were rounded up, as every other's are."""
    generator = random.Random(seed)

    def case(multiple: int) -> Gemm:
        m, n, k = (math.ceil(round(LARGEST ** generator.random()) / multiple) * multiple for _ in range(3))
        return Gemm(m, n, k, layout=(generator.choice(["mk", "km"]), generator.choice(["nk", "kn"])))

    return [(case(MULTIPLE if index % 2 else 1), bool(index % 2)) for index in range(count)]


def shortlist(plan: tw.Plan, count: int) -> list[str]:
    """The planner's first `count` kernels, and its favourite of each other tile with matrix instructions."""
    names = [plan.kernel, *(other.kernel for other in plan.rejected if other.applicable)]
    by_tile = {name.partition("_cluster")[0].partition("_s")[0]: name for name in reversed(names)}
    others = [name for name in names[count:] if name in by_tile.values() and "fma" not in name]
    return names[:count] + (others if count > 1 else [])


def _compile_ahead(cases: Sequence[Gemm], device: torch.device, count: int) -> list[list[str]]:
    lists = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case in cases:
            explain = partial(tw.explain, tw.gemm, **case.arguments(case.tensors(device)))
            lists.append(shortlist(explain(), count))
            for name in lists[-1]:
                pool.submit(explain(kernel=name).prepare)
    return lists


def judge(machine: Machine, case: Gemm, kernels: Sequence[str], outcome: Outcome) -> None:
    workload = case.workload(machine.device)
    rotation = machine.rotation(workload)
    recordings = {}
    for contender in (*map(workload.with_kernel, kernels), *workload.peers):
        with noting_failure(outcome.errors, contender.name):
            recording = machine.record(contender, rotation)
            verify(recording, workload, of_peer=contender.name not in kernels)
            recordings[contender.name] = recording
    for name, seconds in interleave(machine, recordings, ROUNDS).items():
        (outcome.kernels if name in kernels else outcome.peers)[name] = seconds


def summary(outcomes: Sequence[Outcome]) -> list[str]:
    """A Markdown table of those that have no error."""
    lines = [
        f"| Shapes | Count | Default over our best | At worst | Mean ratio | Least | Under {SLOW} |",
        "| --- | --: | --: | --: | --: | --: | --: |",
    ]
    for name, kinds in (("Rounded", [True]), ("Others", [False]), ("All", [True, False])):
        if part := [each for each in outcomes if each.rounded in kinds and not each.errors]:
            overs, ratios = [each.over_best for each in part], [each.ratio for each in part]
            lines.append(
                f"| {name} | {len(part)} | {geometric_mean(overs):.3f} | {max(overs):.2f} | "
                f"{geometric_mean(ratios):.3f} | {min(ratios):.2f} | {sum(each < SLOW for each in ratios)} |"
            )
    return lines


def draw_chart(outcomes: Sequence[Outcome], path: Path) -> None:
    with chart_style():
        figure = Figure(figsize=(8, 3.2), layout="constrained")
        axes = figure.subplots()
        for label, rounded, colour in (
            ("multiples of 64", True, STATED_COLOUR),
            ("others", False, MOVED_COLOUR),
        ):
            part = [each for each in outcomes if each.rounded == rounded and not each.errors]
            axes.scatter(
                [each.seconds * 1e6 for each in part], [each.ratio for each in part], 12, colour, label=label
            )
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", yscale="log", xlabel="Our time (µs)", ylabel="cuBLAS's time over ours")
        axes.set_yticks([SLOW, 1, 2, 4, 8], [str(SLOW), "1", "2", "4", "8"])
        axes.tick_params(axis="y", which="minor", left=False, labelleft=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
        figure.savefig(path, metadata={"Date": None})


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if a kernel failed."""
    parser = argparse.ArgumentParser(prog="python -m bench.shapes", description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=200, help="of shapes (200)")
    parser.add_argument("--kernels", type=int, default=12, metavar="N", help="the planner's first N (12)")
    parser.add_argument("--json", type=Path, default=Path("build", "bench", "shapes.json"))
    parser.add_argument("--chart", type=Path, help="write a chart to this .svg file")
    arguments = parser.parse_args(argv)
    if arguments.count < 1 or arguments.kernels < 1:
        parser.error("--count and --kernels must be at least 1")
    try:
        machine = FlushedGpu()
    except tw.Unsupported as error:
        parser.error(str(error))
    drawn = draw(arguments.seed, arguments.count)
    lists = _compile_ahead([case for case, _ in drawn], machine.device, arguments.kernels)
    outcomes = []
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    try:
        for (case, rounded), kernels in zip(drawn, lists, strict=True):
            outcome = Outcome(case.name, rounded)
            judge(machine, case, kernels, outcome)
            outcomes.append(outcome)
            figures = "; ".join(outcome.errors) or (
                f"{outcome.seconds * 1e6:9.2f} µs {outcome.ratio:5.2f} {outcome.over_best:5.2f} {kernels[0]}"
            )
            print(f"{case.name:40} {figures}", flush=True)
    finally:
        about = provenance.heading(os.environ.get("TILEWORK_COMMIT"), machine.description, "cuda")
        about |= {"seed": arguments.seed, "shapes": list(map(asdict, outcomes))}
        arguments.json.write_text(json.dumps(about, indent=1), encoding="utf-8")
    print("", *summary(outcomes), sep="\n")
    if arguments.chart:
        draw_chart(outcomes, arguments.chart)
    return int(any(outcome.errors for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
