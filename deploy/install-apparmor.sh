#!/bin/sh
# Gives one copy of `writ` the AppArmor profile that lets it use user namespaces. Run it as root.
#   --remove   takes the profile away
#   --check    needs no root: if the profile is needed and missing, prints that step and fails
set -eu
umask 022

fail() {
    printf '%s\n' "$@" >&2
    exit 2
}

task=--install
case ${1-} in --remove | --check) task=$1 && shift ;; esac
[ $# -eq 1 ] || fail "usage: sudo $0 [--remove] \"\$(command -v writ)\""
program=$(realpath --canonicalize-missing "$1")
name=writ-$(printf %s "$program" | sha256sum | cut -c -12)
profile=/etc/apparmor.d/$name
switch=/proc/sys/kernel/apparmor_restrict_unprivileged_userns

quoted() {
    case $1 in
    *[!A-Za-z0-9_./+-]*) printf "'%s'" "$(printf %s "$1" | sed "s/'/'\\\\''/g")" ;;
    *) printf %s "$1" ;;
    esac
}

case $task in
--check)
    grep -qsx 1 $switch && [ "$(id -u)" != 0 ] && [ ! -f "$profile" ] || exit 0
    fail "AppArmor withholds the user namespaces that the sandbox needs. Run this once:" \
        "  sudo $(quoted "$(realpath "$0")") $(quoted "$program")"
    ;;
--remove)
    [ -f "$profile" ] && [ "$(id -u)" = 0 ] || exit 0
    [ ! -f $switch ] || apparmor_parser --remove "$profile" || true # it may never have been loaded
    rm "$profile"
    exit
    ;;
esac

[ -x "$program" ] || fail "$program is not a program."
# An AppArmor that has no such rule does not withhold them, and would fail on the profile.
[ -f /etc/apparmor.d/abi/4.0 ] || { echo "This host needs no AppArmor profile." && exit; }
case $program in
*[!A-Za-z0-9_./+\ -]*) fail "$program has a character that is special to AppArmor; move it first." ;;
esac
sed "s|@NAME@|$name|; s|@PROGRAM@|$program|" "$(dirname "$0")/apparmor-writ" >"$profile"
[ ! -f $switch ] || apparmor_parser --replace "$profile"
echo "AppArmor now lets $program use user namespaces."
