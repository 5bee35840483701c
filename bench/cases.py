"""What an operator gives the harness: groups of cases, each with its tensors, reference and contenders."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol

import torch

import tilework as tw
from bench.results import Bar

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Contender:
    name: str
    call: Callable[[Tensors], torch.Tensor]
    #: Entered around the calls, to switch a library's global settings.
    settings: Callable[[], AbstractContextManager[object]] = nullcontext
    #: False for a peer that is shown, but that the bars do not refer to.
    counts: bool = True
    compiled: bool = False
    #: Its library may fall back on a loop that takes seconds, so one call is timed before any more are made.
    may_crawl: bool = False


@dataclass(frozen=True)
class Workload:
    """A case made real on a device."""

    #: Inputs and outputs. The harness copies them all to rotate past a GPU's cache.
    tensors: Tensors
    #: The least of them that any contender touches.
    touched_bytes: int
    #: The right result, in f64.
    reference: torch.Tensor
    #: What rounding in the accumulator may add to an element's error, for results of about unit size.
    accumulation_error: float
    ours: Contender
    peers: Sequence[Contender]
    #: Ours, with the kernel of that name.
    with_kernel: Callable[[str], Contender]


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
