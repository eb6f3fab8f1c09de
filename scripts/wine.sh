# shellcheck shell=sh
# `./check --wine`: the tests in tests/windows, on Windows Python under Wine. Sourced by ./check.
# COWFS_WINE_CACHE names the folder for what it installs. Several checkouts can share one.

wine_cache=${COWFS_WINE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cowfs-wine}

# pip judges markers by the system that it runs on, so what trio and pytest need on Windows is named.
windows_requirements() {
    "$PYTHON" -c 'import tomllib
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")
print("cffi", "colorama", "pytest", "pytest-timeout", sep="\n")'
}

# once FOLDER FUNCTION: has FUNCTION make FOLDER, unless it has done so to the end before.
once() (
    flock 9
    [ ! -e "$1.done" ] || exit 0
    say "making $1"
    rm -rf "$1"
    "$2" "$1"
    touch "$1.done"
) 9>"$wine_cache/lock"

make_python() {
    command -v micromamba >/dev/null ||
        die "--wine fetches Windows Python with micromamba; see https://mamba.readthedocs.io"
    micromamba create -q -y -r "$wine_cache/mamba" -p "$1" --platform win-64 \
        --override-channels -c conda-forge python=3.11 >/dev/null
    rm -rf "${1:?}/lib" # pip, laid out for Linux. Wine would take it for `Lib`.
}

make_packages() {
    windows_requirements >"$1.txt"
    "$PYTHON" -m pip install -q --disable-pip-version-check --target "$1" -r "$1.txt" \
        --platform win_amd64 --python-version 3.11 --only-binary :all:
}

make_prefix() {
    WINEPREFIX=$1 wine wineboot --init >/dev/null 2>&1 9>&-
    WINEPREFIX=$1 wine winecfg -v win10 9>&-
    # Or it would take every name with a leading dot for hidden.
    WINEPREFIX=$1 wine reg add 'HKCU\Software\Wine' /v ShowDotFiles /d Y /f >/dev/null 9>&-
    WINEPREFIX=$1 wineserver -w
}

wine_tests() {
    need wine "wine wine64"
    need flock util-linux
    install_packages
    mkdir -p "$wine_cache"
    wine_cache=$(cd "$wine_cache" && pwd)
    unset DISPLAY WAYLAND_DISPLAY PYTHONDONTWRITEBYTECODE
    export WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
    export LC_ALL=C.UTF-8 # The encoding of the names that Wine gives to files.
    packages=$wine_cache/packages-$(windows_requirements | cksum | cut -d' ' -f1)
    template=$wine_cache/prefix-$(wine --version 2>/dev/null | cat - scripts/wine.sh | cksum | cut -d' ' -f1)
    once "$wine_cache/python" make_python
    once "$packages" make_packages
    once "$template" make_prefix

    # A prefix for each run, so that ending its server ends no other run.
    WINEPREFIX=$(mktemp -d "$wine_cache/run-XXXXXX")
    export WINEPREFIX
    trap 'wineserver -k || :; wineserver -w; rm -rf "$WINEPREFIX"' EXIT
    trap 'exit 130' INT TERM HUP
    cp -al "$template/." "$WINEPREFIX"
    cp --remove-destination "$template"/*.reg "$WINEPREFIX" # Wine rewrites these in place.
    # As an installation would have it: a daemon ignores PYTHONPATH.
    environment=$WINEPREFIX/drive_c/python
    cp -al "$wine_cache/python" "$environment"
    mkdir -p "$environment/Lib/site-packages"
    printf 'Z:%s\n' "$packages" "$PWD" "$PWD/platform/windows" \
        >"$environment/Lib/site-packages/cowfs.pth"
    has_paths=
    for argument; do
        [ ! -e "${argument%%::*}" ] || has_paths=yes
    done
    [ -n "$has_paths" ] || set -- tests/windows "$@"
    # With root's powers, Wine would write to read-only files.
    [ "$(id -u)" = 0 ] && plainly='setpriv --bounding-set -dac_override' || plainly=
    # Windows Python cannot start on every kind of stream that Linux has, but it can on pipes.
    : | {
        status=0
        $plainly wine 'C:\python\python.exe' -m pytest -q -c tests/windows/pytest.ini "$@" 2>&1 ||
            status=$?
        wineserver -k || : # Its services would keep the pipe open.
        echo $status >"$WINEPREFIX/status"
    } | cat
    return "$(cat "$WINEPREFIX/status")"
}
