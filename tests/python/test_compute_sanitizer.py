"""NVIDIA's compute-sanitizer finds nothing in any family of any operator's kernels."""

import os
import shutil
import subprocess
import sys

import kernel_families
import pytest

PLANTED_OVERRUN = """
import torch, tilework
x = torch.ones(64, 1024, device="cuda")
x.untyped_storage().resize_(x.nbytes - 4096)
tilework.softmax(x)
torch.cuda.synchronize()
"""


def watch(tool, *program):
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", "--print-limit", "20"]
    # Each tensor is then an allocation of its own, with exact bounds.
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    command += [sys.executable, *program]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def _sanitizer(cuda):
    if shutil.which("compute-sanitizer") is None:
        pytest.skip("needs compute-sanitizer on PATH")


@pytest.mark.parametrize("name", kernel_families.OPERATORS)
def test_every_call_has_several_families_on_hopper(name):
    kernels = {options["kernel"] for *_, options in kernel_families.jobs(name, "cpu", target="sm_90a")}
    assert len(set(map(kernel_families.family, kernels))) > 1


@pytest.mark.full
@pytest.mark.usefixtures("_sanitizer")
def test_a_read_past_a_tensor_is_reported():
    done = watch("memcheck", "-c", PLANTED_OVERRUN)
    assert "Invalid __global__ read" in done.stdout, done.stdout + done.stderr


@pytest.mark.full
@pytest.mark.usefixtures("_sanitizer")
@pytest.mark.parametrize("name", kernel_families.OPERATORS)
@pytest.mark.parametrize("tool", ["memcheck", "synccheck", "racecheck"])
def test_nothing_is_reported(tool, name):
    calls = kernel_families.prepare(name)
    done = watch(tool, kernel_families.__file__, name)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"ran {calls} calls" in done.stdout
    assert "SUMMARY: 0 " in done.stdout, done.stdout
