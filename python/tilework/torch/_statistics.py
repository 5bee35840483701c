"""The record of which calls tilework ran, and why it left the others to PyTorch."""

from collections import Counter, defaultdict
from dataclasses import dataclass

#: By operator name.
taken: defaultdict[str, int] = defaultdict(int)
#: By operator name and reason.
declined: defaultdict[tuple[str, str], int] = defaultdict(int)


@dataclass(frozen=True)
class Stats:
    """Counts of calls. An operator's `out=` form counts under its plain name; `addmm_` has its own."""

    taken: Counter[str]
    declined: Counter[str]
    #: The declined calls by operator and reason, as in "mm: the type is torch.complex64".
    reasons: Counter[str]

    def __str__(self) -> str:
        lines = [f"{count:>8} taken     {name}" for name, count in self.taken.most_common()]
        lines += [f"{count:>8} declined  {reason}" for reason, count in self.reasons.most_common()]
        return "\n".join(lines) or "no calls"


def stats() -> Stats:
    """A copy of the counts of all threads, since the process began or `reset_stats` was called."""
    counts = Stats(Counter(taken.copy()), Counter(), Counter())
    for (name, reason), count in declined.copy().items():
        counts.declined[name] += count
        counts.reasons[f"{name}: {reason}"] += count
    return counts


def reset_stats() -> None:
    """Sets every count to 0."""
    taken.clear()
    declined.clear()
