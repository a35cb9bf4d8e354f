"""Measures a run of `true` beside many directories of dependencies."""
import ctypes
import os
import tempfile
from pathlib import Path

import peers
from bench import bearing, launch, output, project, show
from sandboxes import BUBBLEWRAP, WRIT, commit_all, enter_worktree, in_turns

DIRECTORIES = 8000
DIRECTORIES_ON_OVERLAYFS = 16500
CACHES = (".npm/_cacache", "go/pkg/mod", ".cargo/registry")
ROUNDS = 80
TARGET = 1.5

CLONE_NEWNS, MS_REC, MS_PRIVATE, MNT_DETACH = 0x20000, 0x4000, 0x40000, 2
LIBC = ctypes.CDLL(None, use_errno=True)


def fill(count):
    """Packages of ten directories, with a file in each."""
    Path(".gitignore").write_text("node_modules\n")
    commit_all()
    for number in range(count):
        package, part = divmod(number, 10)
        directory = Path(f"node_modules/package{package}", f"lib{part}" if part else "")
        directory.mkdir(parents=True)
        (directory / "index.js").touch()


def measure(name, worker, target=None):
    output(*WRIT[:-1], "test", "-e", "node_modules/package1/index.js", env=worker)
    os.sync()
    bare, ours = in_turns(ROUNDS, [BUBBLEWRAP, WRIT], worker)
    show("bubblewrap", bare)
    show(name, ours, bare, target)


def measure_both(count, where):
    """Where they were installed, and in a worktree that inherits them. Gives that one's token."""
    fill(count)
    print(f"writ run -- true, beside {count:,} directories{where}:")
    measure("in the main checkout", bearing(output("writ", "token", "mint", "main")), TARGET)
    worker = enter_worktree()
    measure("in a worktree that inherits them", worker, TARGET)
    return worker


def mount_overlay():
    """In a mount namespace of our own. Gives its place, or None."""
    lower, upper, work, place = (tempfile.mkdtemp(dir=Path.home()) for _ in range(4))
    options = f"lowerdir={lower},upperdir={upper},workdir={work},userxattr"
    if (LIBC.unshare(CLONE_NEWNS) or LIBC.mount(None, b"/", None, MS_REC | MS_PRIVATE, None) or
            LIBC.mount(b"overlay", place.encode(), b"overlay", 0, options.encode())):
        print(f"overlayfs: skipped, as it cannot be mounted: {os.strerror(ctypes.get_errno())}")
        return None
    return place


def main():
    peers.go_offline()
    with project():
        worker = measure_both(DIRECTORIES, "")
        for cache in CACHES:
            (Path.home() / cache).mkdir(parents=True)
        measure("the same with three caches too", worker)

    # As in a container: the home, Writ's state and the repository are all on it.
    if place := mount_overlay():
        os.environ["HOME"] = place
        with project():
            measure_both(DIRECTORIES_ON_OVERLAYFS, " on overlayfs")
        LIBC.umount2(place.encode(), MNT_DETACH)


if __name__ == "__main__":
    launch(main)
