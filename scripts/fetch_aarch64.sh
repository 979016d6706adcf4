#!/bin/sh
# fetch_aarch64.sh FOLDER: unpacks Debian's arm64 builds of the dependencies into FOLDER, which appears
# whole or not at all. apt uses this machine's sources but a state of its own, so nothing is installed.
set -eu

folder=$(realpath -m "${1:?usage: fetch_aarch64.sh FOLDER}")
[ ! -e "$folder" ] || exit 0
echo "Fetching the dependencies for aarch64 into $folder" >&2
mkdir -p "$(dirname "$folder")"
scratch=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial" "$scratch/archives/partial" "$scratch/root"
touch "$scratch/status"
printf '#clear APT::Update::%s;\n' Post-Invoke Post-Invoke-Success >"$scratch/no-hooks"

private_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)" \
        -o Dir::State="$scratch" -o Dir::State::status="$scratch/status" -o Dir::Cache="$scratch" \
        -o Debug::NoLocking=true -c "$scratch/no-hooks" "$@"
}
# A source of this machine's that has nothing for arm64 does no harm.
private_apt update || true
private_apt install --yes --download-only --no-install-recommends libc6-dev libstdc++6 libdw-dev \
    libelf-dev libzstd-dev zlib1g-dev libyajl-dev libsqlite3-dev libncurses-dev libcmocka-dev \
    opencl-c-headers
for package in "$scratch"/archives/*.deb; do
    dpkg-deb --extract "$package" "$scratch/root"
done

# An absolute link would lead to this machine's files.
find "$scratch/root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$scratch/root$(readlink "$link")" "$link"
done
# Where /usr is merged, no package has this link, through which programs name their loader.
[ -e "$scratch/root/lib" ] || ln -s usr/lib "$scratch/root/lib"
mv "$scratch/root" "$folder"
