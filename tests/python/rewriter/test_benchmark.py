"""The benchmark of whole blocks, at sizes for any machine."""

import json

import pytest
import torch

from bench import blocks
from bench.checks import MeasurementError


@pytest.mark.full
def test_every_block_is_verified_printed_and_saved(tmp_path, capsys):
    pytest.importorskip("jax")
    path = tmp_path / "blocks.json"
    blocks.main(
        ["--device", "cpu", "--frameworks", "jax", "--shrink", "128", "--rounds", "1", "--json", str(path)]
    )
    rows = json.loads(path.read_text(encoding="utf-8"))["rows"]
    printed = capsys.readouterr().out
    assert len(rows) == len(blocks.BLOCKS)
    assert all(row["case"] in printed and min(row["seconds"].values()) > 0 for row in rows)


def test_a_wrong_result_is_not_timed():
    with pytest.raises(MeasurementError, match=r"ours: a result is off by 0\.1"):
        blocks.check("ours", [torch.full((4,), 1.1)], (torch.ones(4),))
