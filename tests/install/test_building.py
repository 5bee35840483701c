"""The library builds as part of another project, and on machines unlike this one."""

import json
import shlex
import shutil

import pytest

from .commands import EXAMPLES_RESULT, ROOT, run


def test_fetch_content_builds_the_library_alone(repository, tmp_path):
    url, commit = repository
    shutil.copy(ROOT / "examples/fused_gemm.cpp", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(parent CXX)
        # tilework must put up with a parent that has found its dependencies first.
        find_package(Boost QUIET CONFIG COMPONENTS context)
        find_package(OpenMP)
        include(FetchContent)
        FetchContent_Declare(tilework GIT_REPOSITORY {url} GIT_TAG {commit})
        FetchContent_MakeAvailable(tilework)
        add_executable(fused_gemm fused_gemm.cpp)
        target_link_libraries(fused_gemm PRIVATE tilework::tilework)
    """)
    run("cmake", "-B", "build", "-G", "Ninja", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert run(tmp_path / "build/fused_gemm", cwd=tmp_path).endswith(EXAMPLES_RESULT)
    assert not (tmp_path / "build/_deps/tilework-build/bin/tilework").exists()


def test_boosts_headers_without_its_libraries_are_no_obstacle(tmp_path):
    (tmp_path / "BoostConfig.cmake").write_text("add_library(Boost::headers INTERFACE IMPORTED)")
    (tmp_path / "BoostConfigVersion.cmake").write_text("set(PACKAGE_VERSION_COMPATIBLE TRUE)")
    settings = [f"-DBoost_DIR={tmp_path}", "-DTILEWORK_BUILD_CLI=OFF"]
    assert "Boost.Context was not found" in run("cmake", "-S", ROOT, "-B", "build", *settings, cwd=tmp_path)


def test_a_new_gcc_accepts_the_library(tmp_path):
    compiler = ROOT / ".gcc/bin/x86_64-conda-linux-gnu-g++"
    if not compiler.exists():
        pytest.skip("needs the GCC that `make test FULL=1` fetches with micromamba on x86-64")
    commands = json.loads((ROOT / "build/compile_commands.json").read_text(encoding="utf-8"))
    of_library = [entry for entry in commands if "tilework_objects.dir" in entry["command"]]
    assert len(of_library) > 20
    for entry in of_library:
        options = [
            word
            for word in shlex.split(entry["command"])
            if word.startswith(("-D", "-I", "-m", "-f", "-std"))
        ]
        # Boost is among the system's headers.
        run(compiler, *options, "-idirafter/usr/include", "-fsyntax-only", entry["file"], cwd=tmp_path)


def test_clang_compiles_a_releases_units(tmp_path):
    """`make sanitize` compiles everything with clang, but without a release's mix of optimisations."""
    settings = ["-DCMAKE_CXX_COMPILER=clang++-22", "-DCMAKE_BUILD_TYPE=Release", "-DTILEWORK_BUILD_CLI=OFF"]
    run("cmake", "-S", ROOT, "-B", ".", "-G", "Ninja", *settings, cwd=tmp_path)
    run("ninja", "src/CMakeFiles/tilework_objects.dir/units/ops_rows.cpp.o", cwd=tmp_path)
