#!/bin/sh
# Installs and loads the AppArmor profile for the given `writ`. Run it as root.
set -eu

if [ $# -ne 1 ] || [ ! -x "$1" ]; then
    echo "usage: sudo $0 \"\$(command -v writ)\"" >&2
    exit 2
fi
program=$(realpath "$1")
case $program in
*[!A-Za-z0-9_./+\ -]*)
    echo "$program has a character that is special to AppArmor; move it first." >&2
    exit 2
    ;;
esac

sed "s|/usr/local/bin/writ|$program|" "$(dirname "$0")/apparmor-writ" >/etc/apparmor.d/writ
apparmor_parser --replace /etc/apparmor.d/writ
echo "AppArmor now lets $program use user namespaces."
