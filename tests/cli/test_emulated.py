"""The command on emulated GPUs. Tests share their kernels, since compiling is what they cost."""

import pytest

from .arrays import assert_saved, small_integers
from .command import refusal, tilework

BENCH = ("bench", "gemm", "-m", 70, "-n", 40, "-k", 24, "--dtype", "f16", "--device", "emu:gfx942")


@pytest.mark.parametrize(("target", "instruction"), [("gfx942", "mfma"), ("sm_89", "mma.sync")])
def test_gemm_runs_the_targets_own_instruction(target, instruction):
    product = small_integers("a", 70, 24) @ small_integers("b", 24, 40)
    flags = f"-o d.npy --dtype f16 --device emu:{target} --verify"
    title, verdict, _ = tilework("gemm", "a.npy", "b.npy", *flags.split()).output.splitlines()
    assert f" on emu:{target} (" in title
    assert instruction in title
    assert verdict.startswith("verified all 2800 elements")
    assert_saved("d.npy", product)


def test_bench_verifies_and_gives_no_time():
    output = tilework(*BENCH).output
    assert "verified all 2800 elements" in output
    assert "not timed" in output
    assert "FLOP/s" not in output

    (result,) = tilework(*BENCH, "--json").json()["results"]
    assert result["verified_elements"] == 2800
    assert (result["seconds"], result["flops"], result["spread"]) == (None, None, None)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--device emu", "emu:<target>"),
        ("--device emu:gfx9000", "gfx942"),
        ("--device emu:gfx942 --kernel wgmma", "wgmma"),
    ],
)
def test_bad_arguments_are_refused(flags, cause):
    assert cause in refusal("bench", "gemm", "-m", 8, "-n", 8, "-k", 8, *flags.split())
