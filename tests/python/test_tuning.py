"""`tw.tune`, for calls and for recordings. Which kernel wins depends on the clock, so no test names it."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import tilework as tw
import tilework.torch as backend


@pytest.fixture(autouse=True)
def winners(tmp_path):
    tw.use_tuning_file(tmp_path / "new folder/tuning.txt")
    yield tw.tuning_file()
    tw.use_tuning_file(None)


def calls(device):
    dtype = torch.float32 if device == "cpu" else torch.float16

    def tensor(*shape):
        return torch.randn(*shape, device=device).to(dtype)

    def integers(*values):
        return torch.tensor(values, dtype=torch.int32, device=device)

    images, filters, heads = tensor(2, 16, 9, 9), tensor(16, 16, 3, 3), tensor(1, 2, 70, 64)
    pages = {"page_table": integers([2, 0], [1, 3]), "cu_seqlens_k": integers(0, 20, 45)}
    return {
        "gemm": (tw.gemm, (tensor(70, 264), tensor(264, 72)), {"bias": tensor(72), "activation": "gelu"}),
        "grouped_gemm": (tw.grouped_gemm, (tensor(40, 32), tensor(2, 32, 24), integers(10, 40)), {}),
        "pairwise_distance": (tw.pairwise_distance, (tensor(30, 16), tensor(50, 16), "cosine"), {}),
        "knn": (tw.knn, (tensor(9, 16), tensor(300, 16), 5), {"filter": tensor(300) > 0}),
        "conv": (tw.conv, (images, filters), {"padding": 1}),
        "conv_backward_data": (tw.conv_backward_data, (images, filters, (2, 16, 11, 11)), {}),
        "conv_backward_weight": (tw.conv_backward_weight, (images, images, filters.shape), {"padding": 1}),
        "attention": (tw.attention, (tensor(2, 2, 3, 64), tensor(4, 2, 16, 64), tensor(4, 2, 16, 64)), pages),
        "attention_backward": (
            tw.attention_backward,
            (heads, heads, heads, heads, *tw.attention(heads, heads, heads, causal=True, return_lse=True)),
            {"causal": True},
        ),
        "layer_norm": (tw.layer_norm, (tensor(5, 96), tensor(96), tensor(96)), {}),
    }


@pytest.mark.filterwarnings("error")
def test_every_operator_takes_its_winner(device, winners):
    for name, (operator, args, kwargs) in calls(device).items():
        before, untuned = operator(*args, **kwargs), tw.explain(operator, *args, **kwargs)
        result = tw.tune(operator, *args, **kwargs)
        plan = tw.explain(operator, *args, **kwargs)

        assert (untuned.tuned, plan.tuned) == (False, True), name
        assert (result.default_kernel, result.kernel) == (untuned.kernel, plan.kernel)
        applicable = {untuned.kernel} | {other.kernel for other in untuned.rejected if other.applicable}
        assert {trial.kernel for trial in result.trials if not trial.failure} == applicable
        assert f"| {result.problem} | {result.kernel}  #" in winners.read_text()
        torch.testing.assert_close(operator(*args, **kwargs), before, rtol=1e-2, atol=5e-2)


def test_the_callers_arrays_are_left_alone():
    a, d, amax = np.ones((16, 16), np.float32), np.full((16, 16), 3, np.float32), np.full(1, 7, np.float32)
    stages = set()
    call = {"c": d, "beta": 1, "out": d, "amax": amax}
    tw.tune(tw.gemm, a, a, **call, progress=lambda stage, share: stages.add((stage, 0 <= share <= 1)))
    assert (a.min(), a.max(), d.min(), d.max(), amax[0]) == (1, 1, 3, 3, 7)
    assert stages >= {("compiling", True), ("verifying", True), ("timing", True)}
    assert tw.explain(tw.gemm, a, a, **call).tuned


def test_an_interruption_remembers_nothing(winners):
    def interrupt(stage, share):
        if stage == "timing":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tw.tune(tw.softmax, np.ones((2, 8)), progress=interrupt)
    assert not winners.exists()
    assert not tw.explain(tw.softmax, np.ones((2, 8))).tuned


def test_a_recorded_run_is_tuned_for_its_next_run(tmp_path, winners):
    program = "import numpy as np, tilework as tw; x = np.ones((6, 8)); tw.rms_norm(x); tw.gemm(x, x.T)"
    recording = tmp_path / "run.txt"
    variables = {"TILEWORK_RECORD": str(recording), "TILEWORK_TUNING": str(winners), "TILEWORK_LOG": "1"}

    def run():
        call = [sys.executable, "-c", program]
        return subprocess.run(
            call, env=os.environ | variables, check=True, capture_output=True, text=True
        ).stderr

    assert run().count("tuned") == 0
    assert [result.problem.split()[0] for result in tw.tune(recording, device="cpu")] == ["rms_norm", "gemm"]
    assert run().count("tuned") == 2
    assert len({line.split(" | ")[0] for line in recording.read_text().splitlines()}) == 3


def test_a_narrowed_tune_still_races_the_stored_winner(winners):
    x = np.ones((24, 24), np.float32)
    result = tw.tune(tw.gemm, x, x)
    rival = next(trial.kernel for trial in result.trials if trial.kernel != result.default_kernel)
    winners.write_text(winners.read_text().replace(f"| {result.kernel}  #", f"| {rival}  #"))
    tw.use_tuning_file(winners)
    assert rival in {trial.kernel for trial in tw.tune(tw.gemm, x, x, kernel=result.default_kernel).trials}


def test_relative_paths_do_not_follow_the_program_to_another_folder(tmp_path):
    program = (
        "import os, numpy as np, tilework as tw; os.chdir('below'); tw.softmax(np.ones((2, 8)));"
        "os.chdir('deeper'); tw.tune(tw.softmax, np.ones((3, 8)))"
    )
    (tmp_path / "below/deeper").mkdir(parents=True)
    variables = {"TILEWORK_RECORD": "run.txt", "TILEWORK_TUNING": "won.txt"}
    subprocess.run([sys.executable, "-c", program], env=os.environ | variables, cwd=tmp_path, check=True)
    assert set(tmp_path.rglob("*.txt")) == {tmp_path / "run.txt", tmp_path / "won.txt"}


def test_pytorchs_back_end_takes_a_winner_that_comes_later(monkeypatch, capfd):
    x, layer = torch.ones(2, 5, 24), torch.nn.Linear(24, 40).requires_grad_(False)
    with backend.enable(always=True):
        for _ in range(3):
            layer(x)
        result = tw.tune(tw.gemm, x.reshape(10, 24), layer.weight.T, bias=layer.bias)
        monkeypatch.setenv("TILEWORK_LOG", "1")
        layer(x)
        layer(x)
    (line,) = capfd.readouterr().err.splitlines()
    assert result.kernel in line
    assert "tuned" in line


def test_an_emulated_gpus_kernels_are_verified_but_not_remembered(winners):
    x = np.ones((3, 40), np.float16)
    result = tw.tune(tw.softmax, x, device="emu:sm_90a")
    assert {(trial.failure, trial.seconds) for trial in result.trials} == {("", 0)}
    assert (result.kernel, winners.exists()) == ("", False)


def test_what_cannot_be_tuned_is_refused(tmp_path):
    x = np.ones((2, 2))
    with pytest.raises(TypeError, match=r"tune: the first argument .* must be an operator"):
        tw.tune(np.matmul, x, x)
    with pytest.raises(ValueError, match="no elements"):
        tw.tune(tw.gemm, x[:0], x)
    with pytest.raises(TypeError, match="a recording takes no arguments"):
        tw.tune("run.txt", x)
    with pytest.raises(ValueError, match=r"cannot read .*run\.txt"):
        tw.tune(tmp_path / "run.txt")
    with pytest.raises(ValueError, match=r"cannot read .*run\.txt"):
        tw.compile_pack(tmp_path / "run.txt", "sm_90a", tmp_path / "pack")
    with pytest.raises(ValueError, match="must start with 'tilework-pack 1'"):
        tw.load_pack(__file__)
