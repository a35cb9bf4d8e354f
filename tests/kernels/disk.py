"""The guest's disk: a copy of some of the host's packages, or the same ones built for arm64."""
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

PACKAGES = """base-files bash dash coreutils diffutils findutils grep sed mawk gzip tar procps mount
    util-linux bsdutils hostname libc-bin ncurses-base ncurses-bin login perl-base kmod systemd
    dbus dbus-user-session libpam-systemd python3 git gcc libc6-dev make bubblewrap curl strace
    libsodium23 libjansson4 libmicrohttpd12 libsqlite3-0 libseccomp-dev libcurl3-gnutls
    python3-cryptography python3-jsonschema zsh nodejs""".split()

# What a build for arm64 links with.
LIBRARIES = """libsodium-dev libjansson-dev libmicrohttpd-dev libsqlite3-dev
    libgnutls28-dev libutf8proc-dev libmd-dev uthash-dev libcurl4-gnutls-dev""".split()

# Installing a package makes these, so they are in no list of dpkg's.
GENERATED = ["etc/alternatives/*", "etc/ld.so.cache", "etc/nsswitch.conf", "etc/pam.d/common-*",
             "etc/profile", "usr/bin/awk", "usr/bin/cc", "usr/bin/which"]
UNUSED = re.compile(r"/usr/share/(doc|man|info|locale)/|/usr/include/node/|/node_modules/"
                    r"|/lto1$|-lto-dump")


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
    output_of("unshare", "--map-root-user", "mke2fs", "-qF", "-t", "ext4", "-O", "^has_journal",
              "-d", tree, image.with_suffix(".new"), "8G")
    image.with_suffix(".new").rename(image)


def copy_from_host(paths: list[Path], tree: Path) -> None:
    """Adds what GENERATED names."""
    paths = paths + [path for pattern in GENERATED for path in Path("/").glob(pattern)]
    # dpkg says /bin for what is in /usr/bin.
    real = {folder: folder.resolve() for folder in {path.parent for path in paths}}
    names = sorted({str(real[path.parent] / path.name) for path in paths})
    names = [name[1:] for name in names
             if name.startswith(("/usr", "/etc")) and os.path.lexists(name)]
    output_of("bash", "-o", "pipefail", "-c",
              "tar -c -C / --no-recursion --ignore-failed-read -T - | tar -xp --no-same-owner",
              cwd=tree, input="\n".join(names))


def make_tree(work: str) -> Path:
    tree = Path(work, "tree")
    for name in "bin", "sbin", "lib", "lib64":
        (tree / "usr" / name).mkdir(parents=True)
        (tree / name).symlink_to(f"usr/{name}")
    return tree


def from_host(cache: Path, more_packages: list[str]) -> Path:
    packages = installed_with_dependencies(PACKAGES + more_packages)
    key = hashlib.sha256(repr((sorted(packages.items()), GENERATED)).encode()).hexdigest()
    image = cache / f"root-{key[:12]}.img"
    if not image.exists():
        listed = output_of("dpkg-query", "--listfiles", *packages).splitlines()
        paths = [Path(line) for line in listed if line.startswith("/") and not UNUSED.search(line)]
        for folder in {path.parent for path in paths if path.suffix == ".py"}:
            paths += folder.glob("__pycache__/*.pyc")
        with tempfile.TemporaryDirectory(dir=cache) as work:
            tree = make_tree(work)
            copy_from_host(paths, tree)
            make_image(tree, image)
    return image


def apt_options(cache: Path, architecture: str) -> list[str]:
    """For arm64, apt gets lists of its own, and takes nothing to be installed."""
    settings = ["APT::Sandbox::User=root"]
    if architecture == "amd64":
        return [f"-o{setting}" for setting in settings]
    state = cache / f"apt-{architecture}"
    settings += [f"APT::Architecture={architecture}", f"APT::Architectures={architecture}",
                 f"Dir::State={state}", f"Dir::Cache={state}", "Dir::State::status=/dev/null",
                 "Debug::NoLocking=1"]
    options = [f"-o{setting}" for setting in settings]
    if not any(state.glob("lists/*Packages*")):
        for name in "lists", "archives":
            (state / name / "partial").mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "update", "-qq", *options])  # a third party's source may fail
    return options


def for_arm64(cache: Path) -> Path:
    """Its files stay in the cache's `arm64-root` too, for the cross compiler."""
    image = cache / "arm64-root.img"
    if image.exists():
        return image
    output_of("apt-get", "install", "-qq", "--download-only", "--no-install-recommends",
              *apt_options(cache, "arm64"), "usr-is-merged", *PACKAGES, *LIBRARIES)
    with tempfile.TemporaryDirectory(dir=cache) as work:
        tree = make_tree(work)
        copy_from_host([], tree)
        for package in cache.glob("apt-arm64/archives/*.deb"):
            output_of("bash", "-o", "pipefail", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar -xp '
                      "--no-same-owner --keep-directory-symlink", package, cwd=tree)
        for link in tree.glob("usr/lib/aarch64-linux-gnu/*.so"):  # some lead to /lib
            if link.is_symlink() and link.readlink().is_absolute():
                target = link.readlink().name
                link.unlink()
                link.symlink_to(target)
        output_of("/usr/bin/python3", "-m", "compileall", "-q", "-s", tree, "-p", "/",
                  *tree.glob("usr/lib/python3*"))
        shutil.rmtree(cache / "arm64-root", ignore_errors=True)
        tree.rename(cache / "arm64-root")
    make_image(cache / "arm64-root", image)
    return image
