"""libtilework_blas in other people's programs: netlib's testers, and processes with and without a BLAS."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

LIBRARY = Path(__file__).resolve().parents[2] / "build/lib/libtilework_blas.so"
#: The testers' arrays hold up to 65 rows.
SIZES = (0, 1, 2, 7, 17, 65)
#: Gives `multiply(size, c, lda)`, which squares a matrix of ones through cblas_dgemm.
PRELUDE = f"""
import ctypes, os, resource
blas = ctypes.CDLL({str(LIBRARY)!r})
def ones(size):
    return (ctypes.c_double * size**2)(*[1] * size**2)
def multiply(size, a, c, lda):
    one, zero = ctypes.c_double(1), ctypes.c_double(0)
    blas.cblas_dgemm(101, 111, 111, size, size, size, one, a, lda, a, size, zero, c, size)
"""


@pytest.fixture(scope="module")
def netlib():
    """The folder of Debian's testers and its reference BLAS."""
    found = sorted(Path("/usr/lib").glob("*/blas/xblat3d"))
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Debian's libblas-test")
    return found[0].parent


def run(command, cwd=None, text=None, **environment):
    environment = {**os.environ, "TILEWORK_LOG": "1", **environment}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=environment,
        input=text,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    return done


def run_python(program, **environment):
    return run([sys.executable, "-c", PRELUDE + textwrap.dedent(program)], **environment)


def calls(done):
    [line] = re.findall(r"^tilework: blas calls: (.*)$", done.stderr, re.MULTILINE)
    return {route: int(count) for route, count in re.findall(r"(\w[a-z ]*) (\d+)", line)}


def settings(routine, is_cblas):
    """A tester's input: no snapshot, no early stop, error exits, both layouts, and the usual threshold."""
    head = ["'snapshot'", -1, "F", "F", "T", *([2] if is_cblas else []), 16.0]
    values = [len(SIZES), " ".join(map(str, SIZES)), 3, "0.0 1.0 0.7", 3, "0.0 1.0 1.3"]
    lines = (
        [*head, *values, f"{routine:12} T"]
        if is_cblas
        else ["'summary'", 6, *head, *values, f"{routine:6} T"]
    )
    return "".join(f"{line}\n" for line in lines)


@pytest.mark.parametrize(
    ("tester", "routine"),
    [("xblat3s", "SGEMM"), ("xblat3d", "DGEMM"), ("xscblat3", "cblas_sgemm"), ("xdcblat3", "cblas_dgemm")],
)
def test_netlibs_tester_passes_on_our_kernels(netlib, tmp_path, tester, routine):
    is_cblas = routine.startswith("cblas")
    done = run(
        [netlib / tester],
        tmp_path,
        settings(routine, is_cblas),
        LD_PRELOAD=str(LIBRARY),
        LD_LIBRARY_PATH=netlib,
    )
    report = done.stdout if is_cblas else (tmp_path / "summary").read_text()
    assert "*****" not in report
    assert re.search(rf"{routine} +PASSED THE TESTS OF ERROR-EXITS", report)
    passed = re.findall(rf"{routine} +PASSED THE .*COMPUTATIONAL TESTS \( *(\d+) CALLS\)", report)
    assert len(passed) == (2 if is_cblas else 1)
    routes = calls(done)
    assert sum(routes.values()) == sum(map(int, passed))
    assert routes["kernel"] > routes["tiny"] / 2 > 0
    assert routes["copies"] == routes["fallback"] == 0
    assert f"tilework: gemm 65×65×65 {'f32' if 'sgemm' in routine.lower() else 'f64'} on cpu" in done.stderr


def test_only_the_four_routines_are_exported():
    symbols = run(["nm", "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY]).stdout.split()
    assert sorted(symbols) == ["cblas_dgemm", "cblas_sgemm", "dgemm_", "sgemm_"]
    assert re.search(r"SONAME +libtilework_blas\.so\.\d+\n", run(["objdump", "-p", LIBRARY]).stdout)


def test_without_a_handler_a_wrong_argument_is_printed():
    done = run_python("c = ones(2); multiply(2, ones(2), c, 1); assert set(c) == {1}")
    assert "tilework: argument 9 of cblas_dgemm has an illegal value, so C was not computed" in done.stderr


def test_a_programs_fortran_handler_wins_over_another_libraries_cblas_handler(netlib, tmp_path):
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        void cblas_dgemm(int, int, int, int, int, int, double, double*, int, double*, int,
                         double, double*, int);
        void xerbla_(const char* name, const int* position) { printf("%.5s %d", name, *position); }
        int main(void) { cblas_dgemm(102, 111, 111, 1, 1, -1, 1, 0, 1, 0, 1, 0, 0, 1); }
    """)
    run([os.environ.get("CC", "cc"), "main.c", netlib / "libblas.so.3", "-o", "main"], tmp_path)
    done = run([tmp_path / "main"], LD_PRELOAD=str(LIBRARY), LD_LIBRARY_PATH=netlib)
    assert done.stdout == "DGEMM 5"
    assert sum(calls(done).values()) == 0


def test_an_overlapping_product_runs_on_copies():
    done = run_python("c = ones(40); multiply(40, c, c, 40); assert set(c) == {40}")
    assert calls(done)["copies"] == 1


def test_c_is_computed_when_no_memory_is_left():
    done = run_python("""
        a, c = ones(100), ones(100)
        pages = int(open("/proc/self/statm").read().split()[0])
        resource.setrlimit(resource.RLIMIT_AS, (pages * os.sysconf("SC_PAGESIZE") + 2**20, -1))
        multiply(100, a, c, 100)
        assert all(value == 100 for value in c)
    """)
    assert calls(done)["fallback"] == 1
    assert "runs as a slow loop" in done.stderr
    assert "out of memory" in done.stderr
