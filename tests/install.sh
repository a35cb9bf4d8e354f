#!/bin/sh
# Behind `make test-install`: puts the .deb and the last commit where any user can read them, and
# runs tests/e2e/release/installed.py.
set -eu

build=$1
shift
goods=$(mktemp -d /var/tmp/writ-install-XXXXXX)
trap 'rm -rf "$goods"' EXIT
version=$("$build/writ" --version | cut -d ' ' -f 2)
cp "$build/writ_${version}_$(dpkg --print-architecture).deb" "$goods/writ.deb"
git clone --quiet --bare --depth 1 "file://$PWD" "$goods/writ.git"
chmod -R a+rX "$goods"
[ $# -gt 0 ] || set -- installed
WRIT_TEST_GOODS=$goods "${PYTHON:-python3}" tests/e2e/run.py "$build" "$@"
