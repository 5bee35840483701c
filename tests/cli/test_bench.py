"""`tilework bench gemm`: what it runs and reports. Nothing here depends on how fast that is."""

import pytest

from .command import gpus, refusal, tilework

BENCH = ("bench", "gemm", "-m", 200, "-n", 136, "-k", 72)


def test_report_describes_the_problem_and_the_run(device):
    flags = "--dtype float16 --out-dtype f32 --transpose-b --bias --activation gelu --residual --json"
    report = tilework(*BENCH, *flags.split(), "--device", device).json()
    assert report["problem"] == {
        "operator": "gemm",
        "m": 200,
        "n": 136,
        "k": 72,
        "batch": 1,
        "dtype": "f16",
        "b_dtype": "f16",
        "out_dtype": "f32",
        "transpose_a": False,
        "transpose_b": True,
        "scale_a": None,
        "scale_b": None,
        "precision": "f32",
        "fast_accumulation": False,
        "gated": False,
        "epilogue": "gelu(acc + bias) + residual",
    }
    assert report["device"]["name"] == device
    (result,) = report["results"]
    assert result["verified_elements"] == 200 * 136
    assert 0 < result["worst_share_of_bound"] <= 1
    assert result["flops"] * result["seconds"] == pytest.approx(2 * 200 * 136 * 72)


def test_defaults_suit_the_best_device():
    report = tilework(*BENCH, "--json").json()
    usable = [gpu for gpu in gpus() if gpu["has_kernels"]]
    if usable:
        assert (report["device"], report["problem"]["dtype"]) == (usable[0], "bf16")
        assert report["rotated_copies"] * 2 * (200 * 72 + 72 * 136 + 200 * 136) > usable[0]["cache_bytes"]
    else:
        assert (report["device"]["name"], report["problem"]["dtype"]) == ("cpu", "f32")


def test_table_is_for_people_and_a_pipe_gets_no_progress():
    outcome = tilework(*BENCH, "--device", "cpu", "--transpose-a")
    title, verdict, _, row = outcome.output.splitlines()
    assert title.startswith("gemm 200×136×72 in f32, A stored as K×M, on cpu (")
    assert verdict.startswith("verified all 27200 elements")
    assert row.endswith("FLOP/s")
    assert outcome.errors == ""


def test_all_kernels_are_ranked_and_each_can_be_named(device):
    # A GPU has dozens of kernels to compile. These share one, and differ in how they split K.
    few = () if device == "cpu" else ("--kernel", "fragment_fma_64x64")
    results = tilework(*BENCH, "--device", device, *few, "--all-kernels", "--json").json()["results"]
    names = [result["plan"]["kernel"] for result in results]
    assert len(set(names)) == len(names) > 1
    assert [result["planned"] for result in results].count(True) == 1
    assert results == sorted(results, key=lambda result: result["seconds"])

    rival = next(result["plan"] for result in results if not result["planned"])
    (named,) = tilework(*BENCH, "--device", device, "--kernel", rival["kernel"], "--json").json()["results"]
    assert named["plan"] == rival


def test_kernel_that_writes_nothing_is_not_timed(idle_kernels):
    outcome = tilework(*BENCH, status=1, environment=idle_kernels)
    assert "27200 wrong" in outcome.errors
    assert outcome.output == ""


def test_leading_zero_is_not_octal():
    report = tilework("bench", "gemm", "-m", "010", "-n", 1, "-k", 1, "--device", "cpu", "--json").json()
    assert report["problem"]["m"] == 10


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-m 8 -n 8", "-k is required"),
        ("-m 0 -n 8 -k 8", "-m is '0'"),
        ("-m 8 -n -8 -k 8", "-n is '-8'"),
        ("-m 8 -n 8 -k 4k", "-k is '4k'"),
        (f"-m {2**40} -n {2**40} -k {2**40}", "too large"),
        ("-m 8 -n 8 -k 8 --dtype i32", "a is i32"),
        ("-m 8 -n 8 -k 8 --activation swoosh", "swoosh"),
        ("-m 8 -n 8 -k 8 --kernel nonesuch", "nonesuch"),
        ("-m 8 -n 8 -k 8 --device hip:99", "hip:99"),
    ],
)
def test_bad_arguments_are_refused(flags, cause):
    assert cause in refusal("bench", "gemm", *flags.split())
