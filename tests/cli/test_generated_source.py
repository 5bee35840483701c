"""No text of a user's reaches a compiler, as source or as an argument, or a shell."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from .command import require_compiler, tilework

MARK = "zqmark"
#: Code to a compiler and to a shell.
HOSTILE = f'{MARK}";#error $(touch made) `touch made`'


def test_names_and_epilogue_text_stay_out_of_the_compilers_input(tmp_path):
    compiler = shutil.which("c++") or pytest.skip("no C++ compiler")
    spy = tmp_path / "spy"
    spy.write_text(
        f"""#!/bin/sh
for argument; do
    echo "$argument"
    case "$argument" in *.cpp) cat "$argument";; esac
done >> "{tmp_path}/seen"
exec "{compiler}" "$@"
"""
    )
    spy.chmod(0o700)
    ones = np.ones((8, 8), np.float32)
    np.save(f"{HOSTILE}.npy", ones)
    save_file({HOSTILE: ones}, f"{HOSTILE}.safetensors")
    tensor = f"{HOSTILE}.safetensors:{HOSTILE}"
    tilework(
        *("gemm", f"{HOSTILE}.npy", tensor, "-o", f"{HOSTILE} out.npy", "--device", "emu:gfx1030"),
        *("--epilogue", f"max(acc * {MARK}_scale + {MARK}_bias, 0.918273)"),
        *("--with", f"{MARK}_scale=564738", "--with", f"{MARK}_bias={tensor}"),
        environment={"TILEWORK_CXX": str(spy), "TILEWORK_CACHE_DIR": "cache"},
    )
    np.testing.assert_array_equal(np.load(f"{HOSTILE} out.npy"), ones * (8 * 564738 + 1))
    seen = Path("seen").read_text(encoding="utf-8")
    assert "tilework::kernel::max(" in seen
    assert [text for text in (MARK, "918273", "564738") if text in seen] == []
    assert not Path("made").exists()


def test_a_recordings_text_stays_out_of_a_packs_sources():
    require_compiler(("compile", "gemm", "-m", 8, "-n", 8, "-k", 8, "--target", "sm_80"), "NVRTC")
    problem = "gemm m=8 n=8 k=8 a=f32(8,1) b=f32(8,1) d=f32(8,1) epilogue=acc"
    lines = ["tilework-recording 1", f"{problem};erf(0) | {HOSTILE}", f"{problem};{MARK}(0)"]
    Path(HOSTILE).write_text("\n".join(lines), encoding="utf-8")
    outcome = tilework("pack", HOSTILE, "--target", "sm_80", "-o", f"{HOSTILE}.pack")
    assert "unknown step" in outcome.errors
    pack = Path(f"{HOSTILE}.pack").read_bytes()
    assert b"tilework::kernel::erf(" in pack
    assert MARK.encode() not in pack
    assert not Path("made").exists()
