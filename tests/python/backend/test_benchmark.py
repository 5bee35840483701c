"""The GPT-2 benchmark, on a model small enough for any machine."""

import json

import pytest
import torch

from bench import gpt2
from bench.checks import MeasurementError


def test_every_case_is_printed_and_saved(device, tmp_path, capsys):
    path = tmp_path / "gpt2.json"
    model = "--layers 1 --width 64 --vocabulary 101 --sizes 2x16 --rounds 1"
    gpt2.main([*model.split(), "--device", torch.device(device).type, "--json", str(path)])
    rows = json.loads(path.read_text(encoding="utf-8"))["rows"]
    printed = capsys.readouterr().out
    assert len(rows) == (8 if device == "cpu" else 12)
    assert all(row["case"] in printed and row["seconds"].keys() == gpt2.CONTENDERS.keys() for row in rows)


@pytest.mark.parametrize("writes_nothing", [False, True])
def test_a_wrong_step_is_not_timed(writes_nothing):
    stale = torch.ones(4)
    wrong = (lambda: stale) if writes_nothing else (lambda: torch.full((4,), 1.1))
    steps = dict.fromkeys(gpt2.CONTENDERS, lambda: torch.ones(4)) | {"always": wrong}
    with pytest.raises(MeasurementError, match="always"):
        gpt2.measure("case", steps, 1)
