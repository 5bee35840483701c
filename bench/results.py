"""A run's figures, their summary against the bars, and their JSON form."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any


@dataclass(frozen=True)
class Bar:
    """The least geometric mean of a group's ratios, and the least for any one case."""

    mean: float
    least: float = 0
    #: The least share of the hardware's peak rate for any one case.
    of_peak: float = 0

    def __str__(self) -> str:
        least = f" ({self.least:.2f})" if self.least else ""
        return f"{self.mean:.2f}{least}" + (f", {self.of_peak:.0%} of peak" if self.of_peak else "")


@dataclass
class Row:
    """One case. Times are median seconds per call."""

    case: str
    moved: bool
    flops: int
    kernel: str = ""
    seconds: float | None = None
    peers: dict[str, float] = field(default_factory=dict)
    #: Peers that the bars do not refer to.
    shown: dict[str, float] = field(default_factory=dict)
    #: The relative difference between two timings of one peer.
    noise: float | None = None
    peak_flops: float | None = None
    #: Peers that would count, but that the run left out on request.
    skipped: list[str] = field(default_factory=list)
    #: Peers so slow that their time is that of one call, unverified.
    timed_once: list[str] = field(default_factory=list)
    #: Peers that are not installed.
    absent: list[str] = field(default_factory=list)
    #: Peers that are only shown because their results are wrong on this data, and how wrong.
    inaccurate: dict[str, str] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    @property
    def of_peak(self) -> float | None:
        return self.flops / self.seconds / self.peak_flops if self.seconds and self.peak_flops else None

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=self.peers.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The best peer's time over ours."""
        return min(self.peers.values()) / self.seconds if self.peers and self.seconds else None


@dataclass
class Footprint:
    """The memory of one search."""

    case: str
    input_bytes: int | None = None
    #: The most that the call held beyond its inputs, its outputs included.
    extra_bytes: int | None = None
    #: What all the distances would take in f32.
    matrix_bytes: int | None = None
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    mean: float | None
    least: float | None
    #: Why the figures cannot be held against a bar, if they cannot.
    gap: str = ""
    least_of_peak: float = 0

    def verdict(self, bar: Bar) -> str:
        if self.gap or self.mean is None or self.least is None:
            return "unjudged"
        met = self.mean >= bar.mean and self.least >= bar.least and self.least_of_peak >= bar.of_peak
        return "met" if met else "missed"


def summarise(rows: list[Row]) -> Summary:
    ratios = [row.ratio for row in rows if row.ratio is not None]
    gap = ""
    if failed := sum(bool(row.errors) for row in rows):
        gap = f"{failed} of {len(rows)} cases failed"
    elif any(row.skipped for row in rows):
        gap = "compiled peers skipped"
    elif absent := sorted({name for row in rows for name in row.absent}):
        gap = f"without {', '.join(absent)}"
    if not ratios:
        return Summary(None, None, gap)
    return Summary(geometric_mean(ratios), min(ratios), gap, min(row.of_peak or 0 for row in rows))


@dataclass
class GroupResult:
    name: str
    device: str
    first: Bar | None
    final: Bar | None
    rows: list[Row] = field(default_factory=list)
    #: False while cases are outstanding, as they stay in the file of a run that was cut short.
    finished: bool = False
    #: For each case, the planner's first choices, if they were timed.
    rankings: dict[str, list[Row]] = field(default_factory=dict)
    #: In place of rows, in a group that measures memory.
    footprints: list[Footprint] = field(default_factory=list)

    def summaries(self) -> dict[str, Summary]:
        """The stated sizes and the moved ones, apart."""
        summaries = {}
        for sizes, moved in (("stated", False), ("moved", True)):
            if rows := [row for row in self.rows if row.moved == moved]:
                summary = summarise(rows)
                summaries[sizes] = (
                    summary if self.finished else Summary(summary.mean, summary.least, "cut short")
                )
        return summaries


@dataclass
class Run:
    commit: str
    date: str
    versions: dict[str, str]
    groups: list[GroupResult] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        partial.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
        partial.replace(path)

    @staticmethod
    def load(path: Path) -> "Run":
        run = json.loads(path.read_text(encoding="utf-8"))
        return Run(**run | {"groups": [_load_group(group) for group in run["groups"]]})


def _load_group(group: dict[str, Any]) -> GroupResult:
    first, final = (group[bar] and Bar(**group[bar]) for bar in ("first", "final"))
    rows = [Row(**row) for row in group["rows"]]
    rankings = {case: [Row(**row) for row in ranked] for case, ranked in group.get("rankings", {}).items()}
    footprints = [Footprint(**footprint) for footprint in group.get("footprints", [])]
    return GroupResult(
        group["name"], group["device"], first, final, rows, group["finished"], rankings, footprints
    )


def show_and_save(rows: Iterable[Any], run: dict[str, object], path: Path) -> None:
    """Prints each row, a dataclass, and saves the run so far, which then survives being cut short."""
    path.parent.mkdir(parents=True, exist_ok=True)
    measured = []
    for row in rows:
        print(row, flush=True)
        measured.append(asdict(row))
        path.write_text(json.dumps(run | {"rows": measured}, indent=1), encoding="utf-8")
    print(f"\nWrote {path}")
