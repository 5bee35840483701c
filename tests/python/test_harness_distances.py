"""The harness's distances and searches: peers agree with the references, and wrong results are caught."""

from dataclasses import replace

import pytest
import torch
from test_harness import ScriptedMachine

from bench import __main__ as command
from bench.checks import MeasurementError
from bench.machines import Cpu, Gpu
from bench.measure import measure, rank
from bench.memory import MemoryGroup
from bench.operators import neighbours
from bench.operators.distance import Distance
from bench.operators.neighbours import Search
from bench.page import markdown, sections_of
from bench.results import Bar, Run, summarise
from bench.tables import row_cells

CPU = torch.device("cpu")
DISTANCE = Distance(300, 72, 64)
SEARCH = Search(300, 5000, 32, dtype=torch.float32)
CASES = [
    DISTANCE,
    replace(DISTANCE, metric="cityblock"),
    replace(DISTANCE, metric="sqeuclidean", dtype=torch.float16),
    replace(DISTANCE, metric="cosine", dtype=torch.float16),
    replace(DISTANCE, spread="far from the origin"),
    replace(DISTANCE, spread="tight clusters", dtype=torch.float16),
    SEARCH,
    replace(SEARCH, m=1, dtype=torch.float16),
    replace(SEARCH, m=20, spread="far from the origin"),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_kind_of_case_and_its_peers_match_its_reference(device, case):
    machine = ScriptedMachine()
    machine.device = torch.device(device)
    row = measure(machine, case, skip_compiled=True)
    assert row.errors == []
    assert row.ratio == 1


def test_a_peer_that_cancels_is_shown_but_does_not_count():
    row = measure(ScriptedMachine({"product form": 0.1}), Distance(72, 72, 64, spread="x = y"))
    assert (row.errors, row.best_peer) == ([], "direct cdist")
    assert set(row.shown) == {"product form", "tilework's direct kernel"}
    assert "product form takes 100000.0 µs, but " in row_cells(row)[-1]


def test_an_absent_peer_is_named_and_leaves_the_bar_unjudged(monkeypatch):
    monkeypatch.setattr(neighbours, "find_spec", lambda name: None)
    row = measure(ScriptedMachine(), SEARCH)
    assert (row.errors, row_cells(row)[-1]) == ([], "faiss is not installed")
    assert summarise([row]).verdict(Bar(0.5)) == "unjudged"


def test_a_bar_can_ask_for_a_share_of_the_peak():
    summary = summarise([measure(ScriptedMachine({"tilework": DISTANCE.flops / 0.5e9}), DISTANCE)])
    assert [summary.verdict(Bar(1, of_peak=share)) for share in (0.4, 0.6)] == ["met", "missed"]


def test_a_ranking_runs_each_kernel_by_its_name():
    machine = ScriptedMachine()
    rows = rank(machine, DISTANCE, measure(machine, DISTANCE), 2)
    assert [(row.ratio, row.errors) for row in rows] == [(1, []), (1, [])]


def test_wrong_distances_are_caught():
    workload = DISTANCE.workload(CPU)
    right = workload.ours.call(workload.tensors)
    with pytest.raises(MeasurementError, match="sampled distances are wrong"):
        workload.check(right * 1.002, of_peer=True)
    unsampled = min(set(range(DISTANCE.m)) - set(workload.check.rows.tolist()))
    right[unsampled, 3] = torch.nan
    with pytest.raises(MeasurementError, match="1 of 21600 distances are NaN"):
        workload.check(right, of_peer=False)


@pytest.mark.parametrize(
    ("distance_columns", "index_columns", "cause"),
    [
        ([*range(9), 10], [*range(9), 10], "sampled neighbours are wrong"),
        ([*range(9), 10], [*range(10)], "sampled distances are wrong"),
        ([*range(9), 8], [*range(9), 8], "repeated"),
        ([*range(9, -1, -1)], [*range(9, -1, -1)], "out of order"),
    ],
)
def test_wrong_neighbours_are_caught(distance_columns, index_columns, cause):
    workload = SEARCH.workload(CPU)
    distances, indices = torch.cdist(*workload.tensors.values()).topk(11, largest=False)
    with pytest.raises(MeasurementError, match=cause):
        workload.check((distances[:, distance_columns], indices[:, index_columns]), of_peer=True)


def test_a_machine_sees_memory_that_a_call_has_given_back(device):
    machine = Cpu() if device == "cpu" else Gpu()
    _, extra = machine.with_peak_bytes(lambda: torch.ones(64 << 20, device=device).sum())
    assert extra >= 250 << 20


class Frugal(ScriptedMachine):
    def with_peak_bytes(self, call):
        return call(), 3 << 20


@pytest.mark.full
def test_memory_is_saved_and_reported(monkeypatch, tmp_path):
    monkeypatch.setattr(command, "GROUPS", {"memory": MemoryGroup("memory", "cpu", [SEARCH])})
    monkeypatch.setitem(command.MACHINES, "cpu", Frugal)
    assert command.main(["memory", "--json", str(tmp_path / "run.json")]) == 0
    tables = markdown(sections_of(Run.load(tmp_path / "run.json")))
    assert "| 300×5000×32 f32 10 nearest | 0.6 | 3.0 | 5.7 |" in tables
