"""`tilework bench conv` and `tilework compile conv`."""

import json
from pathlib import Path

import pytest

from .command import refusal, require_compiler, tilework

SIZES = ("conv", "-n", 2, "-c", 8, "-k", 24, "--size", "9x8", "--filter", 3)


def test_report_describes_the_problem():
    flags = "--stride 2,1 --padding same --groups 2 --channels-last --bias --activation relu --residual"
    report = tilework("bench", *SIZES, *flags.split(), "--device", "cpu", "--json").json()
    assert report["problem"] == {
        "operator": "conv",
        "direction": "forward",
        "x": [2, 8, 9, 8],
        "w": [24, 4, 3, 3],
        "y": [2, 24, 5, 8],
        "stride": [2, 1],
        "padding": [1, 1],
        "padding_after": [1, 1],
        "dilation": [1, 1],
        "groups": 2,
        "transposed": False,
        "output_padding": [0, 0],
        "x_layout": "nhwc",
        "w_layout": "ohwi",
        "y_layout": "nhwc",
        "dtype": "f32",
        "out_dtype": "f32",
        "precision": "f32",
        "epilogue": "relu(acc + bias) + residual",
    }


@pytest.mark.parametrize("layout", [(), ("--channels-last",)])
@pytest.mark.parametrize(
    ("direction", "elements"),
    [("forward", 2 * 24 * 7 * 6), ("backward_data", 2 * 8 * 9 * 8), ("backward_weight", 24 * 8 * 3 * 3)],
)
def test_each_direction_is_verified_and_timed(direction: str, elements: int, layout: tuple, device: str):
    report = tilework("bench", *SIZES, *layout, "--direction", direction, "--device", device, "--json").json()
    (result,) = report["results"]
    assert result["verified_elements"] == elements
    assert 0 < result["worst_share_of_bound"] <= 1
    assert result["flops"] * result["seconds"] == pytest.approx(2 * (2 * 24 * 7 * 6) * (8 * 3 * 3))


def test_all_kernels_are_ranked():
    flags = "--transposed --stride 2 --output-padding 1 --all-kernels --device cpu --json"
    report = tilework("bench", *SIZES, *flags.split()).json()
    assert (report["problem"]["w"], report["problem"]["y"]) == ([8, 24, 3, 3], [2, 24, 20, 18])
    results = report["results"]
    assert len({result["plan"]["kernel"] for result in results}) == len(results) > 1
    assert results == sorted(results, key=lambda result: result["seconds"])


def test_kernel_that_writes_nothing_is_not_timed(idle_kernels: dict[str, str]):
    outcome = tilework("bench", *SIZES, status=1, environment=idle_kernels)
    assert "2016 wrong" in outcome.errors
    assert outcome.output == ""


def test_compile_saves_a_kernel_with_the_targets_instruction():
    call = ("compile", *SIZES, "--channels-last", "--target", "gfx1150")
    require_compiler(call, "clang")
    tilework(*call, "-o", "kernels")
    description = json.loads(Path("kernels/launch.json").read_text())
    assert (description["problem"]["operator"], description["problem"]["dtype"]) == ("conv", "f16")
    assert description["plan"]["instruction"].startswith("wmma")
    assert description["launches"]
    for launch in description["launches"]:
        assert Path("kernels", launch["binary"]).read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--size 8x8", "--filter is required"),
        ("--size 8x0 --filter 1", "--size is '8x0'"),
        ("--size 2,2,2,2 --filter 1", "one to three"),
        ("--size 8x8 --filter 3,3,3", "--filter is '3,3,3'"),
        ("--size 8x8 --filter 0", "at least one tap"),
        ("--size 8x8 --filter 3 --stride 1,1,1", "stride has 3 values"),
        ("--size 8x8 --filter 3 --groups 3", "multiples of the 3 groups"),
        ("--size 8x8 --filter 3 --direction backward_weight --bias", "takes no bias"),
        ("--size 900000x900000 --filter 3", "too large"),
    ],
)
def test_bad_arguments_are_refused(flags: str, cause: str):
    assert cause in refusal("bench", "conv", "-c", 4, "-k", 4, *flags.split())
