#!/bin/sh
# Behind `make install` and `make uninstall`. Installing lists its files, and uninstalling removes
# those, whichever version put them there.
set -eu
umask 022

fail() {
    echo "$*" >&2
    exit 2
}

[ $# -eq 4 ] || fail "usage: $0 install|uninstall BUILD PREFIX DESTDIR"
task=$1 build=$2 prefix=$3
case $prefix in
\~/*) prefix=$HOME${prefix#\~} ;;
esac
case $prefix in
*[!A-Za-z0-9_./+@\ -]*) fail "PREFIX has a character that a service unit cannot hold: $prefix" ;;
/*) prefix=${prefix%/} ;;
*) fail "PREFIX must be an absolute path: $prefix" ;;
esac
root=$4$prefix
list=share/writ/installed-files

put() {
    install -D -m "${3:-644}" "$1" "$stage/$2"
}

put_unit() {
    put "$1" "$2"
    sed -i "s|@BINDIR@|$prefix/bin|" "$stage/$2"
}

lay_out() {
    put "$build/writ" bin/writ 755
    put "$build/writ-jail" bin/writ-jail 755
    put "$build/writd" bin/writd 755
    deploy/manual.sh "$build" "$stage/share/man" "$prefix/share/doc/writ/docs"
    put deploy/completion/writ.bash share/bash-completion/completions/writ
    put deploy/completion/writ.zsh share/zsh/site-functions/_writ
    put deploy/completion/writ.fish share/fish/vendor_completions.d/writ.fish
    put_unit deploy/systemd/system.service lib/systemd/system/writd.service
    put_unit deploy/systemd/user.service share/systemd/user/writd.service
    put deploy/systemd/sysusers.conf lib/sysusers.d/writ.conf
    put deploy/apparmor-writ share/writ/apparmor-writ
    put deploy/install-apparmor.sh share/writ/install-apparmor.sh 755
    find README.md CHANGELOG.md LICENSE docs -type f ! -name '*.pyc' | while read -r file; do
        put "$file" "share/doc/writ/$file" "$([ -x "$file" ] && echo 755 || echo 644)"
    done
    : >"$stage/$list"
    (cd "$stage" && find . -type f | cut -c 3- | LC_ALL=C sort >"$list")
}

remove_listed() {
    while read -r file; do
        rm -f "$root/$file"
    done
    for own in share/doc/writ share/writ; do
        [ ! -d "$root/$own" ] || find "$root/$own" -type d -empty -delete
    done
}

if [ "$task" = uninstall ]; then
    [ -f "$root/$list" ] || fail "Writ is not installed in $root; give the PREFIX that it was given."
    [ -n "$4" ] || deploy/install-apparmor.sh --remove "$root/bin/writ"
    remove_listed <"$root/$list"
    echo "Removed Writ from $root. Its state and settings stay."
    exit
fi

if ! mkdir -p "$root/bin" 2>/dev/null || [ ! -w "$root/bin" ]; then
    fail "Cannot write to $root. Use sudo, or: make install PREFIX=~/.local"
fi
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
lay_out
[ ! -f "$root/$list" ] || LC_ALL=C comm -23 "$root/$list" "$stage/$list" | remove_listed
while read -r file; do
    install -D -m "$(stat -c %a "$stage/$file")" "$stage/$file" "$root/$file"
done <"$stage/$list"
echo "Installed Writ in $root."
[ -z "$4" ] || exit 0
if [ "$(id -u)" != 0 ]; then
    "$root/share/writ/install-apparmor.sh" --check "$root/bin/writ" || true
elif [ -d /etc/apparmor.d ]; then
    "$root/share/writ/install-apparmor.sh" "$root/bin/writ"
fi
