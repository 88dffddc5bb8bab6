#!/usr/bin/env bash
# Imports images and CSV rows, and then ten times as many, and compares nntctl's time and memory.
# Needs nntd, nntctl and GNU time. The exit status is 1 if either grows more than it should.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C

PHOTO=$(dirname "$(readlink -f "$0")")/photo.jpg
IMAGES=${IMAGES:-1000}
ROWS=${ROWS:-100000}
CLASSES=10
TIME_GROWTH_LIMIT=15
MEMORY_GROWTH_LIMIT=1.15

scratch=$(mktemp -d -p "${TMPDIR:-/var/tmp}" nnt-bench.XXXXXX)
export NNT_SOCKET=$scratch/socket
nntd --socket "$NNT_SOCKET" --state-dir "$scratch/state" 2>"$scratch/log" &
daemon=$!
trap 'kill "$daemon" || true; wait; rm -rf "$scratch"' EXIT
until [[ -S $NNT_SOCKET ]]; do
    kill -0 "$daemon" || { cat "$scratch/log" >&2 && exit 1; }
    sleep 0.1
done

# These two take a count, and print the path of what they made.
make_images() {
    local class
    for ((class = 0; class < CLASSES; class++)); do
        mkdir -p "$scratch/images$1/$class"
        # shellcheck disable=SC2016
        seq -f "$scratch/images$1/$class/%.0f.jpg" $(($1 / CLASSES)) | xargs -d '\n' -n 500 \
            sh -c 'tee "$@" <"$0" >/dev/null' "$PHOTO"
    done
    echo "$scratch/images$1"
}

make_rows() {
    awk -v rows="$1" 'BEGIN {
        print "x,y,z,state"
        for (i = 0; i < rows; i++)
            printf "%.4f,%.4f,%.4f,%s\n", rand(), rand(), rand(), i % 3 ? "idle" : "moving"
    }' >"$scratch/rows$1.csv"
    echo "$scratch/rows$1.csv"
}

# measure KIND COUNT OPTION... prints the kind, the count, seconds and KiB.
measure() {
    local source
    case $1 in
    images) source=$(make_images "$2") ;;
    rows) source=$(make_rows "$2") ;;
    esac
    command time -o "$scratch/figures" -f "$1 $2 %e %M" \
        nntctl dataset add "$1$2" "$source" "${@:3}" >/dev/null
    cat "$scratch/figures"
}

compare() {
    { measure "$@" && measure "$1" $(($2 * 10)) "${@:3}"; } |
        awk -v time_limit="$TIME_GROWTH_LIMIT" -v memory_limit="$MEMORY_GROWTH_LIMIT" '
            { printf "%8d %-6s %6.2f s %6.1f MiB\n", $2, $1, $3, $4 / 1024 }
            NR == 1 { seconds = $3; kib = $4 }
            NR == 2 { missed = $3 > seconds * time_limit || $4 > kib * memory_limit }
            END { exit missed }'
}

status=0
compare images "$IMAGES" --shape 3:32:32 || status=1
compare rows "$ROWS" --label state || status=1
exit "$status"
