#!/usr/bin/env bash
# installed.sh [SCRATCH_FOLDER]: builds a fresh clone of HEAD and installs it in a minimal Debian,
# as a package and with `cmake --install`, and then builds an app through FetchContent. Needs root.
# A scratch folder that is named is kept, and its `debian` is used again.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
repository=$(git -C "$here" rev-parse --show-toplevel)
scratch=$(realpath -m "${1:-$(mktemp -d -p /var/tmp)}")
(($#)) || trap 'rm -rf --one-file-system "$scratch"' EXIT
root=$scratch/root
# shellcheck source=tests/package/debian.sh
source "$here/debian.sh"

use() {
    inside setpriv --reuid nobody --regid nogroup --clear-groups /check/use.sh "$@"
}

build_clone() {
    step "building a fresh clone"
    git clone --quiet "$repository" "$scratch/clone"
    cmake -S "$scratch/clone" -B "$scratch/clone/build" -G Ninja -DNNT_TESTS=OFF -DNNT_WERROR=ON \
        >/dev/null
    cmake --build "$scratch/clone/build" -j "$(nproc)" | tail -n 20 | sed '/^\[/d'
    (cd "$scratch/clone/build" && cpack)
}

check_package() {
    step "installing the package, with only what it depends on"
    apt_inside install /nnt.deb
    inside id nnt
    inside test -e /etc/systemd/system/sockets.target.wants/nntd.socket
    inside test -e /etc/systemd/system/timers.target.wants/nnt-tune.timer
    inside ldconfig -p | grep -F libnnt.so.0
    use /usr train completion manual
    apt_inside install gcc libc6-dev pkg-config cmake make
    use /usr pkgconfig cmake autostart
}

check_removal() {
    step "upgrading and purging the package"
    echo 'threads = 1' >>"$root/etc/nnt/nntd.conf"
    inside install -D -o nnt /dev/null /var/lib/nnt/state
    inside dpkg --install /nnt.deb
    grep -x 'threads = 1' "$root/etc/nnt/nntd.conf"
    inside dpkg --purge nnt
    test -e "$root/var/lib/nnt/state"
    test ! -e "$root/etc/nnt"
    test ! -L "$root/etc/systemd/system/sockets.target.wants/nntd.socket"
}

check_prefix() {
    step "installing with cmake --install"
    DESTDIR=$root cmake --install "$scratch/clone/build" --prefix /opt/nnt >/dev/null
    use /opt/nnt train completion manual pkgconfig cmake autostart
}

check_fetch_content() {
    step "building an app through FetchContent"
    cmake -S "$here/app" -B "$scratch/app" -G Ninja -DEXAMPLES="$repository/examples" \
        -DNNT_REPOSITORY="$repository" -DNNT_COMMIT="$(git -C "$scratch/clone" rev-parse HEAD)" \
        >/dev/null
    cmake --build "$scratch/app" -j "$(nproc)" | tail -n 20 | sed '/^\[/d'
    XDG_STATE_HOME=$scratch/state unshare --pid --fork --mount-proc \
        "$scratch/app/app" "$repository/examples/quadrants.ini" | grep 'is north-east'
}

rm -rf --one-file-system "$root" "$scratch"/{clone,app,state}
build_clone
make_debian "$scratch"/clone/build/nnt_*.deb
check_package
check_removal
check_prefix
lintian --fail-on error "$root/nnt.deb"
check_fetch_content
step "passed"
