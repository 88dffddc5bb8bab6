#!/usr/bin/env bash
# booted.sh PACKAGE [SCRATCH_FOLDER]: runs guest.sh under systemd, in an emulated x86-64 machine
# with no network, and cuts its power between the two halves. Needs root.
# A scratch folder that is named is kept, and its `debian` is used again.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
scratch=$(realpath -m "${2:-$(mktemp -d -p /var/tmp)}")
root=$scratch/root
keep=${2:-}
machine=''
# shellcheck source=tests/package/debian.sh
source "$here/debian.sh"

cut_power() {
    [[ $machine ]] || return 0
    kill -KILL "$machine" 2>/dev/null || true
    wait "$machine" 2>/dev/null || true
    machine=''
}
trap 'cut_power; [[ $keep ]] || rm -rf --one-file-system "$scratch"' EXIT

make_disk() {
    local needs
    needs=$(dpkg-deb --field "$root/nnt.deb" Depends)
    apt_inside install systemd-sysv dbus libpam-systemd
    apt_inside satisfy "$needs"
    inside useradd --create-home app
    dpkg-deb --extract "$root/nnt.deb" "$root/tmp"
    cc -O2 -shared -fPIC -I "$root/tmp/usr/include" "$here/../../examples/plugins/prelu.c" \
        -o "$root/check/prelu.so"
    # This kernel has ext4 and NVMe built in, so it needs neither modules nor an initial RAM disk.
    # shellcheck disable=SC2016
    inside sh -c 'cd /tmp && apt-get -qq download $(apt-cache depends linux-image-cloud-amd64 |
        sed -n "s/.*Depends: //p") && dpkg-deb --extract linux-image*.deb .'
    mv "$root"/tmp/boot/vmlinuz* "$scratch/kernel"
    rm -rf "$root"/tmp/* "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*_*
    # shellcheck disable=SC2016 # The kernel's command line gives `half` to systemd.
    printf '%s\n' '[Service]' 'PassEnvironment=half' 'ExecStart=/check/guest.sh ${half}' \
        'StandardOutput=file:/dev/ttyS1' '[Install]' 'WantedBy=multi-user.target' \
        >"$root/etc/systemd/system/check.service"
    inside systemctl --quiet enable check.service
    mke2fs -q -t ext4 -d "$root" "$scratch/disk" 2G
}

# boot HALF: shows what the guest says, up to its verdict.
boot() {
    local line
    step "booting for the part $1 the power cut"
    exec 3< <(exec qemu-system-x86_64 -nodefaults -nic none -display none -accel tcg -cpu max \
        -m 512 -no-reboot -kernel "$scratch/kernel" \
        -append "root=/dev/nvme0n1 rw console=ttyS0 panic=-1 quiet mitigations=off half=$1" \
        -drive "file=$scratch/disk,format=raw,if=none,id=disk" -device nvme,drive=disk,serial=1 \
        -serial "file:$scratch/console" -serial stdio </dev/null)
    machine=$!
    while read -r -t 600 line <&3 && echo "$line"; do
        [[ $line != 'guest: status '* ]] || break
    done
    cut_power
    [[ $line == $'guest: status 0\r' ]] || { tail "$scratch/console" >&2 && exit 1; }
}

rm -rf --one-file-system "$root" "$scratch/disk"
make_debian "$1"
make_disk
boot before
boot after
step "passed"
