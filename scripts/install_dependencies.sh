#!/usr/bin/env bash
# Installs what is missing for `build` (the library and the command) or `develop` (also tests and linters).
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()

# need DEBIAN_PACKAGE PROBE...: the probe decides, so that tools from any other source count too.
need() {
    "${@:2}" >/dev/null 2>&1 || missing+=("$1")
}

has_header() {
    "${CXX:-c++}" -std=c++20 -x c++ -E - <<<"#if !__has_include(<$1>)
#error
#endif"
}

has_python_headers() {
    python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")'
}

has_fuzzing_runtime() {
    compgen -G "$(clang++-22 -print-resource-dir)/lib/*/libclang_rt.fuzzer*.a"
}

# Archer tells TSan how OpenMP's threads synchronise.
has_archer() {
    compgen -G "$(clang++-22 -print-resource-dir)/../../libarcher.so"
}

install_missing() {
    ((${#missing[@]})) || return 0
    local as_root=()
    if ((EUID != 0)); then
        as_root=(sudo)
        # Without a terminal nobody could type a password.
        [[ -t 0 ]] || as_root+=(--non-interactive)
    fi
    if ! command -v apt-get >/dev/null || ! "${as_root[@]}" true 2>/dev/null; then
        echo "Missing, by their Debian names: ${missing[*]}" >&2
        echo "Install them, or run this again where apt-get and root or sudo are available." >&2
        exit 1
    fi
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_python_packages() {
    local installed=.venv/installed-requirements.txt
    cmp -s scripts/requirements.txt "$installed" && return 0
    [[ -x .venv/bin/pip ]] || python3 -m venv .venv
    .venv/bin/python -m pip install --disable-pip-version-check --no-compile -r scripts/requirements.txt
    cp scripts/requirements.txt "$installed"
}

# Debian's HIP is too old for the kernels. conda-forge's brings a runtime and a hipRTC that work without a GPU.
install_hip() {
    [[ -e .rocm/lib/libhiprtc.so.6 ]] && return 0
    if command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$PWD/.rocm" --channel conda-forge hip-runtime-amd=6.3.3
    elif [[ ${CI:-} == true ]]; then
        echo "With CI=true the real hipRTC and HIP runtime are tested. Install micromamba, which fetches them." >&2
        exit 1
    else
        echo "micromamba was not found, so the tests of the real hipRTC and HIP runtime will be skipped." >&2
    fi
}

# Each release of GCC refuses some code that the one before took.
install_new_gcc() {
    if [[ ! -d .gcc && $(uname -m) == x86_64 ]] && command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$PWD/.gcc" --channel conda-forge gxx_linux-64=15
    fi
}

level=${1:-}
if [[ $level != build && $level != develop ]]; then
    echo "usage: $0 build|develop" >&2
    exit 2
fi

need g++ "${CXX:-c++}" --version
need cmake cmake --version
need ninja-build ninja --version
need libcli11-dev has_header CLI/CLI.hpp
need nlohmann-json3-dev has_header nlohmann/json.hpp
if [[ $level == develop ]]; then
    need libboost-context-dev has_header boost/context/detail/fcontext.hpp
    need libgtest-dev has_header gtest/gtest.h
    need libgmock-dev has_header gmock/gmock.h
    need clang-22 clang++-22 --version
    need lld-22 ld.lld-22 --version
    need llvm-22 llvm-objdump-22 --version
    need libamdhip64-dev has_header hip/hiprtc.h
    need libblas-test compgen -G '/usr/lib/*/blas/xblat3d'
    need dataset-fashion-mnist test -d "${TILEWORK_FASHION_MNIST:-/usr/share/datasets/fashion-mnist}"
    need python3-venv python3 -c 'import ensurepip, venv'
    need python3-dev has_python_headers
    # For the fuzzer, the sanitizers and the installations, which `make test` alone leaves out.
    if [[ ${TILEWORK_FULL_TESTS:-} == 1 ]]; then
        need libclang-rt-22-dev has_fuzzing_runtime
        need libomp-22-dev has_archer
        need pkgconf pkg-config --version
        need git git --version
    fi
    # For the test of the CPU back end's NEON code, which only `make test FULL=1` runs.
    if [[ ${TILEWORK_FULL_TESTS:-} == 1 && $(uname -m) == x86_64 ]]; then
        need g++-aarch64-linux-gnu aarch64-linux-gnu-g++ --version
        need qemu-user qemu-aarch64 --version
        need googletest test -d /usr/src/googletest
    fi
fi
install_missing
if [[ $level == develop ]]; then
    install_python_packages
    install_hip
    if [[ ${TILEWORK_FULL_TESTS:-} == 1 ]]; then
        install_new_gcc
    fi
fi
