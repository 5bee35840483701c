"""Tuning, and packs of precompiled kernels. The library does the work; this shows its progress."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import overload

from tilework import _core
from tilework._plans import plan_call

FileName = str | os.PathLike[str]
Progress = Callable[[str, float], object]


@contextmanager
def _reporting(progress: Progress | None) -> Iterator[Progress]:
    """The caller's function, or else one that keeps a status line on a terminal."""
    on_terminal = progress is None and sys.stderr is not None and sys.stderr.isatty()

    def show(line: str) -> None:
        if on_terminal:
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)

    if progress is not None and not callable(progress):
        raise TypeError(f"progress is {progress!r}; it must be a function of a stage and a share")
    try:
        yield progress or (lambda stage, share: show(f"{stage}: {share:.0%}"))
    finally:
        show("")


def _warn_of_failures(result: _core.TuningResult) -> None:
    faults = [f"{trial.kernel} failed: {trial.failure}" for trial in result.trials if trial.failure]
    for fault in [result.error] if result.error else faults:
        warnings.warn(f"tuning {result.problem}: {fault}", RuntimeWarning, stacklevel=3)


@overload
def tune(
    recording: FileName, /, *, device: object = None, progress: Progress | None = None
) -> list[_core.TuningResult]: ...
@overload
def tune(
    operator: Callable[..., object], /, *args: object, progress: Progress | None = None, **kwargs: object
) -> _core.TuningResult: ...
def tune(
    subject: FileName | Callable[..., object],
    /,
    *args: object,
    progress: Progress | None = None,
    **kwargs: object,
) -> _core.TuningResult | list[_core.TuningResult]:
    """Verifies and times the kernels for `operator(*args, **kwargs)`, and has later calls take the winner.

    It works on arrays of its own, so the arguments are neither read nor written. `kernel` narrows the
    default's rivals. A kernel that fails its verification cannot win, and raises a `RuntimeWarning`.

    Given the file that `TILEWORK_RECORD` has written, it tunes each problem in it, on `device` or else the
    best one present, and returns a list.

    Args:
        progress: Takes a stage and the share of it that is done. By default a terminal shows them.
    """
    with _reporting(progress) as report:
        if not isinstance(subject, str | os.PathLike):
            result = _core.tune(plan_call("tune", subject, args, kwargs), report)
            _warn_of_failures(result)
            return result
        if args or kwargs.keys() - {"device"}:
            raise TypeError("tune: a recording takes no arguments but device and progress")
        results = _core.tune_recording(os.fspath(subject), kwargs.get("device"), report)
    for result in results:
        _warn_of_failures(result)
    return results


def tuning_file() -> Path | None:
    """Where winners are kept, or None if they last only as long as the process."""
    return Path(name) if (name := _core.tuning_file()) else None


def use_tuning_file(path: FileName | None) -> None:
    """Forgets the winners in use and takes those of this file, which need not exist. None is no file."""
    _core.use_tuning_file("" if path is None else os.fspath(path))


def compile_pack(
    recordings: FileName | Sequence[FileName],
    targets: str | Sequence[str],
    path: FileName,
    *,
    progress: Progress | None = None,
) -> _core.PackSummary:
    """Compiles the kernels that the recorded problems take on each target into one file. It needs no GPU.

    A target may name a number of multiprocessors, as "sm_90a:114" does. An earlier pack serves as a
    recording, and keeps its own targets if the list is empty. `progress` is as for `tune`.
    """
    files = [recordings] if isinstance(recordings, str | os.PathLike) else recordings
    names = [targets] if isinstance(targets, str) else list(targets)
    with _reporting(progress) as report:
        return _core.compile_pack([os.fspath(file) for file in files], names, os.fspath(path), report)


def load_pack(path: FileName) -> None:
    """From now on the pack's kernels need no compiler."""
    _core.load_pack(os.fspath(path))
