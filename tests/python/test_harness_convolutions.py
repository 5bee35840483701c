"""The harness's convolutions: peers agree with the references, and wrong results are caught."""

from dataclasses import replace

import pytest
import torch
from test_harness import ScriptedMachine

from bench.__main__ import GROUPS, MOVE
from bench.checks import MeasurementError
from bench.measure import measure, rank, verify
from bench.operators.conv import Conv

CPU = torch.device("cpu")
CASE = Conv(8, 16, 9, 3, stride=2, batch=2, dtype=torch.float32)


def shrunk(case):
    channels, filters = min(case.channels, 64), min(case.filters, 64)
    side = case.stride * (2 if case.stride > 2 else 4)
    return replace(case, channels=channels, filters=filters, side=side, groups=min(case.groups, 64), batch=2)


CASES = list(
    dict.fromkeys(shrunk(case) for name in ("conv", "conv-grad", "conv-other") for case in GROUPS[name].cases)
)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_every_kind_of_case_and_its_peers_match_its_reference(device, case):
    machine = ScriptedMachine()
    machine.device = torch.device(device)
    row = measure(machine, case)
    assert (row.errors, row.inaccurate, row.ratio) == ([], {}, 1)


def test_the_gpus_peer_sets_cudnns_switches_and_puts_them_back():
    workload, cudnn = CASE.workload(CPU), torch.backends.cudnn
    (peer,) = CASE.peers(torch.device("cuda"))
    before = cudnn.benchmark, cudnn.allow_tf32
    with peer.settings():
        assert (cudnn.enabled, cudnn.benchmark, cudnn.allow_tf32) == (True, True, False)
        verify(ScriptedMachine().record(peer, [workload.tensors]), workload, of_peer=True)
    assert (cudnn.benchmark, cudnn.allow_tf32) == before


@pytest.mark.parametrize("case", [CASE, replace(CASE, taps=4, padding=1, groups=2, transposed=True)])
def test_operations_are_those_on_the_image(case):
    ones = {name: torch.ones_like(tensor) for name, tensor in case.tensors(CPU).items()}
    assert case.flops == 2 * case.reference(ones).sum()


def test_moving_keeps_a_photographs_channels():
    assert [case.moved(MOVE).name for case in GROUPS["conv"].cases[:2]] == [
        "192×224×224 3→128 7/2 f16",
        "192×56×56 128→128 3/1 f16",
    ]


@pytest.mark.parametrize("computes", ["y", "dx", "dw"])
def test_a_ranking_runs_each_kernel_by_its_name(computes):
    machine, case = ScriptedMachine(), replace(CASE, computes=computes)
    rows = rank(machine, case, measure(machine, case), 3)
    assert [(row.kernel, row.ratio, row.errors) for row in rows] == [
        (plan.kernel, 1, []) for plan in case.plans(CPU, 3)
    ]


def test_a_weight_gradient_that_misses_a_row_of_one_image_is_caught():
    workload = Conv(4, 4, 56, 3, batch=16, computes="dw").workload(CPU)
    workload.tensors["dy"][-1, :, -1] = 0
    with pytest.raises(MeasurementError, match="elements are wrong"):
        workload.check(workload.ours.call(workload.tensors), of_peer=False)
