"""C and C++ programs multiply with each kind of installation."""

import re
import shlex
import shutil

import pytest

from .commands import ROOT, SMALL_BENCH, run

EXAMPLES_RESULT = "y = [[10, 21], [30, 50]]\n"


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


def test_clang_compiles_a_releases_units(tmp_path):
    """`make sanitize` compiles everything with clang, but without a release's mix of optimisations."""
    settings = ["-DCMAKE_CXX_COMPILER=clang++-22", "-DCMAKE_BUILD_TYPE=Release", "-DTILEWORK_BUILD_CLI=OFF"]
    run("cmake", "-S", ROOT, "-B", ".", "-G", "Ninja", *settings, cwd=tmp_path)
    run("ninja", "src/CMakeFiles/tilework_objects.dir/units/ops_rows.cpp.o", cwd=tmp_path)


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
    declared = set(re.findall(r"TILEWORK_API[^;(]*\b(tilework_\w+)\(", header))
    listing = run("nm", "--dynamic", "--defined-only", prefix / "lib/libtilework.so.0", cwd=prefix)
    assert declared == set(re.findall(r" T (tilework_\w+)", listing))
