# shellcheck shell=sh
# Set-up shared by ./check and ./demo, which source this file from the root of the checkout.
# Each step does nothing when its result is already there.

PYTHON=${PYTHON:-python3}

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }

lacking=
# need PROGRAM PACKAGE: note PACKAGE for install_packages unless PROGRAM is there.
need() {
    PATH="$PATH:/usr/sbin:/sbin" command -v "$1" >/dev/null || lacking="$lacking $2"
}

# need_file PATTERN PACKAGE: the same for a library that cowfs's extras are built with, or load.
unbuildable=
need_file() {
    # shellcheck disable=SC2086
    ls $1 >/dev/null 2>&1 || { lacking="$lacking $2" && unbuildable=yes; }
}

# Notes what it takes to build cowfs. True if none of that is lacking.
can_build() {
    before=$lacking
    "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        die "cowfs needs Python 3.11 or later; name one with PYTHON=/path/to/python"
    "$PYTHON" -c 'import ensurepip' 2>/dev/null || lacking="$lacking python3-venv"
    headers=$("$PYTHON" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    [ -e "$headers/Python.h" ] || lacking="$lacking python3-dev"
    need cc build-essential
    [ "$lacking$unbuildable" = "$before" ]
}

can_install() {
    command -v apt-get >/dev/null && { [ "$(id -u)" = 0 ] || command -v sudo >/dev/null; }
}

install_packages() {
    # Without the device or the means to install, ./demo shows a view that needs no mount.
    if [ -z "${fuse_is_optional:-}" ] || { [ -c /dev/fuse ] && can_install; }; then
        need fusermount3 fuse3
    fi
    [ -n "$lacking" ] || return 0

    command -v apt-get >/dev/null || die "install your system's equivalents of:$lacking"
    as_root=
    if [ "$(id -u)" != 0 ]; then
        command -v sudo >/dev/null || die "as root, run: apt-get install$lacking"
        as_root=sudo
    fi
    say "installing$lacking"
    $as_root apt-get update -qq
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends $lacking
}

# set_up [EXTRA]: the system's packages and cowfs, side by side unless cowfs has to wait for them.
set_up() {
    if can_build; then
        install_packages &
        install_cowfs "$@"
        wait $!
    else
        install_packages
        install_cowfs "$@"
    fi
}

# changed STAMP DIGEST: true unless .venv/STAMP records DIGEST.
changed() { [ "$(cat ".venv/$1" 2>/dev/null)" != "$2" ]; }
native_digest() { cat setup.py native/*.[ch] 2>/dev/null | cksum; }

# install_cowfs [EXTRA]: an editable install in .venv, repeated when its inputs change.
install_cowfs() {
    if ! .venv/bin/python -c 'import pip' 2>/dev/null; then
        say "creating .venv"
        "$PYTHON" -m venv --clear .venv
    fi
    stamp="installed${1:+-$1}"
    digest="$PWD $(cat pyproject.toml setup.py | cksum)"
    # ./check rebuilds the extension by itself, and builds it only with warnings as errors.
    [ -n "${1:-}" ] || digest="$digest $(native_digest)"
    if changed "$stamp" "$digest" || ! has_extension; then
        say "installing cowfs into .venv"
        # Little of the tests' tools is ever imported, so compiling them all would be a waste.
        REQUIRE_COWFS_EXTENSION=1 .venv/bin/python -m pip install -q --disable-pip-version-check \
            ${1:+--no-compile} -e ".${1:+[$1]}"
        [ -z "${1:-}" ] || native_digest >.venv/built
        echo "$digest" >".venv/$stamp"
    fi
    PATH="$PWD/.venv/bin:$PATH"
}

has_extension() { ls platform/linux/cowfs_linux/_native*.so >/dev/null 2>&1; }
