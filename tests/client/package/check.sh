#!/usr/bin/env bash
# check.sh LIBRARY_BUILD_FOLDER: installs libnnt in a scratch folder and builds apps against it.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

DESTDIR=$scratch cmake --install "$1"
library=$(find "$scratch" -name libnnt.so)
header=$(find "$scratch" -name nnt.h)

# It exports what the header declares, and nothing else.
diff <(grep -oP '^[a-z].*?\b\Knnt_\w+(?=\()' "$header" | sort) \
    <(nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort)

read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --cflags --libs nnt)
cc -std=c11 -Wall -Wpedantic -Werror "$here/../../../examples/train_and_infer.c" "${flags[@]}" \
    -o "$scratch/example"

cmake -S "$here" -B "$scratch/app" -Dnnt_DIR="${library%/*}/cmake/nnt"
cmake --build "$scratch/app"
"$scratch/app/app"
