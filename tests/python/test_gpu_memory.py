"""What tests/cuda/load_test.cpp shows with a stand-in, on a real driver."""

import math
import os
from pathlib import Path

import numpy as np
import pytest
import torch

import tilework as tw


def test_a_call_that_outgrows_the_device_fails_cleanly(cuda, tmp_path):
    [memory_bytes] = (device.memory_bytes for device in tw.devices() if device.name == cuda)
    side = math.isqrt(memory_bytes // 2)
    # A sparse file takes no room until it is written.
    out = np.memmap(tmp_path / "out", np.float32, "w+", shape=(side, side))
    out.flush()
    blocks = (tmp_path / "out").stat().st_blocks
    column = np.ones((side, 8), np.float32)
    with pytest.raises(tw.Error, match=r"\d+ bytes.*out of memory|out of memory.*\d+ bytes"):
        tw.gemm(column, column.T, out=out, device=cuda)
    out.flush()
    assert (tmp_path / "out").stat().st_blocks == blocks
    assert tw.gemm(column.T, column, device=cuda)[0, 0] == side


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


@pytest.mark.full
def test_memory_is_flat_over_a_million_calls(cuda, record_property):
    a, out = torch.ones(64, 512, dtype=torch.float16, device=cuda), torch.empty(64, 64, device=cuda)
    b = a.T

    def usage_after(calls):
        for _ in range(calls):
            # Two launches, with a workspace between them.
            tw.gemm(a, b, out=out, kernel="split2")
        assert (out == 512).all()
        return resident_bytes(), torch.cuda.memory_reserved()

    before, after = usage_after(50_000), usage_after(1_000_000)
    record_property("growth", after[0] - before[0])
    # Less than a byte for each call.
    assert after[0] - before[0] < 1_000_000
    assert after[1] == before[1]
