"""What an operator gives the harness: groups of cases, each with its tensors, reference and contenders."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Protocol

import torch

import tilework as tw
from bench.checks import Check, Result
from bench.results import Bar

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Contender:
    name: str
    call: Callable[[Tensors], Result]
    #: Entered around the calls, to switch a library's global settings.
    settings: Callable[[], AbstractContextManager[object]] = nullcontext
    #: False for a peer that is shown, but that the bars do not refer to.
    counts: bool = True
    compiled: bool = False
    #: Its library may fall back on a loop that takes seconds, so one call is timed before any more are made.
    may_crawl: bool = False
    #: Its method is not accurate on all data. Where its result is wrong, it is shown but does not count.
    may_err: bool = False
    installed: bool = True


@dataclass(frozen=True)
class Workload:
    """A case made real on a device."""

    #: Inputs and outputs. The harness copies them all to rotate past a GPU's cache.
    tensors: Tensors
    #: The least of them that any contender touches.
    touched_bytes: int
    check: Check
    ours: Contender
    peers: Sequence[Contender]
    #: Ours, with the kernel of that name.
    with_kernel: Callable[[str], Contender]
    least_rounds: int = 9

    def showing_kernel(self, kernel: str) -> "Workload":
        """The same with another of our kernels beside the peers."""
        shown = replace(self.with_kernel(kernel), name=f"tilework's {kernel} kernel", counts=False)
        return replace(self, peers=[*self.peers, shown])


class Case(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def arithmetic(self) -> str:
        """The type or precision whose peak rate bounds the case."""

    @property
    def flops(self) -> int: ...

    def moved(self, by: int) -> "Case":
        """The same case with larger sizes, which shows whether the planner knows only the stated ones."""

    def plans(self, device: torch.device, count: int = 1) -> list[tw.Plan]:
        """The default plan, then the planner's next choices, up to `count` in all."""

    def workload(self, device: torch.device) -> Workload: ...


@dataclass(frozen=True)
class Group:
    name: str
    device_type: str
    cases: Sequence[Case]
    first: Bar | None = None
    final: Bar | None = None
    #: Whether its cases are run again with larger sizes.
    moves: bool = True
    #: After so long a case is given up.
    timeout_seconds: float = 180
