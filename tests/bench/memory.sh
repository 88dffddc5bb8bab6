#!/usr/bin/env bash
# Trains the workloads without and with a memory budget, and sets the figures beside their targets.
# Needs nntd and nntctl on the PATH. The times mean something only on a quiet machine.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

HERE=$(dirname "$(readlink -f "$0")")
WORKLOADS=$HERE/../data/workloads
TARGETS=$WORKLOADS/targets.json
MIB=1048576
STEPS=6
THREADS=2
DATASET_SIZES=(60000 600000)
DATASET_GROWTH_LIMIT=1.05
PLOTTED=(resnet18 transformer)
PLOTTED_SHARES=(0.7 0.5 0.35 0.25 0.17) # Of the memory without a budget.

usage() {
    cat >&2 <<USAGE
usage: ./dev bench memory [--plot FILE.svg] [PART...]

A part is "dataset" or one of: $(jq -r '.memory | keys_unsorted | join(" ")' "$TARGETS")
With no arguments, all are run. --plot draws step time against budget for: ${PLOTTED[*]}
The exit status is 1 if a target is missed.
USAGE
    exit 2
}

clean_up() {
    kill "$daemon" 2>/dev/null || true
    wait
    rm -rf "$scratch"
}

# The state is not in /tmp, which may be in memory, where swapping frees nothing.
start_daemon() {
    scratch=$(mktemp -d -p "${TMPDIR:-/var/tmp}" nnt-bench.XXXXXX)
    export NNT_SOCKET=$scratch/socket
    nntd --socket "$NNT_SOCKET" --state-dir "$scratch/state" --threads "$THREADS" 2>"$scratch/log" &
    daemon=$!
    trap clean_up EXIT
    until [[ -S $NNT_SOCKET ]]; do
        kill -0 "$daemon" || { cat "$scratch/log" >&2 && exit 1; }
        sleep 0.1
    done
}

# The mean of writing and reading, past the page cache.
disk_mib_per_second() {
    local start=$EPOCHREALTIME
    dd if=/dev/zero of="$scratch/probe" bs=4M count=64 oflag=direct status=none
    dd if="$scratch/probe" of=/dev/null bs=4M iflag=direct status=none
    jq -n "512 / ($EPOCHREALTIME - $start)"
    rm "$scratch/probe"
}

