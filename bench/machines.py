"""How calls are recorded and timed on a GPU and on the CPU, and the peak rate of each."""

import ctypes
import math
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Protocol

import threadpoolctl
import torch

import tilework as tw
from bench.cases import Contender, Tensors, Workload
from bench.checks import Result


@dataclass(frozen=True)
class Recording:
    """Calls of one contender, long enough to time."""

    #: Makes the calls and returns the last result.
    replay: Callable[[], Result]
    calls: int


class Clock(Protocol):
    def time(self, recordings: Sequence[Recording]) -> list[float]:
        """Replays each in order, and returns its seconds per call."""


class HostClock:
    """For replays that end only when their work has."""

    def time(self, recordings: Sequence[Recording]) -> list[float]:
        seconds = []
        for recording in recordings:
            self._settle()
            start = time.perf_counter()
            recording.replay()
            seconds.append((time.perf_counter() - start) / recording.calls)
        return seconds

    def _settle(self) -> None:
        """Comes before each replay."""


class Machine(Clock, Protocol):
    device: torch.device
    description: str
    #: The time to spend on a case, unless the least number of rounds takes longer.
    seconds_per_case: float

    def peak_flops(self, arithmetic: str) -> float: ...

    def usable(self) -> bool:
        """False after a fault that would spoil every later case in this process."""

    def rotation(self, workload: Workload) -> list[Tensors]:
        """The sets of tensors that successive calls take in turn."""

    def record(self, contender: Contender, rotation: Sequence[Tensors]) -> Recording: ...

    def with_peak_bytes(self, call: Callable[[], Result]) -> tuple[Result, int]:
        """The call's result, and the most memory that it held at once, the result's included."""


#: Caches do not evict in strict order, so once their size would not do.
_CACHE_MARGIN = 3


def rotate_past(cache_bytes: int, workload: Workload) -> list[Tensors]:
    """Enough copies, strides kept, that a set has left the cache by its next turn."""
    copies = max(2, math.ceil(_CACHE_MARGIN * cache_bytes / workload.touched_bytes))
    tensors = workload.tensors
    return [tensors] + [{name: tensor.clone() for name, tensor in tensors.items()} for _ in range(copies - 1)]


class Gpu:
    """Times graph replays with events."""

    seconds_per_case = 0.4
    #: Long against the few microseconds that launching a graph takes.
    _LEAST_REPLAY_SECONDS = 2e-3
    #: Dense 16-bit operations per multiprocessor and clock, by major compute capability.
    _OPERATIONS_PER_CLOCK = ((8, 2048), (9, 4096), (10, 8192))
    _RATE_AGAINST_16_BITS = (("f16", 1), ("bf16", 1), ("e4m3", 2), ("i8", 2), ("tf32", 0.5))
    #: For f32 and f64. No chip has more than Hopper's 128 multiply-adds.
    _WIDE_OPERATIONS_PER_CLOCK = 256

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise tw.Unsupported("PyTorch sees no CUDA device")
        self.device = torch.device("cuda", torch.cuda.current_device())
        self._properties = torch.cuda.get_device_properties(self.device)
        self.description = str(self._properties.name)
        self._stream = torch.cuda.Stream()

    def peak_flops(self, arithmetic: str) -> float:
        per_clock = dict(self._OPERATIONS_PER_CLOCK)
        operations: float = self._WIDE_OPERATIONS_PER_CLOCK
        if rate := dict(self._RATE_AGAINST_16_BITS).get(arithmetic):
            operations = rate * per_clock.get(self._properties.major, max(per_clock.values()))
        return float(operations * self._properties.multi_processor_count * self._properties.clock_rate * 1e3)

    def usable(self) -> bool:
        # A kernel's fault fails every later call. A broken capture leaves its stream current, or leaves the
        # generator of random numbers waiting for its end.
        try:
            torch.randn(1, device=self.device).item()
            return bool(torch.cuda.current_stream() == torch.cuda.default_stream())
        except RuntimeError:
            return False

    def rotation(self, workload: Workload) -> list[Tensors]:
        # The graphs of earlier cases have left their memory behind.
        torch.cuda.empty_cache()
        return rotate_past(self._bytes_to_pass(workload), workload)

    def _bytes_to_pass(self, workload: Workload) -> int:
        return int(self._properties.L2_cache_size)

    def record(self, contender: Contender, rotation: Sequence[Tensors]) -> Recording:
        one_turn = self._capture(contender, rotation, turns=1)
        _, seconds = self.time([one_turn, one_turn])
        turns = round(self._LEAST_REPLAY_SECONDS / max(seconds, 1e-6) / len(rotation))
        return one_turn if turns <= 1 else self._capture(contender, rotation, turns)

    def _capture(self, contender: Contender, rotation: Sequence[Tensors], turns: int) -> Recording:
        graph = torch.cuda.CUDAGraph()
        # Holding a turn's results makes a contender that allocates its own rotate them too.
        results: dict[int, Result] = {}
        torch.cuda.synchronize()
        with contender.settings(), torch.cuda.stream(self._stream):
            # Compilation, tuning and cuBLAS's per-stream workspace must all come before the capture.
            contender.call(rotation[0])
            torch.cuda.synchronize()
            # torch.cuda.graph would also empty the allocator's cache, which takes longer than small cases.
            graph.capture_begin()
            try:
                for _ in range(turns):
                    for index, tensors in enumerate(rotation):
                        results[index] = contender.call(tensors)
            finally:
                graph.capture_end()

        def replay() -> Result:
            graph.replay()
            # The graph holds addresses only. Naming the tensors here keeps them alive.
            return results[len(rotation) - 1]

        return Recording(replay, turns * len(rotation))

    def time(self, recordings: Sequence[Recording]) -> list[float]:
        # With one wait at the end the host runs ahead, so its launch costs fall outside the events.
        events = [torch.cuda.Event(enable_timing=True) for _ in range(len(recordings) + 1)]
        events[0].record()
        for recording, end in zip(recordings, events[1:], strict=True):
            recording.replay()
            end.record()
        torch.cuda.synchronize()
        return [
            start.elapsed_time(end) * 1e-3 / recording.calls
            for recording, (start, end) in zip(recordings, pairwise(events), strict=True)
        ]

    def with_peak_bytes(self, call: Callable[[], Result]) -> tuple[Result, int]:
        # With PyTorch's tensors, tilework takes its workspace from PyTorch's allocator.
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        result = call()
        return result, torch.cuda.max_memory_allocated() - before


