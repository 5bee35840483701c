"""Checks all C++ and Python in the tree, or formats it. It needs the `develop` preset configured."""

import argparse
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent
FOLDERS = ("include", "src", "cli", "python", "bench", "examples", "tests", "scripts")

#: For sources that the build does not compile.
STANDALONE_FLAGS = ("-std=c++20", "-Wall", "-Wextra", "-Iinclude", "-Isrc", "-Itests")
XLA_HEADERS = Path(sysconfig.get_path("platlib"), "jaxlib", "include")
#: The device headers are freestanding, so they parse without a CUDA toolkit or ROCm.
CUDA_FLAGS = (
    "-xcuda",
    "--cuda-device-only",
    "--cuda-gpu-arch=sm_90a",
    "-nocudainc",
    "-nocudalib",
    "--include=scripts/nvrtc_prelude.h",
)
HIP_FLAGS = ("-xhip", "--cuda-device-only", "--offload-arch=gfx942", "-nogpuinc", "-nogpulib")
#: The kernels under tests/ use Hopper's instructions; those under examples/ are for every target.
DEVICE_PASSES = {
    "tests": (CUDA_FLAGS, ("-xc++", '-DTW_EMULATED_TARGET="sm_90a"')),
    "examples": (CUDA_FLAGS, HIP_FLAGS, ("-xc++", '-DTW_EMULATED_TARGET="gfx942"')),
}
#: This check takes `extern __shared__` for a static that needs initialising.
CUDA_CHECKS = "-bugprone-dynamic-static-initializers"
#: How CMake gives GCC and clang the build's precompiled header, which clang-tidy cannot read.
PRECOMPILED_FLAGS = re.compile(
    r' (-Xclang )?-include(-pch)? (-Xclang )?("[^"]*|[^" ]*)cmake_pch\.hxx(\.pch)?"?'
)

Command = Sequence[str | Path]


def sources(*suffixes: str) -> list[Path]:
    return sorted(
        path for folder in FOLDERS for path in (ROOT / folder).rglob("*") if path.suffix in suffixes
    )


def copy_database(build: Path, scratch: Path) -> set[Path]:
    """Copies the build's commands for clang-tidy, and gives the files that they compile."""
    database = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    for entry in database:
        entry["command"] = PRECOMPILED_FLAGS.sub("", entry["command"])
    (scratch / "compile_commands.json").write_text(json.dumps(database), encoding="utf-8")
    return {Path(entry["file"]).resolve() for entry in database}


def module_flags(folder: str, scratch: Path) -> list[str]:
    """Makes a folder's precompiled.hpp a clang module, which clang-tidy builds once and then loads."""
    header = ROOT / folder / "precompiled.hpp"
    module_map = scratch / f"{folder}.modulemap"
    module_map.write_text(f'module {folder} {{ header "{header}" export * }}', encoding="utf-8")
    commands = (scratch / "compile_commands.json").read_text(encoding="utf-8")
    own_macros = sorted(set(re.findall(r" -D(\w+)", commands)) - {"NDEBUG"})
    flags = (
        "-fmodules",
        "-fno-implicit-module-maps",
        f"-fmodule-map-file={module_map}",
        f"-fmodules-cache-path={scratch / folder}",
        f"--include={header}",
        # Files share the module only if these agree.
        "-O1",
        *(f"-fmodules-ignore-macro={macro}" for macro in own_macros),
    )
    return [f"--extra-arg={flag}" for flag in flags]


def tidy_commands(build: Path, files: Sequence[Path], scratch: Path) -> list[Command]:
    compiled = copy_database(build, scratch)
    modules = {"tests": module_flags("tests", scratch), "src": module_flags("src", scratch)}
    modules["cli"] = modules["src"]
    # clang-tidy comes without omp.h, so it falls back on the compiler's.
    ask_for_headers = [os.environ.get("CXX", "c++"), "-print-file-name=include"]
    headers = subprocess.check_output(ask_for_headers, text=True).strip()
    # libstdc++ 12's stable_sort calls a function that it deprecates itself.
    extra_flags = ("-Wno-unknown-warning-option", "-Wno-deprecated-declarations", f"-idirafter{headers}")
    tidy: Command = [TOOLS / "clang-tidy", "--quiet", *(f"--extra-arg={flag}" for flag in extra_flags)]

    def commands(file: Path) -> list[Command]:
        if file in compiled:
            # A module is built anew for each set of options, and these files have a set each.
            module = [] if file.parent.name == "micro" else modules.get(file.relative_to(ROOT).parts[0], [])
            return [[*tidy, *module, "-p", scratch, file]]
        if file.suffix == ".cu":
            return [
                [*tidy, f"--checks={CUDA_CHECKS}", file, "--", *STANDALONE_FLAGS, *flags]
                for flags in DEVICE_PASSES[file.relative_to(ROOT).parts[0]]
            ]
        return [[*tidy, file, "--", *STANDALONE_FLAGS, "-fopenmp", f"-isystem{XLA_HEADERS}"]]

    return [command for file in files for command in commands(file)]


def passes(command: Command) -> bool:
    """Runs a tool, and shows its output only if it objects."""
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"{Path(command[0]).name} failed:\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="run clang-tidy on these sources only")
    parser.add_argument("--format", action="store_true", help="rewrite the files instead of checking them")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the configured build folder")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()

    cpp = sources(".hpp", ".cpp", ".h", ".c", ".cu")
    if arguments.format:
        formatters: list[Command] = [
            [TOOLS / "clang-format", "-i", *cpp],
            [TOOLS / "ruff", "check", "--select=I", "--fix"],
            [TOOLS / "ruff", "format"],
        ]
        return int(not all(map(passes, formatters)))

    translation_units = [file.resolve() for file in arguments.files] or sources(".cpp", ".cu")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as pool:
        checks: list[Command] = [
            [TOOLS / "clang-format", "--dry-run", "--Werror", *cpp],
            [TOOLS / "ruff", "format", "--check"],
            [TOOLS / "ruff", "check"],
            [TOOLS / "mypy"],
            *tidy_commands(arguments.build.resolve(), translation_units, Path(scratch)),
        ]
        failures = list(pool.map(passes, checks)).count(False)
    print(
        f"lint: {failures} of {len(checks)} checks failed"
        if failures
        else f"lint: {len(checks)} checks passed"
    )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
