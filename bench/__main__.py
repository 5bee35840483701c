"""Verifies and times groups of cases against their peers: `python -m bench GROUP...`."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from bench import groups, provenance
from bench.cases import Case, Group
from bench.machines import Cpu, Gpu, Machine
from bench.measure import compile_ahead, describe, measure, rank
from bench.memory import MemoryGroup, measure_memory
from bench.results import Footprint, GroupResult, Row, Run
from bench.tables import (
    FOOTPRINT_COLUMNS,
    ROW_COLUMNS,
    SUMMARY_COLUMNS,
    footprint_cells,
    row_cells,
    summary_cells,
    terminal_line,
)
from bench.worker import Worker, WorkerError

GROUPS = {group.name: group for group in groups.GROUPS}
MACHINES: dict[str, Callable[[], Machine]] = {"cuda": Gpu, "cpu": Cpu}
MOVE = 64


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("groups", nargs="+", choices=GROUPS, metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--json", type=Path, help="where to write the figures (build/bench/GROUPS.json)")
    parser.add_argument(
        "--commit",
        default=os.environ.get("TILEWORK_COMMIT"),
        help="the commit to record, for a tree without git (or set TILEWORK_COMMIT)",
    )
    parser.add_argument(
        "--skip-compiled", action="store_true", help="leave out torch.compile, which tunes for minutes"
    )
    parser.add_argument("--skip-moved", action="store_true", help=f"leave out the sizes moved by {MOVE}")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run the cases whose stated name has this text"
    )
    parser.add_argument(
        "--all-kernels", type=int, default=0, metavar="N", help="also time the planner's first N kernels"
    )
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="give a case up after this long (mostly 180)"
    )
    return parser


def _variants(group: Group, arguments: argparse.Namespace) -> dict[bool, list[Case]]:
    """The cases to run, by whether their sizes are moved."""
    stated = [case for case in group.cases if arguments.only in case.name]
    return (
        {False: stated}
        if arguments.skip_moved or not group.moves
        else {False: stated, True: [case.moved(MOVE) for case in stated]}
    )


def _show(*rows: Row) -> None:
    for row in rows:
        print(terminal_line(ROW_COLUMNS, row_cells(row)), flush=True)


def _measure_group(
    group: Group, result: GroupResult, worker: Worker, arguments: argparse.Namespace
) -> Iterator[None]:
    """Fills `result`, and pauses whenever there is more in it to save."""
    for moved, cases in _variants(group, arguments).items():
        print(f"\n{group.name}, {'moved' if moved else 'stated'} sizes: {result.device}")
        print(terminal_line(ROW_COLUMNS, list(ROW_COLUMNS)), flush=True)
        for case in cases:
            try:
                row = worker.call(measure, case, moved=moved, skip_compiled=arguments.skip_compiled)
            except WorkerError as error:
                row = Row(case.name, moved, case.flops, errors=[str(error)])
            result.rows.append(row)
            _show(row)
            yield
            if arguments.all_kernels > 0 and row.seconds:
                try:
                    ranking = worker.call(rank, case, row, arguments.all_kernels)
                except WorkerError as error:
                    ranking = [Row("  other choices", moved, case.flops, errors=[str(error)])]
                result.rankings[case.name] = ranking
                _show(*ranking)
                yield


def _measure_memory(
    group: MemoryGroup, result: GroupResult, worker: Worker, arguments: argparse.Namespace
) -> Iterator[None]:
    """As `_measure_group`."""
    print(f"\n{group.name}: {result.device}")
    print(terminal_line(FOOTPRINT_COLUMNS, list(FOOTPRINT_COLUMNS)), flush=True)
    for case in (case for case in group.cases if arguments.only in case.name):
        # The CPU's figure is the peak of a whole process, so each case gets a new one.
        if group.device_type == "cpu":
            worker.stop()
        try:
            footprint = worker.call(measure_memory, case)
        except WorkerError as error:
            footprint = Footprint(case.name, errors=[str(error)])
        result.footprints.append(footprint)
        print(terminal_line(FOOTPRINT_COLUMNS, footprint_cells(footprint)), flush=True)
        yield


def _measure_groups(
    chosen: Sequence[Group], worker: Worker, run: Run, path: Path, arguments: argparse.Namespace
) -> None:
    """All of `chosen` are for the worker's kind of device."""
    device = worker.call(describe)
    timed = [group for group in chosen if not isinstance(group, MemoryGroup)]
    cases = [case for group in timed for cases in _variants(group, arguments).values() for case in cases]
    with suppress(WorkerError):
        worker.call_patiently(compile_ahead, cases, max(arguments.all_kernels, 1))
    for group in chosen:
        result = GroupResult(group.name, device, group.first, group.final)
        run.groups.append(result)
        steps = (
            _measure_memory(group, result, worker, arguments)
            if isinstance(group, MemoryGroup)
            else _measure_group(group, result, worker, arguments)
        )
        for _ in steps:
            run.save(path)
        result.finished = all(arguments.only in case.name for case in group.cases)
        run.save(path)


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 1 if a case failed. A missed bar is a result, not a failure."""
    parser = _parser()
    arguments = parser.parse_args(argv)
    chosen = [GROUPS[name] for name in dict.fromkeys(arguments.groups)]
    path = arguments.json or Path("build", "bench", "-".join(group.name for group in chosen) + ".json")
    chosen = [group for group in chosen if _variants(group, arguments)[False]]
    if not chosen:
        parser.error(f"no case of these groups has {arguments.only!r} in its name")

    kinds = dict.fromkeys(group.device_type for group in chosen)
    run = Run(arguments.commit or provenance.commit(), str(date.today()), provenance.versions(set(kinds)))
    for kind in kinds:
        of_kind = [group for group in chosen if group.device_type == kind]
        worker = Worker(MACHINES[kind], arguments.timeout or max(group.timeout_seconds for group in of_kind))
        try:
            _measure_groups(of_kind, worker, run, path, arguments)
        except WorkerError as error:
            parser.error(str(error))
        finally:
            worker.stop()

    if summary := summary_cells(run.groups):
        print()
        for cells in (list(SUMMARY_COLUMNS), *summary):
            print(terminal_line(SUMMARY_COLUMNS, cells))
    print(f"\nWrote {path}")
    tables = [rows for group in run.groups for rows in (group.rows, *group.rankings.values())]
    footprints = [footprint for group in run.groups for footprint in group.footprints]
    return int(any(row.errors for rows in tables for row in rows) or any(each.errors for each in footprints))


if __name__ == "__main__":
    sys.exit(main())
