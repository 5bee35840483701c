"""A command that is killed loses no output, and a later one removes what it left."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from .command import COMMAND, tilework

SLOW = ("distance", "x.npy", "--metric", "minkowski", "-p", "7", "--device", "cpu", "-o", "d.npy")
QUICK = ("gemm", "a.npy", "a.npy", "--device", "cpu", "-o", "e.npy")


def large_temporary():
    """The folder first holds an empty one for a moment, to try whether it can be written."""
    for path in Path().glob(".tilework-*"):
        with suppress(FileNotFoundError):
            if path.stat().st_size > 1 << 20:
                return path
    return None


def test_a_temporary_is_removed_only_once_its_writer_is_dead():
    np.save("x.npy", np.random.default_rng(0).normal(size=(4000, 2000)).astype(np.float32))
    np.save("a.npy", np.ones((2, 2), np.float32))
    Path("d.npy").write_text("an earlier result")
    with subprocess.Popen([COMMAND, *SLOW], stdout=subprocess.DEVNULL) as process:
        try:
            while not (temporary := large_temporary()):
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            os.utime(temporary, (0, 0))
            tilework(*QUICK)
            assert temporary.exists()
        finally:
            process.kill()
    assert Path("d.npy").read_text() == "an earlier result"
    assert temporary.exists()
    os.utime(temporary, (0, 0))
    tilework(*QUICK)
    assert sorted(map(str, Path().iterdir())) == ["a.npy", "d.npy", "e.npy", "x.npy"]
