#!/usr/bin/env bash
# use.sh PREFIX PART...: uses an installed nnt as a new user would, with nothing of the checkout's.
# The parts are the functions use_PART below.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
prefix=$1
examples=$prefix/share/doc/nnt/examples
scratch=$(mktemp -d)
cd "$scratch"
unset NNT_SOCKET LD_LIBRARY_PATH
export XDG_STATE_HOME=$scratch/state

daemon=''
finish() {
    if [[ $daemon ]]; then
        kill "$daemon"
        wait "$daemon" || true
    fi
    rm -rf "$scratch"
}
trap finish EXIT

fail() {
    echo "use.sh: $*" >&2
    exit 1
}

nntctl() {
    "$prefix/bin/nntctl" "$@"
}

# One of its own, which is preferred to any that the system has.
start_daemon() {
    "$prefix/bin/nntd" 2>log &
    daemon=$!
    until [[ -S state/nnt/socket ]]; do
        kill -0 "$daemon" || fail "$(cat log)"
        sleep 0.05
    done
}

use_train() {
    local x y names=(sw se nw ne)
    {
        echo x,y,quadrant
        for x in {-9..9..2}; do
            for y in {-9..9..2}; do
                echo "${x}e-1,${y}e-1,${names[(x > 0) + 2 * (y > 0)]}"
            done
        done
    } >points.csv
    printf 'x,y\n-0.6,0.7\n' >point.csv
    nntctl model add plane "$examples/quadrants.ini" --seed 1
    nntctl dataset add plane-points points.csv --label quadrant
    nntctl train plane --data plane-points --epochs 30 --seed 1 | tail -n 2
    nntctl infer plane point.csv --top 1 | grep -w nw
}

# completes_to EXPECTED WORD...
completes_to() {
    COMP_WORDS=(nntctl "${@:2}")
    COMP_CWORD=$(($# - 1))
    _nntctl "$prefix/bin/nntctl" || fail "cannot complete"
    [[ ${COMPREPLY[*]} == "$1" ]] || fail "\"${*:2}\" completes to \"${COMPREPLY[*]}\", not \"$1\""
}

# Comes after use_train.
# shellcheck disable=SC2016 # The name only looks like a command.
use_completion() {
    # shellcheck source=/dev/null
    source "$prefix/share/bash-completion/completions/nntctl"
    completes_to dataset da
    completes_to 'publish' model pu
    completes_to --epochs train plane --epo
    completes_to plane train --epochs 3 pl
    completes_to '' train plane pl
    completes_to '' model add pl
    completes_to plane-points train plane --data pl
    completes_to plane-points train plane --data = pl
    completes_to plane train --set a = b pl
    completes_to 1 run show ''
    nntctl model copy plane 'a $(b):c'
    completes_to 'a\ \$\(b\):c' model rm 'a\ '
    completes_to c model rm 'a\ \$\(b\)' :
    completes_to '' model rm '"a'
    XDG_STATE_HOME=$scratch/unused completes_to '' train pl
    [[ ! -e unused ]] || fail "completion has started a daemon"
}

use_manual() {
    local command
    zcat -f "$prefix"/share/man/man1/nntctl.1* >nntctl.1
    nntctl --help | sed -n 's/^  \([a-z]\+\( [a-z]\+\)\?\) .*/\1/p' >commands
    grep -x 'model add' commands
    while read -r command; do
        grep -qF ".SS \"\\&$command" nntctl.1 || fail "the manual page lacks \"$command\""
    done <commands
    zgrep -F 'idle\-exit' "$prefix"/share/man/man[58]/nntd.* | grep -c . | grep -x 2
}

use_pkgconfig() {
    local flags folders=("$prefix"/lib{,/*}/pkgconfig)
    PKG_CONFIG_PATH=$(IFS=: && echo "${folders[*]}")
    export PKG_CONFIG_PATH
    read -ra flags < <(pkg-config --cflags --libs nnt)
    cc "$examples/train_and_infer.c" "${flags[@]}" -o app \
        -Wl,-rpath,"$(pkg-config --variable=libdir nnt)"
    ./app "$examples/quadrants.ini" | grep 'is north-east'
}

use_cmake() {
    cmake -S "$here/app" -B cmake -DCMAKE_PREFIX_PATH="$prefix" -DEXAMPLES="$examples" >/dev/null
    cmake --build cmake >/dev/null
    cmake/app "$examples/quadrants.ini" | grep 'is north-east'
}

# Comes after use_pkgconfig. With no daemon and no PATH, the library finds the nntd of its prefix.
use_autostart() {
    XDG_STATE_HOME=$scratch/own PATH='' ./app "$examples/quadrants.ini" >answers
    grep 'is north-east' answers
    local process
    for process in /proc/[0-9]*; do
        if grep -qszxF "$scratch/own/nnt/socket" "$process/cmdline"; then
            kill "${process#/proc/}"
            while grep -qs . "$process/cmdline"; do
                sleep 0.05
            done
        fi
    done
}

start_daemon
for part in "${@:2}"; do
    echo "== $part"
    "use_$part"
done
