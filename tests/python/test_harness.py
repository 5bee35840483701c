"""The benchmark harness believes no wrong result and no impossible time. Nothing here depends on a clock."""

import os
import threading
from dataclasses import dataclass, field, replace
from fractions import Fraction

import pytest
import torch

from bench import __main__ as command
from bench.cases import Contender, Group
from bench.checks import MeasurementError
from bench.machines import Cpu, Gpu, Recording, rotate_past
from bench.measure import measure, rank, verify
from bench.operators.gemm import Gated, Gemm, precise_product
from bench.operators.grouped import Batch, Grouped
from bench.operators.quantised import Fp8, Int4, Int8
from bench.results import Bar, Run
from bench.worker import Worker, WorkerError

CASE = Gemm(24, 40, 56, torch.float32)


@dataclass(frozen=True)
class NamedRecording(Recording):
    name: str


@dataclass
class ScriptedMachine:
    """Runs contenders for real, and makes their times up."""

    seconds: dict[str, float] = field(default_factory=dict)
    timed: list[str] = field(default_factory=list)
    faulted: bool = False
    device = torch.device("cpu")
    description = "scripted"
    seconds_per_case = 0

    def peak_flops(self, arithmetic):
        return 1e9

    def usable(self):
        return not self.faulted

    def rotation(self, workload):
        return [workload.tensors]

    def record(self, contender, rotation):
        return NamedRecording(lambda: contender.call(rotation[0]), 1, contender.name)

    def time(self, recordings):
        names = [getattr(recording, "name", "one call") for recording in recordings]
        self.timed += names
        return [self.seconds.get(name, 1.0) for name in names]


def right(x):
    return torch.mm(x["a"], x["b"], out=x["out"])


def case_with(*peers, ours=right):
    class Changed(Gemm):
        def workload(self, device):
            return replace(super().workload(device), ours=Contender("tilework", ours), peers=peers)

    return Changed(CASE.m, CASE.n, CASE.k, CASE.dtype)


def test_the_ratio_is_the_best_counting_peers_time_over_ours():
    peers = [Contender("slow", right), Contender("fast", right), Contender("unfair", right, counts=False)]
    machine = ScriptedMachine({"tilework": 2, "slow": 8, "fast": 3, "unfair": 1})
    row = measure(machine, case_with(*peers))
    assert (row.errors, row.best_peer, row.ratio, row.shown) == ([], "fast", 1.5, {"unfair": 1})
    assert machine.timed.count("fast") > machine.timed.count("slow") == machine.timed.count("tilework")
    assert len({turn % 5 for turn, name in enumerate(machine.timed[8:]) if name == "tilework"}) > 1


@pytest.mark.parametrize(
    "wrong",
    [
        lambda x: x["out"],
        lambda x: torch.mm(x["a"][:, 1:], x["b"][1:], out=x["out"]),
        lambda x: torch.mm(x["a"].half().float(), x["b"], out=x["out"]),
    ],
    ids=["writes nothing", "drops a term", "rounds an input"],
)
def test_a_wrong_result_is_never_timed(wrong):
    case = case_with(Contender("peer", right), ours=wrong)
    machine = ScriptedMachine()
    row = measure(machine, case)
    assert "elements are wrong" in row.errors[0]
    assert (row.ratio, machine.timed) == (None, [])


def test_a_peer_cannot_pass_on_the_result_that_another_left():
    row = measure(
        ScriptedMachine(), case_with(Contender("idle", lambda x: x["out"]), Contender("peer", right))
    )
    assert row.errors[0].startswith("idle: 960 of 960 elements are wrong")
    assert list(row.peers) == ["peer"]


def test_a_rate_above_the_peak_is_an_error():
    row = measure(ScriptedMachine({"tilework": CASE.flops / 2e9}), case_with(Contender("peer", right)))
    assert "above the peak" in row.errors[0]
    assert row.ratio is None


def test_a_skipped_peer_is_marked():
    case = case_with(Contender("eager", right), Contender("tuned", right, compiled=True))
    row = measure(ScriptedMachine(), case, skip_compiled=True)
    assert (row.skipped, list(row.peers)) == (["tuned"], ["eager"])


def test_a_crawling_peer_is_timed_once_and_says_so():
    case = case_with(Contender("loop", right, may_crawl=True), Contender("peer", right))
    machine = ScriptedMachine({"one call": 40})
    row = measure(machine, case)
    assert (row.errors, row.timed_once, row.peers) == ([], ["loop"], {"loop": 40, "peer": 1})
    assert "loop" not in machine.timed
    assert measure(ScriptedMachine({"one call": 0.1}), case).timed_once == []


def test_ours_is_timed_even_if_every_peer_fails():
    row = measure(ScriptedMachine(), case_with(Contender("peer", lambda x: x["missing"])))
    assert (row.seconds, row.ratio, row.errors) == (1, None, ["peer: 'missing'", "case: no peer ran"])


def test_rotation_passes_the_cache_with_what_tilework_reads_and_keeps_layouts():
    case = Int4(4, 64, 256)
    rotation = rotate_past(1 << 20, case.workload(torch.device("cpu")))
    ours = {x.data_ptr(): x.nbytes for copy in rotation for name, x in copy.items() if name != "dequantised"}
    assert sum(ours.values()) >= 3 << 20
    assert rotation[-1]["dequantised"].stride() == (1, case.k)


