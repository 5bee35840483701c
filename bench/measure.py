"""Measures one case: verifies every contender, then times them interleaved in random order."""

import os
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from statistics import median

import torch

from bench.cases import Case, Contender, Tensors, Workload
from bench.checks import MeasurementError
from bench.machines import Clock, Machine, Recording
from bench.results import Row

WARM_UP_ROUNDS = 2
MOST_ROUNDS = 101
#: A CPU's peak is itself a measurement, and its clock varies with the load.
PEAK_MARGIN = 1.05
#: A peer whose one call takes longer would spend a minute or more on its rounds.
CRAWL_SECONDS = 1


def verify(recording: Recording, workload: Workload, *, of_peer: bool = False) -> None:
    """Checks the very calls that will be timed, starting from poisoned outputs."""
    outputs = recording.replay()
    for output in (outputs,) if isinstance(outputs, torch.Tensor) else outputs:
        output.fill_(torch.nan if output.is_floating_point() else torch.iinfo(output.dtype).min)
    workload.check(recording.replay(), of_peer=of_peer)


def interleave(machine: Clock, recordings: Mapping[str, Recording], rounds: int) -> dict[str, float]:
    """Each contender's median time, so that all of them see the same drift in clock and temperature."""
    order = [name for _ in range(rounds) for name in random.sample(list(recordings), len(recordings))]
    samples = list(zip(order, machine.time([recordings[name] for name in order]), strict=True))
    return {name: median(seconds for timed, seconds in samples if timed == name) for name in recordings}


@contextmanager
def noting_failure(errors: list[str], who: str) -> Iterator[None]:
    """Whatever goes wrong in one place, the rest of the run is still worth its time."""
    try:
        yield
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        errors.append(f"{who}: {reason or type(error).__name__}")


def _crawls(machine: Machine, contender: Contender, tensors: Tensors, row: Row) -> bool:
    """Times one call, and keeps that as the contender's time if there can be no more."""
    with contender.settings():
        (seconds,) = machine.time([Recording(lambda: contender.call(tensors), 1)])
    if seconds > CRAWL_SECONDS:
        row.peers[contender.name] = seconds
        row.timed_once.append(contender.name)
    return seconds > CRAWL_SECONDS


def _record_verified(
    machine: Machine, workload: Workload, rotation: Sequence[Tensors], contender: Contender, row: Row
) -> dict[str, Recording]:
    """The contender's recording under its name, or nothing and a note in the row."""
    # After a fault every contender would fail, and only the first is to blame.
    if row.errors and not machine.usable():
        return {}
    with noting_failure(row.errors, contender.name):
        if not (contender.may_crawl and _crawls(machine, contender, rotation[0], row)):
            recording = machine.record(contender, rotation)
            try:
                verify(recording, workload, of_peer=contender in workload.peers)
            except MeasurementError as error:
                if not contender.may_err:
                    raise
                row.inaccurate[contender.name] = str(error).partition(";")[0]
            return {contender.name: recording}
    return {}


def _rounds(
    machine: Machine, workload: Workload, recordings: Mapping[str, Recording], estimates: Mapping[str, float]
) -> int:
    round_seconds = sum(estimates[name] * recording.calls for name, recording in recordings.items())
    return min(max(round(machine.seconds_per_case / round_seconds), workload.least_rounds), MOST_ROUNDS)


def _is_possible(row: Row, name: str, seconds: float) -> bool:
    if row.peak_flops and row.flops > PEAK_MARGIN * row.peak_flops * seconds:
        row.errors.append(f"{name}: {seconds:.3g} s is a rate above the peak of {row.peak_flops:.3g} FLOP/s")
        return False
    return True


def _fill(row: Row, case: Case, machine: Machine, skip_compiled: bool) -> None:
    row.kernel = case.plans(machine.device)[0].kernel
    workload = case.workload(machine.device)
    rotation = machine.rotation(workload)
    recordings = _record_verified(machine, workload, rotation, workload.ours, row)
    if not recordings:
        return
    for peer in workload.peers:
        if not peer.installed:
            row.absent.append(peer.name)
        elif not (peer.compiled and skip_compiled):
            recordings |= _record_verified(machine, workload, rotation, peer, row)
        elif peer.counts:
            row.skipped.append(peer.name)
    accurate = recordings.keys() - row.inaccurate.keys()
    rivals = [peer.name for peer in workload.peers if peer.counts and peer.name in accurate]

    # Ours is worth timing even if no peer ran.
    estimates = interleave(machine, recordings, WARM_UP_ROUNDS)
    fastest = min(rivals, key=estimates.__getitem__, default=workload.ours.name)
    rounds = _rounds(machine, workload, recordings, estimates)
    times = interleave(machine, recordings | {"again": recordings[fastest]}, rounds)
    row.noise = abs(times.pop("again") / times[fastest] - 1)

    row.peak_flops = machine.peak_flops(case.arithmetic)
    for name, seconds in times.items():
        if not _is_possible(row, name, seconds):
            continue
        if name == workload.ours.name:
            row.seconds = seconds
        else:
            (row.peers if name in rivals else row.shown)[name] = seconds
    if not rivals:
        raise MeasurementError("no peer ran")


def measure(machine: Machine, case: Case, *, moved: bool = False, skip_compiled: bool = False) -> Row:
    """Never raises for a failure of the case: the row's errors say what happened."""
    row = Row(case.name, moved, case.flops)
    with noting_failure(row.errors, "case"):
        _fill(row, case, machine, skip_compiled)
    return row


def _fill_ranking(rows: Sequence[Row], case: Case, machine: Machine, peer_name: str | None) -> None:
    workload = case.workload(machine.device)
    rotation = machine.rotation(workload)
    recordings: dict[str, Recording] = {}
    for row in rows:
        recordings |= _record_verified(machine, workload, rotation, workload.with_kernel(row.kernel), row)
        if row.errors and not machine.usable():
            return
    for peer in workload.peers:
        if peer.name == peer_name:
            recordings |= _record_verified(machine, workload, rotation, peer, rows[0])
    if not recordings:
        return
    rounds = _rounds(machine, workload, recordings, interleave(machine, recordings, WARM_UP_ROUNDS))
    times = interleave(machine, recordings, rounds)
    for row in rows:
        if row.kernel in times and _is_possible(row, row.kernel, times[row.kernel]):
            row.seconds = times[row.kernel]
            row.peers = {name: seconds for name, seconds in times.items() if name == peer_name}


def rank(machine: Machine, case: Case, measured: Row, count: int) -> list[Row]:
    """The planner's first `count` kernels in its order, timed together with the case's best peer."""

    def blank(number: int, kernel: str) -> Row:
        return Row(f"  choice {number}", measured.moved, case.flops, kernel, peak_flops=measured.peak_flops)

    rows = [blank(1, measured.kernel)]
    with noting_failure(rows[0].errors, "ranking"):
        plans = case.plans(machine.device, count)
        rows += [blank(number, plan.kernel) for number, plan in enumerate(plans[1:], 2)]
        peer = None if measured.best_peer in measured.timed_once else measured.best_peer
        _fill_ranking(rows, case, machine, peer)
    return rows


def compile_ahead(machine: Machine, cases: Iterable[Case], kernels_each: int) -> None:
    """Compiles the cases' kernels on all cores. A failure will recur, and be reported, when its case runs."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case in cases:
            with suppress(Exception):
                for plan in case.plans(machine.device, kernels_each):
                    pool.submit(plan.prepare)


def describe(machine: Machine) -> str:
    return machine.description
