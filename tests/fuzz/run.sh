#!/usr/bin/env bash
# Builds the fuzzer and runs it. usage: run.sh build/tests/fuzz [SECONDS [TARGET...]]
# Each target has two passes. Without SECONDS, a pass is a fixed number of inputs from a fixed seed. With it, a pass
# takes that long, with a random seed and the corpus that earlier such runs left.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
ordinary=$(realpath "$1")
seconds=${2:-}
targets=("${@:3}")
compiler=clang++-22
skipped=77

if ! command -v ld.lld-22 >/dev/null ||
    ! compgen -G "$("$compiler" -print-resource-dir 2>/dev/null)/lib/*/libclang_rt.fuzzer*.a" >/dev/null; then
    echo "Fuzzing needs Debian's clang-22, lld-22 and libclang-rt-22-dev."
    [[ ${CI:-} == true ]] && exit 1
    exit $skipped
fi

if [[ -z $seconds ]]; then
    # Optimising would take longer than the whole run.
    optimisation=0
    work=$ordinary/short
    extent=(-seed=1 -runs=1200)
    rm -rf "$work/corpus"
else
    optimisation=1
    work=$ordinary/long
    extent=(-max_total_time="$seconds")
fi

cmake -S "$here/instrumented" -B "$work" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER="$compiler" \
    -DORDINARY_BUILD="$ordinary" -DOPTIMISATION=$optimisation
cmake --build "$work" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-1}"
rm -rf "$work/seeds"
python3 "$here/seeds.py" "$work/seeds"
if ((${#targets[@]} == 0)); then
    names=$("$work/fuzz" --list)
    mapfile -t targets <<<"$names"
fi

# fuzz TARGET all|accepted
fuzz() {
    local corpus=$work/corpus/$1-$2 log=$work/$1-$2.log
    mkdir -p "$corpus"
    # A target that accepts nothing has tested only its first check.
    UBSAN_OPTIONS=print_stacktrace=1 "$work/fuzz" --target="$1" --corpus="$2" "${extent[@]}" -max_len=4096 \
        -timeout=20 -malloc_limit_mb=64 -rss_limit_mb=2048 -mutate_depth=2 -reload=0 -print_funcs=0 \
        -artifact_prefix="$work/$1-" "$corpus" "$work/seeds/$1" >"$log" 2>&1 &&
        grep "^$1: accepted [1-9]" "$log" && return 0
    grep -v '^#[0-9]' "$log" | tail -n 100
    echo "$1 failed. To repeat an input: $work/fuzz --target=$1 FILE"
    return 1
}

status=0
for target in "${targets[@]}"; do
    fuzz "$target" all && fuzz "$target" accepted || status=1
done
exit $status
