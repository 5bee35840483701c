"""The package among threads, across a fork, and in a process without PyTorch."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from exact import assert_rounded_once, integers, poisoned, product, run_in_fresh_process

import tilework as tw


def test_a_fresh_thread_needs_no_preparation(device):
    a, b = integers(72, 40, device=device), integers(40, 56, device=device)
    # With `out` given, nothing in the thread has made a CUDA context current before the call.
    out = poisoned(72, 56, device=device)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tw.gemm, a, b, out=out).result()
    assert_rounded_once(out, product(a, b))


def test_concurrent_calls_each_get_their_own_result(device):
    pairs = [(integers(200, 136, device=device), integers(136, 168, device=device)) for _ in range(32)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda pair: tw.gemm(*pair), pairs))
    for result, pair in zip(results, pairs, strict=True):
        assert_rounded_once(result, product(*pair))


def test_threads_that_mix_operators_and_shapes_get_the_bits_of_lone_calls(device):
    def calls(size):
        x = integers(size, 40, device=device, dtype=torch.float32)
        images, filters = x.reshape(1, 4, size, 10), x[:3, :36].reshape(3, 4, 3, 3)
        heads = x.reshape(1, 1, size, 40).bfloat16()
        return [
            lambda: tw.gemm(x, x.T, activation="relu"),
            lambda: tw.conv(images, filters),
            lambda: tw.pairwise_distance(x, x),
            lambda: tw.knn(x, x, 3)[0],
            lambda: tw.softmax(x),
            lambda: tw.attention(heads, heads, heads),
        ]

    work = [call for size in range(8, 136, 8) for call in calls(size)]
    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda call: call(), work))
    for result, call in zip(results, work, strict=True):
        assert torch.equal(result, call())


def test_other_threads_run_during_a_call():
    a, out = np.ones((256, 256), np.float32), np.empty((256, 256), np.float32)
    started, ran = threading.Event(), threading.Event()
    other = threading.Thread(target=lambda: started.wait() and ran.set())
    interval = sys.getswitchinterval()
    # The interpreter now switches threads only where one gives the GIL up.
    sys.setswitchinterval(1000)
    try:
        other.start()
        started.set()
        assert any(tw.gemm(a, a, out=out) is out and ran.is_set() for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_a_forked_child_can_multiply_after_its_parent_did(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    run_in_fresh_process("""
        import os, signal, numpy as np, tilework as tw
        ones = np.ones((512, 512), np.float32)
        tw.gemm(ones, ones)
        if os.fork() == 0:
            signal.alarm(120)
            os._exit(int((tw.gemm(ones, ones) != 512).any()))
        assert os.wait()[1] == 0
    """)


def test_no_array_library_is_imported_unless_the_caller_did():
    run_in_fresh_process("""
        import sys, tilework as tw
        assert "numpy" not in sys.modules
        import numpy as np
        ones = np.ones((2, 2), np.float16)
        tw.gemm(ones, ones, alpha=np.float32(2), out_dtype=np.dtype("f4"), device="cpu")
        assert not {"torch", "jax", "cupy"} & set(sys.modules)
        import torch
        assert tw.gemm(torch.ones(2, 2), torch.ones(2, 2)).tolist() == [[2, 2], [2, 2]]
    """)
