#!/usr/bin/env bash
# Trains LeNet on Fashion-MNIST, evaluates it and classifies some test images.
# Needs nntctl and nntd on the PATH, and Debian's dataset-fashion-mnist. Leaves nothing behind.
set -euo pipefail

FASHION=/usr/share/datasets/fashion-mnist
CLASSES=(T-shirt trouser pullover dress coat sandal shirt sneaker bag "ankle boot")
IMAGES=10
SYSTEM_SOCKET=/run/nnt/socket

# Prints a command, then runs it.
show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

clean_up() {
    local pid
    if pid=$(nntctl --socket "$socket" status 2>/dev/null | sed -n 's/^pid  *//p'); then
        kill "$pid"
        while [[ -e /proc/$pid/exe ]]; do
            sleep 0.1
        done
    fi
    rm -rf "$scratch"
}

# nntctl starts a daemon only where none runs, so beside the system's we must start our own.
start_own_daemon() {
    mkdir -p "$(dirname "$socket")"
    nntd --socket "$socket" --state-dir "$scratch/nnt" 2>"$scratch/log" &
    export NNT_SOCKET=$socket
    until nntctl status &>/dev/null; do
        if ! kill -0 $! 2>/dev/null; then
            cat "$scratch/log" >&2
            exit 1
        fi
        sleep 0.1
    done
}

# Turns lines like "sample 0: class 9 (0.9871)" into names, beside the true ones.
compare_with_labels() {
    local labels sample class score verdict
    # An IDX file of labels is 8 bytes of header, then a byte for each.
    mapfile -t labels < <(gzip -dc t10k-labels-idx1-ubyte.gz | od -An -v -tu1 -w1 -j8 -N"$IMAGES")
    printf '%5s  %-10s  %-6s  %s\n' IMAGE PREDICTED SCORE TRUTH
    tr -d ':()' | while read -r _ sample _ class score; do
        verdict=
        ((class == labels[sample])) || verdict="  (missed)"
        printf '%5s  %-10s  %s  %s\n' "$sample" "${CLASSES[class]}" "$score" \
            "${CLASSES[labels[sample]]}$verdict"
    done
}

if [[ ! -d $FASHION ]]; then
    echo "demo: $FASHION is missing (Debian: dataset-fashion-mnist)" >&2
    exit 1
fi

scratch=$(mktemp -d)
socket=$scratch/nnt/socket
trap clean_up EXIT
export XDG_STATE_HOME=$scratch XDG_RUNTIME_DIR=$scratch
unset NNT_SOCKET
if [[ -e $SYSTEM_SOCKET ]]; then
    start_own_daemon
fi

# Short names keep the commands readable.
ln -s "$FASHION"/*.gz "$(dirname "$(readlink -f "$0")")/lenet.ini" "$scratch"
cd "$scratch"

echo "The demo uses a private daemon, and removes it with its data at the end."
show nntctl dataset add fashion train-images-idx3-ubyte.gz --labels train-labels-idx1-ubyte.gz
show nntctl dataset add fashion-test t10k-images-idx3-ubyte.gz --labels t10k-labels-idx1-ubyte.gz
show nntctl model add lenet lenet.ini --seed 1
show nntctl model show lenet
show nntctl train lenet --data fashion --epochs 5 --seed 1
show nntctl eval lenet --data fashion-test

classify=(nntctl infer lenet t10k-images-idx3-ubyte.gz --limit "$IMAGES" --top 1)
printf '\n$ %s\n' "${classify[*]}"
"${classify[@]}" | compare_with_labels
