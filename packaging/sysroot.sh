#!/usr/bin/env bash
# sysroot.sh FOLDER PACKAGE...: unpacks Debian's arm64 packages and their dependencies in FOLDER.
# Installing them would add an architecture to the whole system, so apt gets lists of its own.
set -euo pipefail
root=$(realpath -m "$1")
packages=("${@:2}")

[[ $(cat "$root/wanted" 2>/dev/null) != "${packages[*]}" ]] || exit 0
echo "unpacking for arm64: ${packages[*]}" >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial" "$scratch/archives/partial" "$root/DEBIAN"

apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State::Lists="$scratch/lists" -o Dir::State::Status=/dev/null
    -o Dir::Cache="$scratch" -o Acquire::Languages=none -o Debug::NoLocking=true
    -o APT::Sandbox::User="$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --yes --download-only --no-install-recommends libc6-dev "${packages[@]}"

# dpkg-shlibdeps reads DEBIAN/ to learn which package a library under this folder is from.
rm -f "$root"/DEBIAN/{shlibs,symbols}
for archive in "$scratch"/archives/*.deb; do
    dpkg-deb --extract "$archive" "$root"
    for list in shlibs symbols; do
        dpkg-deb --info "$archive" "$list" >>"$root/DEBIAN/$list" 2>/dev/null || true
    done
done

# Absolute links would lead to this machine's files.
find "$root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$root$(readlink "$link")" "$link"
done
echo "${packages[*]}" >"$root/wanted"
