"""Measures the memory that a search takes beyond its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.cases import Group
from bench.machines import Machine
from bench.measure import noting_failure
from bench.operators.neighbours import Search
from bench.results import Footprint

_F32_BYTES = 4


@dataclass(frozen=True)
class MemoryGroup(Group):
    """Its cases are run once each and verified, but not timed."""

    cases: Sequence[Search]


def measure_memory(machine: Machine, case: Search) -> Footprint:
    """Never raises for a failure of the case: the footprint's errors say what happened."""
    footprint = Footprint(case.name, matrix_bytes=_F32_BYTES * case.m * case.n)
    with noting_failure(footprint.errors, "case"):
        tensors = case.tensors(machine.device)
        footprint.input_bytes = sum(tensor.nbytes for tensor in tensors.values())
        result, extra_bytes = machine.with_peak_bytes(lambda: case.operator(**case.arguments(tensors)))
        case.check(tensors)(result, of_peer=False)
        footprint.extra_bytes = extra_bytes
    return footprint
