"""The harness's attention: every contender is verified, and a wrong result is found."""

from dataclasses import replace

import pytest
import torch
from test_harness import ScriptedMachine

from bench.__main__ import GROUPS
from bench.checks import MeasurementError
from bench.measure import measure

CASES = [
    replace(case, batch=1, heads=8, length=64)
    for group in ("attention", "attention-grad", "attention-grad-deterministic", "decoding")
    for case in GROUPS[group].cases
    if case.size == 128
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_and_its_peers_are_verified(device, case):
    machine = ScriptedMachine()
    machine.device = torch.device(device)
    row = measure(machine, case)
    assert (row.errors, row.ratio) == ([], 1)
    workload = case.workload(machine.device)
    result = workload.ours.call(workload.tensors)
    (result[-1] if isinstance(result, tuple) else result)[0, 3].mul_(1.05)
    with pytest.raises(MeasurementError, match="wrong"):
        workload.check(result, of_peer=False)
