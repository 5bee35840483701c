"""Keeps what the rewriter did with the graphs of `torch.compile`."""

from collections import deque

from tilework._graph import Report

_reports: deque[Report] = deque(maxlen=256)


def record(report: Report) -> None:
    _reports.append(report)


def reports(clear: bool = False) -> list[Report]:
    """One for each of the last 256 graphs with a product that `backend="tilework"` compiled, oldest first.

    A backward graph is compiled when it first runs.
    """
    found = list(_reports)
    if clear:
        _reports.clear()
    return found