SMALL_CASES = [
    Gemm(48, 64, 256, torch.float16),
    Gemm(48, 64, 256, torch.float32, tf32=True),
    Gated(48, 64, 256),
    Fp8(48, 64, 256, "tensor"),
    Fp8(48, 64, 256, "row", fast_accumulation=True),
    Fp8(256, 256, 512, "block"),
    Int8(48, 64, 256),
    Int4(16, 64, 256),
    Grouped(24, 64, 256, groups=4, uneven=True),
    Batch(48, 64, 256, batches=3),
]


@pytest.mark.parametrize("case", SMALL_CASES, ids=lambda case: case.name)
def test_every_kind_of_case_and_its_peers_match_its_reference(device, case):
    machine = ScriptedMachine()
    machine.device = torch.device(device)
    for sized in (case, case.moved(command.MOVE)):
        row = measure(machine, sized, skip_compiled=True)
        assert row.seconds, row.errors
        # On the CPU, PyTorch has only a scale for each tensor.
        assert row.errors == [] or (device == "cpu" and isinstance(case, Fp8) and case.scales != "tensor")


@pytest.mark.parametrize("case", SMALL_CASES, ids=lambda case: case.name)
def test_no_kind_of_case_has_a_bound_that_hides_a_lost_part_of_k(case):
    workload = case.workload(torch.device("cpu"))
    workload.tensors["a"].view(torch.uint8)[..., -32:] = 0
    with pytest.raises(MeasurementError, match="elements are wrong"):
        verify(Recording(lambda: workload.ours.call(workload.tensors), 1), workload)


def test_a_ranking_times_the_planners_first_choices_beside_the_best_peer():
    kernels = [plan.kernel for plan in CASE.plans(torch.device("cpu"), 2)]
    machine = ScriptedMachine({"OpenBLAS": 0.5, "NumPy": 0.5, kernels[1]: 0.25})
    rows = rank(machine, CASE, measure(machine, CASE), 2)
    assert [(row.kernel, row.ratio, row.errors) for row in rows] == [
        (kernels[0], 0.5, []),
        (kernels[1], 2, []),
    ]
    assert kernels[0] != kernels[1]


def test_the_f64_reference_is_more_precise_than_f64_arithmetic():
    a, b = torch.randn(4, 4096, dtype=torch.float64), torch.randn(4096, 1, dtype=torch.float64)
    column = [Fraction(y) for y in b[:, 0].tolist()]
    exact = [float(sum(Fraction(x) * y for x, y in zip(row, column, strict=True))) for row in a.tolist()]
    assert precise_product(a, b)[:, 0].tolist() == exact


def test_the_onednn_peer_runs_onednn(capfd):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this PyTorch has no oneDNN")
    workload = CASE.workload(torch.device("cpu"))
    with torch.backends.mkldnn.verbose(torch.backends.mkldnn.VERBOSE_ON):
        next(peer for peer in workload.peers if peer.name == "oneDNN").call(workload.tensors)
    assert "primitive,exec,cpu" in capfd.readouterr().out


def test_a_real_machine_measures_every_contender(device):
    machine, case = (Cpu(), CASE) if device == "cpu" else (Gpu(), Gemm(512, 512, 512, fused=True))
    machine.seconds_per_case = 0
    row = measure(machine, case, skip_compiled=True)
    assert row.errors == []
    assert len(row.peers) >= 2


def process_id(machine, fault=False):
    machine.faulted = fault
    return os.getpid()


def hang(machine):
    threading.Event().wait()


@pytest.mark.full
def test_a_worker_is_replaced_after_a_fault_or_a_hang():
    worker = Worker(ScriptedMachine, timeout_seconds=0)
    try:
        first = worker.call_patiently(process_id)
        assert worker.call_patiently(process_id, fault=True) == first
        assert worker.call_patiently(process_id) != first
        with pytest.raises(WorkerError, match="no answer"):
            worker.call(hang)
    finally:
        worker.stop()


class Crashing(Gemm):
    def workload(self, device):
        if self.m == CASE.m:
            os._exit(7)
        raise RuntimeError("out of memory")


@pytest.mark.full
def test_a_run_outlives_a_failed_or_crashed_case_and_records_it(monkeypatch, tmp_path, capsys):
    failing = Crashing(CASE.m, CASE.n, CASE.k, CASE.dtype)
    monkeypatch.setattr(command, "GROUPS", {"tiny": Group("tiny", "cpu", [failing, CASE], Bar(1), Bar(2))})
    monkeypatch.setitem(command.MACHINES, "cpu", ScriptedMachine)
    monkeypatch.setenv("TILEWORK_COMMIT", "abc1234")
    assert command.main(["tiny", "--json", str(tmp_path / "run.json"), "--all-kernels", "2"]) == 1
    assert "1 of 2 cases failed" in capsys.readouterr().out
    run = Run.load(tmp_path / "run.json")
    assert run.commit == "abc1234"
    assert [(row.case, row.moved, row.ratio, row.errors) for row in run.groups[0].rows] == [
        ("24×40×56 f32", False, None, ["the process ended with status 7"]),
        ("24×40×56 f32", False, 1, []),
        ("88×104×120 f32", True, None, ["case: out of memory"]),
        ("88×104×120 f32", True, 1, []),
    ]
    assert [row.ratio for row in run.groups[0].rankings["24×40×56 f32"]] == [1, 1]
