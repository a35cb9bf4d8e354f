#!/bin/sh
# Behind `make deb`: packs the programs in BUILD as BUILD/writ_VERSION_ARCHITECTURE.deb.
set -eu
umask 022

build=$(realpath "$1")
version=$("$build/writ" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
maintainer=${DEB_MAINTAINER:-Writ maintainers <maintainers@example.com>}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/writ
deploy/install.sh install "$build" /usr "$root" >/dev/null
mkdir "$root/DEBIAN"
cp deploy/debian/control "$work/debian"
install deploy/debian/postinst deploy/debian/prerm deploy/debian/postrm "$root/DEBIAN"
install -m 644 deploy/debian/copyright "$root/usr/share/doc/writ"
cd "$root"

# Debian's own habits.
rm usr/share/writ/installed-files usr/share/doc/writ/LICENSE
mv usr/share/zsh/site-functions usr/share/zsh/vendor-completions
strip --remove-section=.comment usr/bin/writ usr/bin/writd # the jail must stay as writ holds it
cat >../changelog <<CHANGELOG
writ ($version) unstable; urgency=medium

  * Version $version.

 -- $maintainer  $(date -u -R -d "@$SOURCE_DATE_EPOCH")
CHANGELOG
cp ../changelog usr/share/doc/writ
gzip -9n usr/share/man/*/* usr/share/doc/writ/changelog
find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums

cd "$work"
dpkg-shlibdeps --warnings=0 "$root/usr/bin/writ" "$root/usr/bin/writd"
dpkg-gencontrol -P"$root" -DMaintainer="$maintainer"
package=$build/writ_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "$package"
