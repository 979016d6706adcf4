#!/bin/sh
# Installs the Debian packages that the named groups need and this machine lacks.
# On another system it lists them, and leaves the installing to you. `--list GROUP` only lists.
set -eu

packages_for() {
    case $1 in
    build) echo gcc libc6-dev cmake pkgconf libdw-dev libelf-dev libzstd-dev libyajl-dev \
        zlib1g-dev libsqlite3-dev libstdc++6 opencl-c-headers ocl-icd-opencl-dev python3-pip \
        libncurses-dev ;;
    demo) echo pocl-opencl-icd ;;
    test) echo g++ clang libcmocka-dev python3-pytest python3-pytest-xdist python3-zstandard \
        python3-venv python3-dev python3-pyopencl clpeak clblast-tests ffmpeg python3-hatchling \
        python3-ipykernel python3-jupyter-client python3-debugpy golang-go sqlite3 \
        libamdhip64-dev hipcc binutils tmux tcsh fish zsh bash-completion man-db dwz \
        openmpi-bin libopenmpi-dev abigail-tools ;;
    wheel) echo cmake pkgconf python3-pip ;;
    aarch64) echo g++-aarch64-linux-gnu qemu-user ;;
    deb) echo dpkg-dev file ;;
    browser) echo chromium fonts-dejavu-core ;;
    bench) echo heaptrack libheaptrack zstd time python3-venv ;;
    fuzz) echo clang libclang-rt-dev ;;
    lint) echo clang-format clang-tidy python3-venv ;;
    eslint) echo eslint ;;
    *) echo "setup: no group is called '$1'" >&2 && exit 2 ;;
    esac
}

if [ "${1-}" = --list ]; then
    packages_for "$2"
    exit
fi

wanted=
for group; do
    wanted="$wanted $(packages_for "$group")"
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed for you. You need the equivalents of:" >&2
    echo " $wanted" >&2
    exit 0
fi

missing=
for package in $wanted; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
if [ "$(id -u)" != 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "These packages are missing, and there is no sudo. As root, run:" >&2
        echo "  apt-get update && apt-get install$missing" >&2
        exit 1
    fi
    as_root=sudo
fi

echo "Installing${as_root:+ with sudo}:$missing" >&2
$as_root apt-get update -qq
# shellcheck disable=SC2086 # one word a package
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    -o Dpkg::Use-Pty=0 $missing >/dev/null
