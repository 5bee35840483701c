"""Each way to install tilework gives something that multiplies, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SMALL_BENCH = ["bench", "gemm", "-m", "64", "-n", "64", "-k", "64", "--device", "cpu"]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def cmake_prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    run("cmake", "--install", ROOT / "build", "--prefix", folder / "staged", cwd=folder)
    # Moved, so that any absolute path in the installation would break.
    return (folder / "staged").rename(folder / "moved")


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    run(folder / "bin/pip", "install", f"{ROOT}[cuda]", "numpy", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def pip_prefix(venv):
    program = "import tilework; print(tilework.cmake_prefix_path())"
    return Path(run(venv / "bin/python", "-c", program, cwd=venv).strip())


@pytest.fixture(params=["cmake_prefix", "pip_prefix"])
def prefix(request):
    return request.getfixturevalue(request.param)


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
    assert programs
    for program in programs:
        assert run(program, cwd=tmp_path)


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


def test_cmake_installs_a_command_that_finds_its_library(cmake_prefix):
    assert run(cmake_prefix / "bin/tilework", *SMALL_BENCH, cwd=cmake_prefix)


def test_pip_puts_the_command_on_the_path(venv):
    assert run(venv / "bin/tilework", *SMALL_BENCH, cwd=venv)


def test_pip_installs_a_typed_package_that_multiplies(venv, pip_prefix):
    program = "import numpy, tilework; print(tilework.gemm(numpy.ones((1, 3)), numpy.ones((3, 2)), alpha=2))"
    assert run(venv / "bin/python", "-c", program, cwd=venv) == "[[6. 6.]]\n"
    assert pip_prefix.is_relative_to(venv)
    assert {"py.typed", "_core.pyi"} <= {path.name for path in pip_prefix.iterdir()}


def test_the_cuda_extra_lands_where_the_library_looks(pip_prefix):
    [library] = (pip_prefix / "lib").glob("libtilework.so*")
    assert list((library.parent / "../../nvidia/cu13/lib").glob("libnvrtc.so.*"))


def test_pip_installs_the_compilers_entry_point_and_the_handler_for_xla(venv, pip_prefix):
    program = """if True:
        from importlib.metadata import entry_points
        print(entry_points(group="torch_dynamo_backends")["tilework"].load().__name__)
    """
    assert run(venv / "bin/python", "-c", program, cwd=venv) == "backend\n"
    assert {"handler.cpp", "request.h"} <= {path.name for path in (pip_prefix / "jax").iterdir()}
