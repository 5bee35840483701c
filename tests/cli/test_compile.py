"""`tilework compile`, which needs the target's compiler and no GPU."""

import json
from pathlib import Path

import pytest

from .command import refusal, require_compiler, tilework

COMPILE = ("compile", "gemm", "-m", "4096", "-n", "4096", "-k", "4096")


def layer(target):
    return (*COMPILE, "--dtype", "f16", "--transpose-b", "--bias", "--activation", "silu", "--target", target)


@pytest.mark.parametrize(
    ("target", "compiler", "instruction", "files"),
    [
        ("sm_90a", "NVRTC", "wgmma", ("kernel0.cu", "kernel0.cubin")),
        ("gfx942", "clang", "mfma", ("kernel0.hip", "kernel0.hsaco")),
    ],
)
def test_launch_file_describes_the_files_beside_it(target, compiler, instruction, files):
    require_compiler(layer(target), compiler)
    folder = Path("new folder/kernels")
    tilework(*layer(target), "-o", folder)

    description = json.loads((folder / "launch.json").read_text())
    assert description["format_version"] == 1
    assert description["problem"]["epilogue"] == "silu(acc + bias)"
    assert description["plan"]["target"] == target
    assert description["plan"]["instruction"].startswith(instruction)
    (launch,) = description["launches"]
    assert (launch["source"], launch["binary"]) == files
    assert {path.name for path in folder.iterdir()} == {"launch.json", *files}
    source, binary = (folder / launch["source"]).read_text(), (folder / launch["binary"]).read_bytes()
    assert launch["entry"] in source
    assert "silu" in source
    assert binary.startswith(b"\x7fELF")
    assert launch["entry"].encode() in binary
    assert launch["blocks"] % launch["cluster_blocks"] == 0


def test_file_in_the_folders_place_is_refused():
    require_compiler(layer("sm_90a"), "NVRTC")
    Path("kernels").write_text("notes")
    assert "cannot make the folder" in refusal(*layer("sm_90a"), "-o", "kernels")


def test_missing_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWORK_NVRTC", str(tmp_path / "absent.so"))
    monkeypatch.setenv("TILEWORK_CACHE_DIR", str(tmp_path / "cache"))
    assert "NVRTC" in tilework(*COMPILE, "--target", "sm_90a", "-o", "kernels", status=2).errors
    assert not Path("kernels").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "--target is required"),
        ("--target sm_9000", "sm_9000"),
        ("--target sm_90a --kernel nonesuch", "nonesuch"),
    ],
)
def test_refusal_makes_no_folder(flags, cause):
    assert cause in refusal(*COMPILE, *flags.split(), "-o", "kernels")


def test_a_search_compiles_too():
    require_compiler(layer("gfx942"), "clang")
    tilework("compile", "knn", "-k", 5, "-m", 512, "-n", 4096, "-d", 128, "--target", "gfx942", "-o", "out")
    description = json.loads(Path("out/launch.json").read_text(encoding="utf-8"))
    assert (description["problem"]["operator"], description["problem"]["dtype"]) == (
        "knn",
        "f16",
    )
    assert "mfma" in description["plan"]["instruction"]
    assert all(Path("out", launch["binary"]).stat().st_size for launch in description["launches"])
