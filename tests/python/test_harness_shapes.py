"""The check of the cost model on random shapes."""

from dataclasses import replace

import torch
from test_harness import ScriptedMachine

import tilework as tw
from bench.operators.gemm import Gemm
from bench.shapes import Outcome, draw, draw_chart, judge, shortlist, summary


def test_a_seed_gives_all_layouts_and_rounds_half_of_the_shapes():
    drawn = draw(5, 200)
    assert drawn == draw(5, 200) != draw(6, 200)
    assert len({case.layout for case, _ in drawn}) == 4
    rounded, others = (
        [size for case, kind in drawn if kind == wanted for size in (case.m, case.n, case.k)]
        for wanted in (True, False)
    )
    assert len(rounded) == len(others)
    assert {size % 64 for size in rounded} == {0}
    assert min(others) == 1
    assert 8192 < max(others) <= 16384
    assert 0.4 < sum(size < 128 for size in others) / len(others) < 0.6


def test_the_shortlist_has_the_default_first_and_every_tile():
    a = torch.empty(512, 512, dtype=torch.bfloat16)
    plan = tw.explain(tw.gemm, a, a, target="sm_90a")
    names = shortlist(plan, 3)
    assert names[0] == plan.kernel
    assert shortlist(plan, 1) == [plan.kernel]
    for tile in ("128x256_cooperative", "128x192_pingpong", "mma.sync_64x64"):
        assert sum(tile in name for name in names) == 1


def test_a_wrong_kernel_is_reported_and_not_timed():
    class Spoilt(Gemm):
        def workload(self, device):
            right = super().workload(device)
            wrong = replace(right.ours, name="wrong", call=lambda x: right.ours.call(x).add_(1))
            return replace(
                right, with_kernel=lambda name: wrong if name == "wrong" else right.with_kernel(name)
            )

    outcome = Outcome("case", rounded=False)
    judge(ScriptedMachine(), Spoilt(9, 8, 7, torch.float32), ["portable", "wrong"], outcome)
    assert list(outcome.kernels) == ["portable"]
    assert [error.partition(":")[0] for error in outcome.errors] == ["wrong"]


def test_the_summary_leaves_out_what_failed(tmp_path):
    outcomes = [
        Outcome("slow", True, {"default": 4, "other": 1}, {"peer": 2, "slower": 9}),
        Outcome("fast", True, {"default": 1, "other": 2}, {"peer": 8}),
        Outcome("failed", False, errors=["wrong"]),
    ]
    assert summary(outcomes)[2:] == [
        f"| {name} | 2 | 2.000 | 4.00 | 2.000 | 0.50 | 1 |" for name in ("Rounded", "All")
    ]
    draw_chart(outcomes, tmp_path / "shapes.svg")
    assert "multiples of 64" in (tmp_path / "shapes.svg").read_text()
