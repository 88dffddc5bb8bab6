# shellcheck shell=bash disable=SC2154
# A minimal Debian in the folder $root, for scripts that also set $here and $scratch.

step() {
    echo "=== $*"
}

# Its mounts and processes end with the command.
inside() {
    unshare --pid --fork --root "$root" --mount-proc env -i HOME=/root \
        PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
}

apt_inside() {
    inside apt-get -y -qq --no-install-recommends "$@" >"$scratch/apt.log" 2>&1 ||
        { cat "$scratch/apt.log" >&2 && exit 1; }
}

# make_debian PACKAGE: there, the package is /nnt.deb and this folder is /check.
make_debian() {
    step "making a minimal Debian"
    # shellcheck source=/dev/null
    [[ -e $scratch/debian ]] || debootstrap --variant=minbase \
        "$(source /etc/os-release && echo "$VERSION_CODENAME")" "$scratch/debian" >/dev/null
    cp -a "$scratch/debian" "$root"
    cp -a "$here" "$root/check"
    cp "$1" "$root/nnt.deb"
    inside apt-get -qq update
}
