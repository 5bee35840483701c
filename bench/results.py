"""A run's figures, their summary against the bars, and their JSON form."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any


@dataclass(frozen=True)
class Bar:
    """The least geometric mean of a group's ratios, and the least for any one case."""

    mean: float
    least: float = 0

    def __str__(self) -> str:
        return f"{self.mean:.2f} ({self.least:.2f})" if self.least else f"{self.mean:.2f}"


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
    errors: list[str] = field(default_factory=list)

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=self.peers.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """The best peer's time over ours."""
        return min(self.peers.values()) / self.seconds if self.peers and self.seconds else None


@dataclass(frozen=True)
class Summary:
    mean: float | None
    least: float | None
    #: Why the figures cannot be held against a bar, if they cannot.
    gap: str = ""

    def verdict(self, bar: Bar) -> str:
        if self.gap or self.mean is None or self.least is None:
            return "unjudged"
        return "met" if self.mean >= bar.mean and self.least >= bar.least else "missed"


def summarise(rows: list[Row]) -> Summary:
    ratios = [row.ratio for row in rows if row.ratio is not None]
    gap = ""
    if failed := sum(bool(row.errors) for row in rows):
        gap = f"{failed} of {len(rows)} cases failed"
    elif any(row.skipped for row in rows):
        gap = "compiled peers skipped"
    return Summary(geometric_mean(ratios), min(ratios), gap) if ratios else Summary(None, None, gap)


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
    return GroupResult(group["name"], group["device"], first, final, rows, group["finished"], rankings)
