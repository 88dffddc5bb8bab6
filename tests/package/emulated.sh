#!/usr/bin/env bash
# emulated.sh PACKAGE SYSROOT: unpacks the arm64 package and uses it under qemu.
# Runners are started by exec, so the kernel must hand Arm programs to qemu. That is arranged in a
# user namespace, which leaves the rest of the machine alone and needs Linux 6.7.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

dpkg-deb --extract "$1" "$scratch"
QEMU_LD_PREFIX=$(realpath "$2")
export QEMU_LD_PREFIX QEMU_CPU=cortex-a53
export QEMU_SET_ENV=LD_LIBRARY_PATH=$QEMU_LD_PREFIX/usr/lib/aarch64-linux-gnu/openblas-pthread

# 0xb7, at byte 18 of an ELF header, is the machine aarch64.
rule=":arm64:M:18:\\xb7\\x00::$(command -v qemu-aarch64):"
# shellcheck disable=SC2016 # The inner shell expands them.
unshare --map-root-user --mount bash -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    echo "$0" >/proc/sys/fs/binfmt_misc/register
    exec "$@"' "$rule" "$here/use.sh" "$scratch/usr" train completion manual
