"""The harness's softmax and norms: each contender is held to its own result."""

from dataclasses import replace

import pytest
import torch
from test_harness import ScriptedMachine

from bench.__main__ import GROUPS
from bench.checks import MeasurementError
from bench.measure import measure

CASES = [replace(case, rows=5, columns=72) for case in GROUPS["rows"].cases]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_case_and_its_copy_are_verified(device, case):
    machine = ScriptedMachine()
    machine.device = torch.device(device)
    row = measure(machine, case)
    assert (row.errors, row.ratio) == ([], 1)
    workload = case.workload(machine.device)
    with pytest.raises(MeasurementError, match="elements are wrong"):
        workload.check(workload.tensors["x"], of_peer=False)
