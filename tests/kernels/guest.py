"""Boots one of Debian 12's kernels in qemu's software emulation, with systemd and no network.

The guest cannot change the host: what it writes to its disk is thrown away.
"""
import contextlib
import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import disk
from disk import output_of

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("WRIT_TEST_KERNEL_CACHE", f"/var/tmp/writ-kernels-{os.getuid()}"))
BOOT_MODULES = "virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4".split()
# The second line only saves time under emulation.
BOOT_OPTIONS = """loglevel=1 panic=-1 systemd.show_status=0 \
    mitigations=off norandmaps init_on_alloc=0 cryptomgr.notests tsc=reliable no_timer_check"""
ENDED = re.compile(r"the job ended with (\d+)$")


@dataclass(frozen=True)
class Kernel:
    name: str
    package: str  # which depends on the newest image of the series
    architecture: str = "amd64"

    @property
    def directory(self) -> Path:
        return CACHE / self.name

    @property
    def image(self) -> Path:
        return next(self.directory.glob("boot/vmlinuz-*"))

    @property
    def release(self) -> str:
        return self.image.name.removeprefix("vmlinuz-")


KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel("6.1", "linux-image-amd64"),
        Kernel("6.12", "linux-image-6.12-amd64"),
        Kernel("6.1-arm64", "linux-image-arm64", "arm64"),
    )
}

# The emulator of each architecture, and its serial port.
MACHINES = {
    "amd64": ("qemu-system-x86_64 -cpu qemu64", "ttyS0"),
    "arm64": ("qemu-system-aarch64 -machine virt -cpu cortex-a57", "ttyAMA0"),
}


@contextlib.contextmanager
def one_at_a_time() -> Iterator[None]:
    """Guests that share the processors only make each other's tests time out."""
    CACHE.mkdir(mode=0o755, exist_ok=True)
    if CACHE.lstat().st_uid != os.getuid():
        raise SystemExit(f"{CACHE} is another user's; set WRIT_TEST_KERNEL_CACHE")
    with open(CACHE / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another guest to end.", flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def fetch(kernel: Kernel) -> None:
    """Unpacks the kernel and a static busybox into the cache. Nothing is installed."""
    if kernel.directory.exists():
        return
    options = disk.apt_options(CACHE, kernel.architecture)
    needs = output_of("apt-cache", "depends", *options, kernel.package)
    image = re.search(r"Depends: (\S+)", needs)
    if not image:
        raise SystemExit(f"apt has no {kernel.package}: this needs Debian 12 and `apt-get update`")
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        work = Path(name)
        output_of("apt-get", "download", "-qq", *options, image[1], "busybox-static", cwd=work)
        for package in work.glob("*.deb"):
            output_of("dpkg-deb", "--extract", package, work / "tree")
        output_of("depmod", "--basedir", work / "tree", image[1].removeprefix("linux-image-"))
        (work / "tree").rename(kernel.directory)


def make_initrd(kernel: Kernel, build: Path, job: str, work: Path) -> Path:
    """It also brings the job, and in /opt/writ the programs and what their tests read."""
    tree = work / "initrd"
    for name in "bin", "dev", "modules", "new":
        (tree / name).mkdir(parents=True)
    shutil.copy(kernel.directory / "bin/busybox", tree / "bin")
    shutil.copy(HERE / "init.sh", tree / "init")
    plan = output_of("modprobe", "--dirname", kernel.directory, "--set-version", kernel.release,
                     "--config", "/dev/null", "--show-depends", "--all", *BOOT_MODULES)
    for number, module in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.M))):
        shutil.copy(module, tree / f"modules/{number:02}-{Path(module).name}")
    project = tree / "opt/writ"
    (project / "build").mkdir(parents=True)
    for program in "writ", "writd":
        shutil.copy(build / program, project / "build")
    for name in "tests/e2e", "docs", "deploy":
        shutil.copytree(HERE.parent.parent / name, project / name)
    for name in "README.md", "CHANGELOG.md", "LICENSE":
        shutil.copy(HERE.parent.parent / name, project)
    (tree / "opt/job.sh").write_text(job)
    output_of("sh", "-c", "chmod -R a+rX . && find . | cpio --quiet -o -H newc -R 0:0 >../cpio",
              cwd=tree)
    return work / "cpio"


def qemu_command(kernel: Kernel, initrd: Path, image: Path) -> list[str]:
    emulator, console = MACHINES[kernel.architecture]
    more_options = os.environ.get("WRIT_TEST_KERNEL_OPTIONS", "")
    return [
        *emulator.split(), "-accel", "tcg", "-smp", "2", "-m", "3072",
        "-nodefaults", "-display", "none", "-serial", "stdio", "-nic", "none", "-no-reboot",
        "-kernel", str(kernel.image), "-initrd", str(initrd),
        "-append", f"console={console} {BOOT_OPTIONS} {more_options}",
        "-drive", f"file={image},format=raw,if=virtio,snapshot=on",
        "-virtfs", f"local,path={kernel.directory}/lib/modules,mount_tag=modules,"
        "security_model=none,readonly=on",
    ]


def run(kernel: Kernel, build: Path, job: str, packages: list[str],
        limit_s: int) -> tuple[bool, list[str]]:
    """Runs a bash script as the guest's root. Gives whether it succeeded, and what it printed."""
    lines = []
    with one_at_a_time(), tempfile.TemporaryDirectory(dir=CACHE) as name:
        fetch(kernel)
        is_arm64 = kernel.architecture == "arm64"
        image = disk.for_arm64(CACHE) if is_arm64 else disk.from_host(CACHE, packages)
        command = qemu_command(kernel, make_initrd(kernel, build, job, Path(name)), image)
        print(f"== Linux {kernel.release}", flush=True)
        with subprocess.Popen(["timeout", "--foreground", str(limit_s), *command], text=True,
                              errors="replace", stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE) as qemu:
            assert qemu.stdout
            try:
                for line in qemu.stdout:
                    if ended := ENDED.search(line):
                        qemu.wait()
                        return ended[1] == "0", lines
                    lines.append(line.rstrip("\n"))
                    print(lines[-1], flush=True)
            finally:
                qemu.terminate()
    print(f"The guest stopped, or used up its {limit_s} s, before the job ended.")
    return False, lines


if __name__ == "__main__":  # prints where the cross compiler finds arm64's libraries
    with contextlib.redirect_stdout(sys.stderr), one_at_a_time():
        disk.for_arm64(CACHE)
    print(CACHE / "arm64-root")
