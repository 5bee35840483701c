"""Runs the built command, and says which devices it can use."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("TILEWORK_COMMAND", ROOT / "build/bin/tilework")).resolve()


@dataclass
class Outcome:
    output: str
    errors: str

    def json(self):
        return json.loads(self.output)


def tilework(*arguments, status=0, environment=None, **options):
    """Runs the command in the current folder and checks its exit status."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=os.environ | (environment or {}),
        check=False,
        **options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return Outcome(done.stdout, done.stderr)


def refusal(*arguments):
    """The message of a call that must be refused as bad input and leave the folder as it was."""
    before = snapshot()
    message = tilework(*arguments, status=2).errors
    assert snapshot() == before
    return message


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@cache
def gpus():
    return [device for device in tilework("devices", "--json").json() if device["name"] != "cpu"]


def require_gpu():
    usable = [device["name"] for device in gpus() if device["has_kernels"]]
    if not usable:
        pytest.skip("no GPU that tilework has kernels for")
    return usable[0]


def require_compiler(arguments: tuple, compiler: str) -> None:
    """Leaves the kernel in the cache, so the test does not compile it again."""
    call = [COMMAND, *map(str, arguments), "-o", "probe"]
    probe = subprocess.run(call, capture_output=True, encoding="utf-8", check=False)
    if probe.returncode == 2 and compiler in probe.stderr and os.environ.get("CI") != "true":
        pytest.skip(probe.stderr.strip())


def stand_in(path: str) -> str:
    """A stand-in for a driver or a compiler, which the C++ tests build beside the command."""
    built = COMMAND.parents[1] / path
    if not built.exists() and os.environ.get("CI") != "true":
        pytest.skip(f"{built} is not built")
    return str(built)
