#!/usr/bin/env bash
# check.sh LIBRARY_BUILD_FOLDER: installs libnnt in a scratch folder and builds apps against it.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

DESTDIR=$scratch cmake --install "$1"
library=$(find "$scratch" -name libnnt.so)
header=$(find "$scratch" -name nnt.h)
include=${header%/nnt/nnt.h}

# It exports what the headers declare, and nothing else. The compiler lists the declarations.
gcc -std=c99 -fsyntax-only -I"$include" -aux-info "$scratch/declared" -x c "$header"
grep -oP '\*/ extern .*?\b\Knnt_\w+(?= \()' "$scratch/declared" | sort -u >"$scratch/functions"
diff "$scratch/functions" \
    <(nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort)
readelf -d "$library" | grep -F 'Library soname: [libnnt.so.0]'

# Each header stands alone, in both languages.
strict=(-fsyntax-only -Wall -Wextra -Wpedantic -Werror -I"$include")
cc -std=c99 "${strict[@]}" -x c "$include"/nnt/*.h
c++ -std=c++11 "${strict[@]}" -x c++ "$include"/nnt/*.h

read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --cflags --libs nnt)
cc -std=c11 -Wall -Wpedantic -Werror "$here/../../../examples/train_and_infer.c" "${flags[@]}" \
    -o "$scratch/example"

# From C++, every function is declared with its C name, or this would not link.
{
    echo '#include <nnt/nnt.h>'
    echo 'void (*functions[])() = {'
    sed 's/.*/(void (*)())&,/' "$scratch/functions"
    echo '}; int main() {}'
} | c++ -std=c++11 -x c++ - "${flags[@]}" -o "$scratch/linked"

cmake -S "$here" -B "$scratch/app" -Dnnt_DIR="${library%/*}/cmake/nnt"
cmake --build "$scratch/app"
"$scratch/app/app"
