"""C, C++ and Python multiply with each kind of installation. As one file, they share one build by pip."""

import re
import shlex
import sys
import sysconfig
from pathlib import Path

import pytest

from .commands import EXAMPLES_RESULT, ROOT, run

SMALL_BENCH = ["bench", "gemm", "-m", "64", "-n", "64", "-k", "64", "--device", "cpu"]


def test_every_header_is_installed(prefix):
    def headers(root):
        return {path.relative_to(root) for path in (root / "include").rglob("*")}

    assert headers(prefix) == headers(ROOT)


def test_the_examples_find_the_package_and_run(prefix, tmp_path):
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={tmp_path / 'bin'}"]
    run("cmake", "-S", ROOT / "examples", "-B", "build", "-G", "Ninja", *settings, cwd=tmp_path)
    assert f"tilework_DIR:PATH={prefix}/" in (tmp_path / "build/CMakeCache.txt").read_text()
    run("cmake", "--build", "build", cwd=tmp_path)
    programs = list((tmp_path / "bin").iterdir())
    outputs = {program.name: run(program, cwd=tmp_path) for program in programs}
    assert outputs["fused_gemm"].endswith(EXAMPLES_RESULT)
    assert "0 of 7171 distances are wrong" in outputs["squared_distance"]


def test_the_blas_is_in_the_package_and_finds_its_library(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(square C)
        find_package(tilework REQUIRED)
        add_executable(square square.c)
        target_link_libraries(square tilework::blas)
    """)
    (tmp_path / "square.c").write_text("""
        void cblas_sgemm(int, int, int, int, int, int, float, float*, int, float*, int, float, float*, int);
        float a[32 * 32] = {3}, c[32 * 32];
        int main(void) {
            cblas_sgemm(101, 111, 111, 32, 32, 32, 1, a, 32, a, 32, 0, c, 32);
            return c[0] != 9;
        }
    """)
    run("cmake", "-B", "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    run(tmp_path / "build/square", cwd=tmp_path)


def test_the_cuvs_library_is_installed_and_finds_its_library(prefix, tmp_path):
    library = prefix / "lib/libtilework_cuvs.so.0"
    source = ROOT / "tests/cuvs/cuvs_test.c"
    run("cc", source, library, f"-Wl,-rpath,{library.parent}", "-lm", "-pthread", "-o", "test", cwd=tmp_path)
    run(tmp_path / "test", cwd=tmp_path)


def test_the_command_finds_its_library(prefix):
    assert run(prefix / "bin/tilework", *SMALL_BENCH, cwd=prefix)


def test_pkg_config_builds_the_manuals_c_program(prefix, tmp_path):
    program = re.search(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    (tmp_path / "main.c").write_text(program)

    def ask(*options):
        found = run(
            "pkg-config", *options, "tilework", cwd=tmp_path, PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
        )
        return shlex.split(found)

    [folder] = ask("--variable=libdir")
    assert folder.startswith(str(prefix))
    run("cc", "-std=c99", "main.c", *ask("--cflags", "--libs"), f"-Wl,-rpath,{folder}", cwd=tmp_path)
    assert run(tmp_path / "a.out", cwd=tmp_path) == "3 3\n"


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("tilework", r"tilework_\w+|((typeinfo( name)?|vtable) for )?tilework::(?!detail::|kernel::).*"),
        ("tilework_blas", r"[sd]gemm_|cblas_[sd]gemm"),
        ("tilework_cuvs", r"cuvs\w+"),
    ],
    ids=["tilework", "blas", "cuvs"],
)
def test_a_library_has_a_soname_and_exports_only_its_api(prefix, name, public):
    library = prefix / f"lib/lib{name}.so.0"
    entries = run("readelf", "--dynamic", library, cwd=prefix)
    assert f"soname: [{library.name}]" in entries
    assert "NODELETE" in entries
    listing = run("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library, cwd=prefix)
    assert listing
    assert [symbol for symbol in listing.splitlines() if not re.fullmatch(public, symbol)] == []


def test_every_function_of_the_c_header_is_exported(prefix):
    header = (prefix / "include/tilework/tilework.h").read_text(encoding="utf-8")
    declared = set(re.findall(r"^\w[^;(\n]*\b(tilework_\w+)\(", header, re.MULTILINE))
    listing = run("nm", "--dynamic", "--defined-only", prefix / "lib/libtilework.so.0", cwd=prefix)
    assert declared == set(re.findall(r" T (tilework_\w+)", listing))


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


@pytest.mark.parametrize(
    "call",
    [
        "gemm -m 139 -n 205 -k 4096 --bias --activation gelu --kernel split2",
        "gemm -m 256 -n 256 -k 256 --dtype f32 --bias",
        "knn -m 256 -n 4096 -d 64 -k 10",
        "conv -n 2 -c 16 -k 16 --size 9x9 --filter 3",
    ],
    ids=["gemm", "f32", "knn", "conv"],
)
def test_the_extras_nvrtc_takes_each_kind_of_kernel(wheel_venv, call, tmp_path):
    """It is the newest, and the other tests use the one that PyTorch pins."""
    run(wheel_venv / "bin/tilework", "compile", *call.split(), "--target", "sm_90a", "-o", ".", cwd=tmp_path)
    assert list(tmp_path.glob("*.cubin"))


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
