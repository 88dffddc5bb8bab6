#!/bin/bash
# Usage: tests/fuzz/run.sh [SECONDS] [TARGET...]
#
# Builds the fuzz targets with clang, and runs each (by default all) for SECONDS (by default 600).
# In build-fuzz/, corpus/TARGET/ grows from one campaign to the next, and findings/TARGET/ has the
# last campaign's log and the input that ended it, if any. `build-fuzz/bin/fuzz_TARGET FILE` shows
# that fault again. Once it is fixed, put the input in tests/fuzz/corpus/TARGET/.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/../.."

build="build-fuzz"
seconds=600
if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$1
    shift
fi
targets=("$@")
if ((${#targets[@]} == 0)); then
    mapfile -t targets < <(basename -s .c tests/fuzz/targets/*.c)
fi

# The last number after a label in a log.
figure() {
    grep -aoE "$1 *[0-9]+" "$2" | tail -n 1 | grep -oE '[0-9]+$' || echo 0
}

campaign() {
    local target=$1 status=0
    local corpus=$build/corpus/$target findings=$build/findings/$target
    rm -rf "$findings"
    mkdir -p "$corpus" "$findings"
    local options=()
    # Its daemon outlives an input, so leaks are looked for only at the end. Inputs that start a
    # runner are much slower than the rest, and get fewer turns.
    if [[ $target == requests ]]; then
        options=(-detect_leaks=0 -entropic_scale_per_exec_time=1)
    fi
    # Inputs are small, so one that takes ten seconds or 300 MiB at once has found a fault.
    UBSAN_OPTIONS=print_stacktrace=1 "$build/bin/fuzz_$target" "$corpus" \
        -seed_inputs="@$build/seeds/$target" -max_total_time="$seconds" -max_len=20000 \
        -timeout=10 -malloc_limit_mb=300 -artifact_prefix="$findings/" -print_final_stats=1 \
        "${options[@]}" >"$findings/log" 2>&1 || status=$?
    local found=("$findings"/{crash,leak,oom,timeout}-*)
    printf '%-12s %12s %8s %9s\n' "$target" "$(figure executed_units: "$findings/log")" \
        "$(figure cov: "$findings/log")" "${#found[@]}"
    if ((status != 0)); then
        echo "  see $findings/log" "${found[@]}"
    fi
    return "$status"
}

# Configuring also lists the seeds anew.
cmake -B $build -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DNNT_FUZZ=ON \
    -DNNT_TESTS=ON >/dev/null
cmake --build $build --target "${targets[@]/#/fuzz_}" >&2

printf '%-12s %12s %8s %9s\n' target executions edges findings
failed=0
for target in "${targets[@]}"; do
    campaign "$target" || failed=1
done
exit $failed
