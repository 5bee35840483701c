"""The listings, the help and wrong command lines."""

import re

import pytest

from .command import ROOT, refusal, tilework


def test_version_is_the_projects():
    version = re.search(r"project\(tilework VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert tilework("--version").output == f"tilework {version}\n"


@pytest.mark.parametrize("listing", ["devices", "targets"])
def test_table_and_json_list_the_same_names(listing):
    rows = tilework(listing).output.splitlines()[1:]
    assert [row.split()[0] for row in rows] == [item["name"] for item in tilework(listing, "--json").json()]


def test_cpu_is_the_last_device():
    cpu = tilework("devices", "--json", environment={"OMP_NUM_THREADS": "1"}).json()[-1]
    assert (cpu["name"], cpu["processors"], cpu["has_kernels"]) == ("cpu", 1, True)


def test_targets_describe_hopper():
    hopper = next(target for target in tilework("targets", "--json").json() if target["name"] == "sm_90a")
    assert (hopper["wave_size"], hopper["instruction"]) == (32, "wgmma")
    assert "wgmma" in hopper["instruction"]


@pytest.mark.parametrize(
    "subcommand", ["gemm", "bench gemm", "compile gemm", "conv", "bench conv", "compile conv", "layout"]
)
def test_manual_covers_every_option(subcommand):
    options = set(re.findall(r"--[a-z-]+", tilework(*subcommand.split(), "--help").output)) - {"--help"}
    assert "--dtype" in options
    assert options <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/command.md").read_text()))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "devices"),
        ("bench", "gemm"),
        ("multiply", "multiply"),
        ("devices --colour", "--colour"),
        ("gemm a.npy", "B is required"),
        ("gemm a.npy b.npy", "-o FILE"),
        ("gemm a.npy b.npy -o d.npy --alpha much", "--alpha"),
        ("gemm a.npy b.npy -o d.npy --c c.npy", "--beta"),
        ("gemm a.npy b.npy -o d.npy --with s=2", "--epilogue"),
        ("gemm a.npy b.npy -o d.npy --epilogue acc --bias c.npy", "excludes"),
        ("gemm a.npy b.npy -o d.npy --check e.npy", "excludes"),
    ],
)
def test_wrong_command_line_is_refused(line, cause):
    assert cause in refusal(*line.split())


def test_empty_value_is_not_an_option_left_out():
    assert "--bias: the value is empty" in refusal("gemm", "a.npy", "b.npy", "-o", "d.npy", "--bias", "")