# report PART WHAT VALUE [LIMIT], where the numbers are jq expressions.
report() {
    local value limit verdict=""
    value=$(jq -n "$3")
    printf '%-12s %-28s %9.1f' "$1" "$2" "$value"
    if (($# > 3)); then
        limit=$(jq -n "$4")
        if ! jq -en "$value <= $limit" >/dev/null; then
            verdict="  MISSED"
            missed=1
        fi
        printf ' %9.1f %6.2f%s' "$limit" \
            "$(jq -n "if $limit > 0 then $value / $limit else $value end")" "$verdict"
    fi
    echo
}

add_workload() {
    nntctl model add "$1" "$WORKLOADS/$1.ini" --seed 1 >/dev/null
}

remove_model() {
    nntctl model rm "$1" >/dev/null
}

# train MODEL OPTION... prints the runner's peak in MiB and the median step in ms.
train() {
    local run
    run=$(nntctl train "$@" --seed 1 --json) || { echo "training $1 failed: $run" >&2 && exit 1; }
    jq -r "\"\(.peak_rss_bytes / $MIB) \(.step_ms)\"" <<<"$run"
}

train_workload() {
    local batch
    batch=$(nntctl model show "$1" --json | jq .batch_size)
    train "$@" --data "random:$((STEPS * batch))" --steps "$STEPS"
}

target() {
    jq ".memory.$1.$2" "$TARGETS"
}

# A budget may cost a factor in time, and then the time that the disk takes for some traffic.
bench_workload() {
    local name=$1 budget free tight writes limit_ms
    budget=$(target "$name" budget_mib)
    add_workload "$name"
    free=$(train_workload "$name")
    tight=$(train_workload "$name" --memory "${budget}M")
    writes=$(nntctl plan "$name" --memory "${budget}M" --json | jq .swap_write_bytes_per_step)
    remove_model "$name"

    limit_ms="$(target "$name" slowdown) * ${free#* } + 1000 * $(target "$name" disk_mib) / $disk"
    report "$name" "peak, no budget (MiB)" "${free% *}" "$(target "$name" free_mib)"
    report "$name" "peak, budget (MiB)" "${tight% *}" "$budget"
    report "$name" "step, no budget (ms)" "${free#* }"
    report "$name" "step, budget (ms)" "${tight#* }" "$limit_ms"
    report "$name" "flash writes a step (MiB)" "$writes / $MIB" "$(target "$name" write_mib)"
}

# idx_header SIZE... for an IDX file of bytes.
idx_header() {
    local size
    printf '%b' "\\0\\0\\010\\0$#"
    for size; do
        printf '%b' "$(printf '%08x' "$size" | sed 's/../\\x&/g')"
    done
}

# Stores so many images of noise, and prints the peak of an epoch over them.
peak_for_dataset() {
    local samples=$1 figures
    { idx_header "$samples" 28 28 && head -c $((samples * 28 * 28)) /dev/urandom; } >"$scratch/x.idx"
    { idx_header "$samples" && head -c "$samples" /dev/zero; } >"$scratch/y.idx"
    nntctl dataset add noise "$scratch/x.idx" --labels "$scratch/y.idx" >/dev/null
    rm "$scratch/x.idx" "$scratch/y.idx"
    nntctl model add linear "$HERE/linear.ini" --seed 1 >/dev/null
    figures=$(train linear --data noise)
    remove_model linear
    nntctl dataset rm noise >/dev/null
    echo "${figures% *}"
}

bench_dataset() {
    local small large
    small=$(peak_for_dataset "${DATASET_SIZES[0]}")
    large=$(peak_for_dataset "${DATASET_SIZES[1]}")
    report dataset "peak, ${DATASET_SIZES[0]} samples (MiB)" "$small"
    report dataset "peak, ${DATASET_SIZES[1]} samples (MiB)" "$large" "$small * $DATASET_GROWTH_LIMIT"
}

# Prints a line for each budget: its MiB, and the step time over that with no budget.
sweep() {
    local name=$1 free least share budget figures
    add_workload "$name"
    free=$(train_workload "$name")
    least=$(nntctl plan "$name" --json | jq ".min_memory_bytes / $MIB | ceil")
    echo "${free% *} 1"
    for share in "${PLOTTED_SHARES[@]}"; do
        budget=$(jq -n "[${free% *} * $share, $least] | max | ceil")
        figures=$(train_workload "$name" --memory "${budget}M")
        echo "$budget $(jq -n "${figures#* } / ${free#* }")"
        ((budget > least)) || break
    done
    remove_model "$name"
}

draw_plot() {
    local name
    for name in "${PLOTTED[@]}"; do
        sweep "$name" >"$scratch/$name.dat"
    done
    (cd "$scratch" && gnuplot -e "names = '${PLOTTED[*]}'" "$HERE/memory.gnuplot" >plot.svg)
    cp "$scratch/plot.svg" "$1"
    echo "wrote $1"
}

plot=""
parts=()
while (($#)); do
    if [[ $1 == --plot && $# -gt 1 ]]; then
        plot=$2
        shift
    elif [[ $1 == dataset ]] || jq -e --arg name "$1" '.memory[$name]' "$TARGETS" >/dev/null; then
        parts+=("$1")
    else
        usage
    fi
    shift
done
if [[ -z $plot && ${#parts[@]} == 0 ]]; then
    mapfile -t parts < <(jq -r '(.memory | keys_unsorted[]), "dataset"' "$TARGETS")
fi

start_daemon
missed=0
if ((${#parts[@]})); then
    disk=$(disk_mib_per_second)
    printf '%d threads, %d steps a run, disk at %.0f MiB/s\n\n' "$THREADS" "$STEPS" "$disk"
    printf '%-41s %9s %9s %6s\n' "" measured target ratio
fi
for part in "${parts[@]}"; do
    if [[ $part == dataset ]]; then
        bench_dataset
    else
        bench_workload "$part"
    fi
done
[[ -z $plot ]] || draw_plot "$plot"
((!missed))
