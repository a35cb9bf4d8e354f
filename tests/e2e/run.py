"""Runs the end-to-end tests in parallel as an unprivileged user, but for classes that set AS_ROOT.

usage: run.py BUILD [NAME...]
NAME is a folder here, test_file, test_file.Class or test_file.Class.test.
Those whose names match the regular expression in WRIT_TEST_EXCEPT are left out, and
WRIT_TEST_SAMPLE=N runs one in N of the rest.
WRIT_TEST_JOBS is how many run at once.
"""
import concurrent.futures
import contextlib
import io
import itertools
import os
import pwd
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

import areas
import postgres

HERE = Path(__file__).resolve().parent
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
NOTHING_PASSED = 5
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


@contextlib.contextmanager
def control_groups_for(account):
    """Lends the account a cgroup v1 below our own, for each controller that Writ uses."""
    groups = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        for controller in {"memory", "pids", "cpu"}.intersection(controllers.split(",")):
            with contextlib.suppress(OSError):
                groups.append(
                    tempfile.mkdtemp(prefix="writ-tests-", dir=f"/sys/fs/cgroup/{controller}{own}")
                )
                for path in (groups[-1], f"{groups[-1]}/cgroup.procs"):
                    os.chown(path, account.pw_uid, account.pw_gid)
    try:
        yield " ".join(groups) if len(groups) == 3 else ""
    finally:
        for group in groups:
            with contextlib.suppress(OSError):
                os.rmdir(group)


@contextlib.contextmanager
def podman_groups_removed():
    """Podman keeps a parent for its containers' control groups, in each hierarchy."""
    top = Path("/sys/fs/cgroup")
    parents = [place / "libpod_parent" for place in (top, *top.glob("*"))]
    new = [parent for parent in parents if not os.path.exists(parent)]
    try:
        yield
    finally:
        for group in (group for parent in new for group in (parent / "conmon", parent)):
            with contextlib.suppress(OSError):
                group.rmdir()


def forget_callers_settings():
    """A shell's `&` and nohup ignore signals that the tests send, and children inherit that."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGTSTP:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.umask(0o022)


def list_mentions_of_docs(listing):
    """Writes FILE:MENTION for each file of docs/ that the source names, for test_manual."""
    skipped = [f"--exclude-dir={name}" for name in (".git", "build*", "node_modules", "compat")]
    with listing.open("w") as output:
        subprocess.run(["grep", "-roIE", *skipped, r"\bdocs/[a-z/-]+\.[a-z]+(#[a-z0-9-]+)?", "."],
                       cwd=HERE.parent.parent, stdout=output, check=True)


def stage_and_run(build, names):
    """Copies the programs and tests to where any user can read them, and runs them there."""
    with contextlib.ExitStack() as stack:
        directory = tempfile.TemporaryDirectory(prefix="writ-tests-", dir="/var/tmp")
        stage = Path(stack.enter_context(directory))
        (stage / "bin").mkdir()
        for program in ("writ", "writd"):
            if (build / program).exists():
                shutil.copy(build / program, stage / "bin")
        shutil.copytree(HERE, stage / "tests/e2e")
        shutil.copytree(HERE.parent.parent / "docs", stage / "docs")
        if os.path.isdir(packages := os.environ.get("WRIT_TEST_PACKAGES", "")):
            shutil.copytree(packages, stage / "packages")
        for name in ("README.md", "CHANGELOG.md", "LICENSE"):
            shutil.copy(HERE.parent.parent / name, stage)
        list_mentions_of_docs(stage / "mentions.txt")
        subprocess.run(["chmod", "-R", "a+rX", stage], check=True)

        environment = {k: v for k, v in os.environ.items() if k.startswith("WRIT_TEST_")}
        environment.update(PATH=SYSTEM_PATH, LANG="C.UTF-8", WRIT_TEST_BIN=str(stage / "bin"))
        python = shutil.which("python3", path=SYSTEM_PATH)

        def run_part(part, *prefix, **identity):
            command = [*prefix, python, "-B", stage / "tests/e2e/run.py", "--staged", part, *names]
            options = dict(env=environment, cwd=stage, stdin=subprocess.DEVNULL, **identity)
            return subprocess.run(command, **options).returncode

        if os.geteuid() != 0:
            return 1 if run_part("all") else 0
        nobody = pwd.getpwnam("nobody")
        environment["WRIT_TEST_CGROUPS"] = stack.enter_context(control_groups_for(nobody))
        stack.enter_context(podman_groups_removed())
        statuses = {
            run_part("unprivileged", user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[]),
            run_part("root", "unshare", "--mount"),  # so that no mount outlasts the tests
        }
        return 0 if statuses - {NOTHING_PASSED} == {0} else 1


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def run_one(name):
    started = time.monotonic()
    output = io.StringIO()
    result = unittest.TextTestRunner(output).run(unittest.defaultTestLoader.loadTestsFromName(name))
    line = f"{name} ({time.monotonic() - started:.1f}s)"
    if not result.wasSuccessful():
        return "failed", f"FAIL {line}\n{output.getvalue()}"
    if result.skipped:
        return "skipped", f"skip {line}: {result.skipped[0][1]}"
    return "passed", f"ok   {line}"


def run_staged(part, names):
    loader = unittest.TestLoader()
    suite = loader.loadTestsFromNames(
        module for name in names or areas.FOLDERS
        for module in (areas.modules(name) if name in areas.FOLDERS else [name]))
    if loader.errors:
        sys.exit("\n".join(loader.errors))
    tests = [
        test
        for test in flatten(suite)
        if part in ("all", "root" if getattr(test, "AS_ROOT", False) else "unprivileged")
        and not re.search(os.environ.get("WRIT_TEST_EXCEPT", "^$"), test.id())
    ][::int(os.environ.get("WRIT_TEST_SAMPLE", 1))]
    if not tests:
        return NOTHING_PASSED
    counts = dict(passed=0, failed=0, skipped=0)
    jobs = int(os.environ.get("WRIT_TEST_JOBS", 3 * os.cpu_count()))
    with postgres.sharing(), concurrent.futures.ProcessPoolExecutor(jobs) as pool:
        # A class that sets ALONE keeps every processor busy, and would starve the others.
        together = [test.id() for test in tests if not getattr(test, "ALONE", False)]
        alone = [test.id() for test in tests if getattr(test, "ALONE", False)]
        for verdict, text in itertools.chain(pool.map(run_one, together), map(run_one, alone)):
            counts[verdict] += 1
            print(text, flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return 1 if counts["failed"] else 0 if counts["passed"] else NOTHING_PASSED


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--staged":
        forget_callers_settings()
        sys.exit(run_staged(sys.argv[2], sys.argv[3:]))
    if APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text() == "1\n":
        sys.exit(f"The tests need namespaces; run: sudo sysctl kernel.{APPARMOR_SWITCH.name}=0")
    sys.exit(stage_and_run(Path(sys.argv[1]), sys.argv[2:]))
