"""`tilework tune`. Which kernel wins depends on the clock, so no test names it."""

from pathlib import Path

import numpy as np
import pytest

from .command import refusal, stand_in, tilework
from .replays import TINY_MIOPEN

SOFTMAX = ("softmax", "-m", 4, "-n", 64)


@pytest.fixture(autouse=True)
def _own_file(monkeypatch):
    monkeypatch.setenv("TILEWORK_TUNING", "winners.txt")


@pytest.mark.parametrize(
    "problem",
    [
        "gemm -m 40 -n 48 -k 512 --bias --activation gelu",
        "knn -m 4 -n 200 -d 16 -k 3",
        "conv -c 16 -k 16 --size 8x8 --filter 3 --channels-last",
        "attention -m 40 -d 64 --causal",
    ],
    ids=lambda problem: problem.split()[0],
)
def test_bench_then_plans_the_winner(problem, device):
    arguments = (*problem.split(), "--device", device, "--json")
    (result,) = tilework("tune", *arguments).json()["problems"]
    assert not any(trial["failure"] for trial in result["trials"])
    plan = tilework("bench", *arguments).json()["results"][0]["plan"]
    assert plan["kernel"] == result["kernel"]
    assert plan["notes"][-1].startswith("tuned")


def test_a_call_on_files_meets_the_entry_in_the_default_place(device, monkeypatch):
    monkeypatch.delenv("TILEWORK_TUNING")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(Path("settings").absolute()))
    np.save("a.npy", np.ones((32, 32), np.float16))
    call = ("gemm", "a.npy", "a.npy", "-o", "d.npy", "--device", device, "--explain", "--verify")
    report = tilework("tune", "gemm", "-m", 32, "-n", 32, "-k", 32, "--dtype", "f16", "--device", device)
    assert "winner" in report.output
    assert Path("settings/tilework/tuning.txt").read_text().startswith("tilework-tuning 1\n")
    assert "tuned:" in tilework(*call).output
    assert "tuned:" not in tilework(*call, environment={"TILEWORK_TUNING": "none"}).output

    Path("settings/tilework/tuning.txt").write_text("tilework-tuning 7\n")
    ignored = tilework(*call)
    assert "tuned:" not in ignored.output
    assert "the tuning file is not used" in ignored.errors


def test_a_log_is_tuned_past_a_line_that_is_refused():
    Path("log.txt").write_text(f"MIOpenDriver bnorm -n 1\n{TINY_MIOPEN}\n{TINY_MIOPEN}\n")
    report = tilework("tune", "--replay", "log.txt", "--device", "cpu", "--json", status=2).json()
    refused, tuned = report["problems"]
    assert (refused["problem"], refused["kernel"]) == ("line 1", None)
    assert f"| {tuned['problem']} | {tuned['kernel']} " in Path("winners.txt").read_text()


def test_a_recording_is_tuned_past_a_line_that_cannot_be_read():
    tilework("bench", *SOFTMAX, "--device", "cpu", environment={"TILEWORK_RECORD": "run.txt"})
    with Path("run.txt").open("a") as recording:
        recording.write("softmax shape=4,")
    report = tilework("tune", "--recording", "run.txt", "--device", "cpu")
    assert "skipped line 3 of run.txt" in report.errors
    assert "remembered 1 of 1" in report.output


def test_a_gpu_whose_kernels_write_nothing_has_no_winner():
    idle = {"TILEWORK_HIP_RUNTIME": stand_in("lib/libstand_in_hip.so")}
    report = tilework("tune", *SOFTMAX, "--device", "hip:0", status=1, environment=idle)
    assert "no kernel passed its verification" in report.errors
    assert "element 0 is not written" in report.errors
    assert not Path("winners.txt").exists()


def test_bad_arguments_are_refused(monkeypatch):
    assert "cannot read run.txt" in refusal("tune", "--recording", "run.txt", "--device", "cpu")
    assert "excludes" in refusal("tune", "--recording", "run.txt", *SOFTMAX)
    assert "excludes" in refusal("tune", "--device", "cpu", *SOFTMAX)
    assert "a subcommand is missing" in refusal("tune")
    monkeypatch.setenv("TILEWORK_TUNING", "none")
    assert "set TILEWORK_TUNING" in refusal("tune", *SOFTMAX, "--device", "cpu")
