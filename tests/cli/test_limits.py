"""Input past the limits of the command's parsers is refused by a process whose memory is capped."""

import json
import os
import resource
import struct
from pathlib import Path

import pytest

from .command import tilework

MIB = 2**20
#: Refused before anything runs.
UNKNOWN = "ckProfiler unknown"


def capped(*arguments, mebibytes=128, status=2):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (mebibytes * MIB,) * 2)
        # It only ends a run that would take hours.
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    # Each thread would reserve a stack and a heap.
    environment = {"OMP_NUM_THREADS": "1"}
    return tilework(*arguments, "--device", "cpu", status=status, environment=environment, preexec_fn=cap)


def unreadable(name, contents, size=None, **options):
    """With `size` the file is sparse, and takes no room."""
    Path(name).write_bytes(contents)
    os.truncate(name, size or len(contents))
    return capped("gemm", name, name, "-o", "d.npy", **options).errors


def replayed(contents, **options):
    Path("x.log").write_text(contents, encoding="utf-8")
    return capped("bench", "--replay", "x.log", "--json", **options)


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header


def safetensors(header):
    return struct.pack("<Q", len(header)) + header.encode()


def entry(shape, size):
    return json.dumps({"x": {"dtype": "U8", "shape": shape, "data_offsets": [0, size]}})


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [
        ("x.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff", "the limit is 65535"),
        ("x.npy", npy((1,) * 20_000), "more than 8 axes"),
        ("x.npy", npy((2**40,)), "truncated"),
        ("x.npy", npy((2**40, 2**40)), "the limit is 256 TiB"),
        ("x.safetensors", b"\xff\xff\xff\xff\0\0\0\0{", "the limit is 16 MiB"),
        ("x.safetensors", safetensors(entry([1] * 20_000, 1)), "more than 8 axes"),
        ("x.safetensors", safetensors(entry([2**40], 2**40)), "truncated"),
        ("x.fvecs", struct.pack("<i", 2**31 - 1), "truncated"),
        ("x.fbin", struct.pack("<II", 2**20, 2**20), "truncated"),
        ("x.fbin", struct.pack("<II", 2**32 - 1, 2**32 - 1), "the limit is 256 TiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_header_that_claims_too_much(name, start, cause):
    assert cause in unreadable(name, start, size=2**32 + 64)


@pytest.mark.parametrize(
    ("part", "cause"),
    [("[", "16 levels"), ('{"":', "16 levels"), ("[],", "2097152 values"), ("0,", "2097152 values")],
)
def test_json_that_would_fill_the_memory(part, cause):
    header = '{"x":[' + part * (15 * MIB // len(part))
    assert f"the limit is {cause}" in unreadable("x.safetensors", safetensors(header))


def test_json_limits_count_structure_and_not_text():
    note = json.dumps('\\"' + "[," * 2**21 + "\\")
    for levels, cause in [(16, "no dtype"), (17, "16 levels")]:
        header = f'{{"__metadata__":{note},"x":{"[" * (levels - 1)}{"]" * (levels - 1)}}}'
        assert cause in unreadable("x.safetensors", safetensors(header))


def test_header_of_100000_tensors_is_read():
    one = {"dtype": "F32", "shape": [1, 1, 1, 1], "data_offsets": [0, 4]}
    header = json.dumps({f"model.layers.{index}.weight": one for index in range(100_000)})
    assert "holds 100000 tensors" in unreadable("x.safetensors", safetensors(header), mebibytes=256)


def test_log_that_is_too_large():
    Path("x.log").touch()
    os.truncate("x.log", 2**36)
    assert "the limit is 256 MiB" in capped("bench", "--replay", "x.log").errors


def test_log_that_never_ends():
    assert "the limit is 256 MiB" in capped("bench", "--replay", "/dev/zero", mebibytes=640).errors


@pytest.mark.parametrize(
    ("line", "count", "cause", "mebibytes"),
    [
        ("", 2**24, "4194304 lines", 128),
        ("conv -n", 2**18 + 1, "262144 commands", 256),
        ("ckProfiler;ckProfiler ;" * 4, 2**16 + 1, "262144 commands", 128),
        ("ckProfiler" + " 1" * 4096, 2**11 + 1, "8388608 words", 512),
    ],
    ids=["lines", "commands", "empty commands", "words"],
)
def test_log_with_too_many(line, count, cause, mebibytes):
    assert f"the limit is {cause}" in replayed(f"{line}\n" * count, mebibytes=mebibytes).errors


@pytest.mark.parametrize(
    "part",
    [" 1", "''x", f"; {UNKNOWN}", "\n-n 1"],
    ids=["words", "quotes", "commands", "continuations"],
)
def test_long_command_is_refused_and_the_next_is_read(part):
    long = "MIOpenDriver conv " + part * (8 * MIB // len(part))
    first, second = replayed(f"{long}\n{UNKNOWN}\n").json()["calls"]
    assert "the limit is 16384" in first["reason"]
    assert "'unknown'" in second["reason"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("50%|##| 1/2\r" * 2**18, ""),
        ("x" * 4 * MIB + " #1" * MIB + " ", ""),
        ("", "ckProfiler x: " * 2**17 + " " * 2 * MIB + "\\"),
    ],
    ids=["progress", "hashes", "messages"],
)
def test_other_output_may_have_long_lines(before, after):
    (call,) = replayed(f"{before}{UNKNOWN}\n{after}").json()["calls"]
    assert "'unknown'" in call["reason"]
