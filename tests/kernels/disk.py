"""The guest's disk: a copy of some of the packages that the host has installed."""
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

PACKAGES = """base-files bash dash coreutils diffutils findutils grep sed mawk gzip tar procps mount
    util-linux bsdutils hostname libc-bin ncurses-base ncurses-bin login perl-base kmod systemd
    dbus dbus-user-session libpam-systemd python3 git gcc libc6-dev make bubblewrap curl strace
    libsodium23 libjansson4 libmicrohttpd12 libsqlite3-0 libseccomp2 libcurl3-gnutls""".split()

# Installing a package makes these, so they are in no list of dpkg's.
GENERATED = ["etc/alternatives/*", "etc/ld.so.cache", "etc/nsswitch.conf", "etc/pam.d/common-*",
             "etc/profile", "usr/lib/python3.*/**/*.pyc", "usr/bin/awk", "usr/bin/cc",
             "usr/bin/which", "usr/sbin/ip*tables*"]
UNUSED = re.compile(r"/usr/share/(doc|man|info|locale)/|/lto1$|-lto-dump")


def output_of(*command: str | Path, cwd: Path | None = None, input: str | None = None) -> str:
    environment = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin", "LC_ALL": "C"}
    return subprocess.check_output(command, cwd=cwd, env=environment, input=input, text=True)


def installed_with_dependencies(wanted: list[str]) -> dict[str, str]:
    """Gives the version of each."""
    fields = "${db:Status-Status}\t${Package}\t${Version}\t${Pre-Depends},${Depends}\n"
    rows = (line.split("\t") for line in output_of("dpkg-query", "-Wf", fields).splitlines())
    installed = {row[1]: row[2:] for row in rows if row[0] == "installed"}
    if missing := set(wanted) - set(installed):
        raise SystemExit(f"the guest needs these installed here: {' '.join(sorted(missing))}")
    found, waiting = {}, list(wanted)
    while waiting:
        if (name := waiting.pop()) in installed and name not in found:
            found[name], needs = installed[name]
            waiting += re.findall(r"(?:^|[,|])\s*([\w.+-]+)", needs)
    return found


def make_image(tree: Path, image: Path) -> None:
    """In the user namespace our files are root's, as the guest needs them."""
    tree.chmod(0o755)
    output_of("unshare", "--map-root-user", "mke2fs", "-q", "-t", "ext4", "-O", "^has_journal",
              "-d", tree, tree.with_name("image"), "8G")
    tree.with_name("image").rename(image)


def from_host(cache: Path, more_packages: list[str]) -> Path:
    packages = installed_with_dependencies(PACKAGES + more_packages)
    key = hashlib.sha256(repr((sorted(packages.items()), GENERATED)).encode()).hexdigest()
    image = cache / f"disk-{key[:12]}.img"
    if image.exists():
        return image
    listed = output_of("dpkg-query", "--listfiles", *packages).splitlines()
    paths = [Path(line) for line in listed if line.startswith("/") and not UNUSED.search(line)]
    paths += [path for pattern in GENERATED for path in Path("/").glob(pattern)]
    # dpkg says /bin for what is in /usr/bin.
    real = {folder: folder.resolve() for folder in {path.parent for path in paths}}
    names = sorted({str(real[path.parent] / path.name) for path in paths})
    names = [name[1:] for name in names
             if name.startswith(("/usr", "/etc")) and os.path.lexists(name)]
    with tempfile.TemporaryDirectory(dir=cache) as work:
        tree = Path(work, "tree")
        tree.mkdir()
        output_of("bash", "-o", "pipefail", "-c",
                  "tar -c -C / --no-recursion --ignore-failed-read -T - | tar -xp --no-same-owner",
                  cwd=tree, input="\n".join(names))
        make_image(tree, image)
    return image
