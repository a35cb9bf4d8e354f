#!/bin/sh
# Installs tests/package.json as DIRECTORY/node_modules, readable by the user that the tests run as.
# Silent if that is done already.
set -eu

[ $# = 1 ] || {
    echo "usage: $0 DIRECTORY" >&2
    exit 2
}
wanted=$(cd "$(dirname "$0")/../tests" && pwd)/package.json
umask 022
mkdir -p "$1"
if [ "$(stat -c %u "$1")" != "$(id -u)" ]; then
    echo "$1 belongs to another user. Set NPM_DIRECTORY to one that everyone can read." >&2
    exit 1
fi
cd "$1"
exec 9<.
flock 9
cmp -s "$wanted" installed.json && exit 0

if ! command -v npm >/dev/null; then
    echo "There is no npm, so the tests that need its packages are skipped." >&2
    exit 0
fi
echo "Installing the packages of tests/package.json in $1"
cp "$wanted" package.json
npm install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel=error
chmod -R a+rX .
cp package.json installed.json
