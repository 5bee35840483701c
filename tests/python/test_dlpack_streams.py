"""How a call meets arrays on other streams and devices, shown with fake producers and a fake HIP runtime."""

import os
import sys
from pathlib import Path

import fake_gpu_arrays
import pytest
from exact import run_in_fresh_process
from fake_gpu_arrays import CUDA, ROCM, OnGpu

import tilework as tw

PER_THREAD_STREAM, NO_ORDERING = 2, -1


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", fake_gpu_arrays.CUPY)
    return fake_gpu_arrays.CUPY


@pytest.mark.parametrize("stream", [0, PER_THREAD_STREAM, 0x1000])
@pytest.mark.parametrize(("kind", "default_stream"), [(CUDA, 1), (ROCM, 0)])
def test_no_library_is_handed_anothers_stream(cupy, kind, default_stream, stream):
    a, b = cupy.ndarray(kind, 0, stream), OnGpu(kind, 0)
    tw.explain(tw.gemm, a, b, target="sm_90a")
    assert a.exports == [NO_ORDERING]
    assert b.exports == [default_stream]


def test_arrays_on_two_devices_are_refused_by_name(cupy):
    a, b = cupy.ndarray(CUDA, 0, 0x1000), OnGpu(ROCM, 1)
    with pytest.raises(ValueError, match="hip:1"):
        tw.explain(tw.gemm, a, b)
    assert b.exports == [0]


def test_a_call_waits_for_the_stream_of_each_array():
    runtime = Path(tw.__file__).parents[2] / "lib" / "libstand_in_hip.so"
    if not runtime.exists() and os.environ.get("CI") != "true":
        pytest.skip(f"{runtime} is not built")
    # The stand-in shows a wait by refusing it for a stream that is being captured.
    run_in_fresh_process(f"""
        import ctypes, os, sys, pytest
        os.environ["TILEWORK_HIP_RUNTIME"] = "{runtime}"
        sys.path.append("{Path(__file__).parent}")
        import tilework as tw
        from fake_gpu_arrays import CUPY, ROCM, OnGpu
        sys.modules["cupy"] = CUPY
        a, out = (CUPY.ndarray(ROCM, 0, 0x1000, rows=0) for _ in range(2))
        for stream, b in ((0x2000, CUPY.ndarray(ROCM, 0, 0x2000)), (0, OnGpu(ROCM, 0))):
            assert tw.gemm(a, b, out=out) is out
            ctypes.CDLL("{runtime}").hipStreamBeginCapture(ctypes.c_void_p(stream), 0)
            with pytest.raises(tw.Error, match="the stream is being captured"):
                tw.gemm(a, b, out=out)
    """)
