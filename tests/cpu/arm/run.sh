#!/usr/bin/env bash
# Cross-compiles the CPU back end for 64-bit Arm into the given folder, and tests it under qemu.
set -euo pipefail

build=$1
compiler=aarch64-linux-gnu-g++
googletest=/usr/src/googletest
skipped=77

if ! command -v "$compiler" >/dev/null || ! command -v qemu-aarch64 >/dev/null || [[ ! -d $googletest ]]; then
    echo "The test of NEON needs Debian's g++-aarch64-linux-gnu, qemu-user and googletest."
    [[ ${CI:-} == true ]] && exit 1
    exit $skipped
fi

cmake -S "$(dirname "$0")" -B "$build" -G Ninja -DGOOGLETEST="$googletest" \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER="$compiler"
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"

# on PROCESSOR BEST_SET ARGUMENT...
on() {
    env -u TILEWORK_CPU_ISA EXPECTED_SET="$2" OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive \
        qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu "$1" "$build/arm_tests" "${@:3}"
}

on neoverse-n1 neon_dot --gtest_filter='-LargeConvolutions.*'
# This one has no dot product, so an instruction that leaked out of that set would be fatal.
on cortex-a53 neon --gtest_filter='Arm.*:Types.*'
