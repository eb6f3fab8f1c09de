#!/bin/sh
# Runs a command with Node, Pi, dsh and tsc on its PATH, after installing them if they are lacking:
#   scripts/node.sh tsc -p integrations
set -eu
NODE_VERSION=22.21.1
scripts=$(cd "$(dirname "$0")" && pwd)
. "$scripts/bootstrap.sh"
home=$(dirname "$scripts")/integrations
PATH="$home/.node/bin:$home/node_modules/.bin:$PATH"

has_node() {
    node -e 'const [major, minor] = process.versions.node.split(".");
        process.exit(major * 1000 + +minor >= 22019 ? 0 : 1)' 2>/dev/null
}

install_node() {
    command -v micromamba >/dev/null ||
        die "the plug-ins' tests need Node 22.19 or later, or micromamba to install it"
    say "installing Node $NODE_VERSION into integrations/.node"
    downloads=$(mktemp -d)
    trap 'rm -rf "$downloads"' EXIT
    rm -rf .node
    micromamba create -q -y -r "$downloads" -p "$home/.node" \
        -c conda-forge --override-channels "nodejs=$NODE_VERSION" >&2
    hash -r
}

(
    flock 9
    cd "$home"
    has_node || install_node
    digest=$(cksum <package-lock.json)
    if [ "$(cat node_modules/.installed 2>/dev/null)" != "$digest" ]; then
        say "installing Pi and dsh into integrations/node_modules"
        npm ci --prefer-offline --loglevel error >&2
        echo "$digest" >node_modules/.installed
    fi
) 9<"$scripts/node.sh"
exec "$@"