class FlushedGpu(Gpu):
    """For cases so small that a rotation past L2 would have millions of sets.

    L2 is filled with other data before each replay, which then takes each set of such a case once.
    """

    _MOST_SETS = 48
    _LEAST_REPLAY_SECONDS = 5e-4

    def __init__(self) -> None:
        super().__init__()
        self._filler = torch.ones(_CACHE_MARGIN * self._properties.L2_cache_size // 4, device=self.device)
        self._flush = Recording(self._filler.sum, 1)

    def _bytes_to_pass(self, workload: Workload) -> int:
        enough = self._MOST_SETS * workload.touched_bytes // _CACHE_MARGIN
        return min(super()._bytes_to_pass(workload), enough)

    def record(self, contender: Contender, rotation: Sequence[Tensors]) -> Recording:
        if len(rotation) < self._MOST_SETS:
            return super().record(contender, rotation)
        return self._capture(contender, rotation, turns=1)

    def time(self, recordings: Sequence[Recording]) -> list[float]:
        return super().time([step for recording in recordings for step in (self._flush, recording)])[1::2]


def wait_until_idle() -> None:
    """Waits for the last library's threads to stop spinning, which would slow the next one's."""
    window_seconds, windows = 0.01, 200
    for _ in range(windows):
        before = time.process_time()
        time.sleep(window_seconds)
        if time.process_time() - before < window_seconds / 10:
            return
    raise RuntimeError("a library's threads never go to sleep; unset OMP_WAIT_POLICY and GOMP_SPINCOUNT")


def _build_multiply_add() -> Callable[[int, int, float], float]:
    flags = ["-std=c++20", "-O3", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder, "fma_peak.so"))
        source = Path(__file__).with_name("fma_peak.cpp")
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", library], check=True)
        function = ctypes.CDLL(library).multiply_add
    function.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_float]
    function.restype = ctypes.c_double
    return function


#: The most that an extension adds to f32's rate of multiply-adds, by its flag in /proc/cpuinfo.
_RATE_AGAINST_F32: dict[str, dict[str, float]] = {
    "bf16": {"amx_bf16": 16, "avx512_bf16": 2, "bf16": 4},
    # f16 can also be split exactly into bf16 parts, at three or four products for each.
    "f16": {"amx_fp16": 16, "amx_bf16": 16 / 3, "avx512_fp16": 2, "asimdhp": 2},
    "i8": {"amx_int8": 32, "avx512_vnni": 4, "avx_vnni": 4, "avx2": 4, "i8mm": 8, "asimddp": 4},
}


def _rate_against_f32(arithmetic: str) -> float:
    if arithmetic == "f64":
        return 0.5
    flags = set(Path("/proc/cpuinfo").read_text(encoding="utf-8").split())
    return max(
        (rate for flag, rate in _RATE_AGAINST_F32.get(arithmetic, {}).items() if flag in flags), default=1
    )


class Cpu(HostClock):
    """Times calls by the wall clock, with every library held to tilework's number of threads."""

    device = torch.device("cpu")
    seconds_per_case = 1.5
    _LEAST_REPLAY_SECONDS = 0.03

    def __init__(self) -> None:
        cpu = tw.devices()[-1]
        self._threads = cpu.processors
        self.description = f"{cpu.description}, {cpu.target}, {self._threads} threads"
        torch.set_num_threads(self._threads)
        threadpoolctl.threadpool_limits(self._threads)
        self._multiply_add = _build_multiply_add()
        self._f32_peak = 0.0

    def peak_flops(self, arithmetic: str) -> float:
        # Disturbances only ever lower a reading, so the best one so far is the truest.
        wait_until_idle()
        for _ in range(20):
            start = time.perf_counter()
            operations = self._multiply_add(self._threads, 2_000_000, 1.0)
            self._f32_peak = max(self._f32_peak, operations / (time.perf_counter() - start))
        return self._f32_peak * _rate_against_f32(arithmetic)

    def usable(self) -> bool:
        return True

    def rotation(self, workload: Workload) -> list[Tensors]:
        return [workload.tensors]

    def record(self, contender: Contender, rotation: Sequence[Tensors]) -> Recording:
        def repeat(calls: int) -> Recording:
            def replay() -> Result:
                with contender.settings():
                    for _ in range(calls):
                        result = contender.call(rotation[0])
                return result

            return Recording(replay, calls)

        seconds = min(self.time([repeat(1), repeat(1)]))
        return repeat(math.ceil(self._LEAST_REPLAY_SECONDS / seconds))

    def _settle(self) -> None:
        wait_until_idle()

    def with_peak_bytes(self, call: Callable[[], Result]) -> tuple[Result, int]:
        """A process's peak never falls, so this overstates unless the process is new."""
        resident_pages = int(Path("/proc/self/statm").read_text(encoding="utf-8").split()[1])
        result = call()
        peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return result, peak_kib * 1024 - resident_pages * resource.getpagesize()
