#!/usr/bin/env bash
# unpacked.sh BUILD_FOLDER: builds the Debian package, unpacks it and uses it from there.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cpack --config "$1/CPackConfig.cmake" -B "$scratch"
dpkg-deb --raw-extract "$scratch"/nnt_*.deb "$scratch/root"
cd "$scratch/root"

grep '^Depends: .*libopenblas0.*libsqlite3-0' DEBIAN/control
test -f ".$(cat DEBIAN/conffiles)"
grep -F 'ExecStart="/usr/bin/nntd" --config "/etc/nnt/nntd.conf"' usr/lib/systemd/system/nntd.service
test ! -e usr/local
"$here/use.sh" "$PWD/usr" train completion manual pkgconfig cmake
