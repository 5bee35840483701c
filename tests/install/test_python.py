"""The Python package multiplies when pip has installed it, from a git URL or from a wheel."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest

from .commands import SMALL_BENCH, run


@pytest.fixture(params=["git_venv", "wheel_venv"])
def venv(request):
    return request.getfixturevalue(request.param)


def test_pip_puts_the_command_on_the_path(venv):
    assert run(venv / "bin/tilework", *SMALL_BENCH, cwd=venv)


def test_the_package_multiplies(venv):
    program = "import numpy, tilework; print(tilework.gemm(numpy.ones((1, 3)), numpy.ones((3, 2)), alpha=2))"
    assert run(venv / "bin/python", "-c", program, cwd=venv) == "[[6. 6.]]\n"


def test_the_package_is_typed(wheel_venv, pip_prefix):
    assert pip_prefix.is_relative_to(wheel_venv)
    assert {"py.typed", "_core.pyi"} <= {path.name for path in pip_prefix.iterdir()}


def test_the_cuda_extra_compiles_a_kernel(wheel_venv, pip_prefix):
    sizes = ["-m", "64", "-n", "64", "-k", "64"]
    command = [wheel_venv / "bin/tilework", "compile", "gemm", *sizes, "--target", "sm_90a", "-o", "kernels"]
    logging = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "loader"}
    run(*command, cwd=wheel_venv, TILEWORK_CACHE_DIR=wheel_venv / "kernel-cache", **logging)
    log = "".join(file.read_text() for file in wheel_venv.glob("loader.*"))
    [nvrtc] = re.findall(r"calling init: (\S*/libnvrtc\.so\S*)", log)
    assert Path(nvrtc).resolve().is_relative_to(pip_prefix.parent / "nvidia")
    assert list((wheel_venv / "kernels").glob("*.cubin"))


def test_the_frameworks_extras_serve_their_compilers(wheel, tmp_path):
    """The frameworks take 6 GB, so the venv borrows them from this one. pip still checks their versions."""
    run(sys.executable, "-m", "venv", tmp_path, cwd=tmp_path)
    [site] = tmp_path.glob("lib/*/site-packages")
    (site / "frameworks.pth").write_text(sysconfig.get_path("platlib"))
    installing = run(tmp_path / "bin/pip", "install", "--no-index", f"{wheel}[torch,jax]", cwd=tmp_path)
    assert all(f"already satisfied: {name}>=" in installing for name in ("torch", "jax"))
    program = """if True:
        import torch
        layer = torch.compile(lambda x: (x @ x + 1).relu(), backend="tilework")
        print(layer(torch.ones(64, 64))[0, 0].item())

        import jax, tilework.jax, tilework.torch
        fused = jax.jit(tilework.jax.fuse(lambda x: jax.nn.relu(x @ x + 2)))
        print(fused(jax.numpy.ones((64, 64)))[0, 0], len(tilework.torch.reports()), tilework.__file__)
    """
    printed = run(tmp_path / "bin/python", "-c", program, cwd=tmp_path, TILEWORK_CACHE_DIR=tmp_path / "cache")
    assert printed.split() == ["65.0", "66.0", "1", str(site / "tilework/__init__.py")]
