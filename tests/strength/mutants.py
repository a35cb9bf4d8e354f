"""Switches off each guard of guards.txt in a scratch copy, and fails unless its test notices.

usage: mutants.py BUILD [PATTERN]    where PATTERN chooses guards by their names and files
Each test must first pass on the copy as it is. It runs as `nobody`, in namespaces where it meets
no process or temporary file but its own, and no network but an empty loopback.
"""
import concurrent.futures
import os
import pwd
import queue
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import guards

sys.path.append(str(guards.ROOT / "tests/e2e"))
from run import control_groups_for  # noqa: E402

PATIENCE_S = 15
LIMIT_S = 120
UNITTEST = "import areas, unittest; unittest.main(None)"

APART = ("unshare", "--net", "--ipc", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", """
    ip link set lo up
    mkdir -p node_modules && mount --bind "$OUTER_NODE_MODULES" node_modules
    mount --rbind . /var/tmp
    for place in /tmp /dev/shm; do mount -t tmpfs none $place; done
    cd /var/tmp/tree/tests/e2e
    setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
    exit  # until now this shell has stayed, to reap orphans""", "sh")

REASON = re.compile(r"^(?:[\w.]+(?:Error|Expired):|ERROR:|\[  ERROR   \] ---) ([^[].*)", re.M)


def take_snapshot(build, snapshot):
    """Copies the sources, and of all builds only this one."""
    sources = [path.name for path in guards.ROOT.glob("[!.]*") if path.name != build.parts[0]]
    snapshot.mkdir()
    subprocess.run(["cp", "-a", "--parents", *sources, build, snapshot], cwd=guards.ROOT,
                   check=True)
    subprocess.run(["chmod", "-R", "a+rX", snapshot], check=True)


class Bench:
    """A copy of the snapshot, for one mutant at a time. To a test, `scratch` is /var/tmp."""

    def __init__(self, snapshot, build, scratch):
        self.snapshot, self.build, self.scratch = snapshot, build, scratch
        self.tree = scratch / "tree"
        scratch.mkdir()
        scratch.chmod(0o1777)
        subprocess.run(["cp", "-a", snapshot, self.tree], check=True)
        self.made = scratch / "made"
        self.made.touch()

    def run(self, test):
        """Gives None if the test passes, and else the last that it said of why."""
        programs = Path("/var/tmp/tree") / self.build
        environment = dict(PATH="/usr/local/bin:/usr/bin:/bin:/usr/sbin", LANG="C.UTF-8",
                           PYTHONPYCACHEPREFIX="/var/tmp/python", WRIT_TEST_BIN=str(programs),
                           WRIT_TEST_ONLY=test.name, WRIT_TEST_PATIENCE=str(PATIENCE_S),
                           WRIT_TEST_POSTGRES_DIRECTORY="/tmp",
                           WRIT_TEST_CGROUPS=os.environ["WRIT_TEST_CGROUPS"],
                           WRIT_TEST_NODE_MODULES="/var/tmp/node_modules",
                           OUTER_NODE_MODULES=os.environ["WRIT_TEST_NODE_MODULES"])
        command = ([programs / "tests/unit" / test.unit_program] if test.unit_program
                   else ["python3", "-c", UNITTEST, "--failfast", test.name])
        try:
            result = subprocess.run([*APART, *command], cwd=self.scratch, env=environment,
                                    stdin=subprocess.DEVNULL, capture_output=True,
                                    errors="replace", timeout=LIMIT_S)
        except subprocess.TimeoutExpired:
            return f"it did not end within {LIMIT_S} s"
        if "OK (skipped" in result.stderr and "Ran 1 test" in result.stderr:
            return "it is skipped"
        reasons = [f"status {result.returncode}", *REASON.findall(result.stdout + result.stderr)]
        return reasons[-1][:150] if result.returncode else None

    def compile(self, test, texts):
        for file, text in texts.items():
            (self.tree / file).write_text(text)
        goal = self.build / "tests/unit" / test.unit_program if test.unit_program else "all"
        make = subprocess.run(["make", "-s", goal, f"BUILD={self.build}", "CFLAGS=-O0 -w"],
                              cwd=self.tree, env={**os.environ, "MAKEFLAGS": ""},
                              stdout=subprocess.DEVNULL, umask=0o022)
        return make.returncode == 0

    def restore(self, files):
        changed = subprocess.check_output(["find", self.build, "-type", "f", "-newer", self.made],
                                          cwd=self.tree, text=True)
        for file in *files, *changed.splitlines():
            shutil.copy2(self.snapshot / file, self.tree / file)

    def judge(self, guard, control):
        """`control` is the future of the same test with no edit."""
        if reason := control.result():
            return "BROKEN", f"its test fails with the guard in place: {reason}"
        test, texts = guards.find_test(guard), guards.mutate(guard, self.snapshot)
        try:
            if not self.compile(test, texts):
                return "BROKEN", "it does not build"
            reason = self.run(test)
            return ("caught", reason) if reason else ("SURVIVED", f"{guard.test} passes")
        finally:
            self.restore(texts)


def judge_all(table, build, scratch):
    """Gives a verdict and a reason for each guard, in order."""
    take_snapshot(build, scratch / "snapshot")
    benches = queue.SimpleQueue()
    for number in range(os.cpu_count() + 1):
        benches.put(Bench(scratch / "snapshot", build, scratch / str(number)))

    def on_a_bench(method, *arguments):
        bench = benches.get()
        try:
            return method(bench, *arguments)
        finally:
            benches.put(bench)

    with concurrent.futures.ThreadPoolExecutor(benches.qsize()) as pool:
        controls = {test: pool.submit(on_a_bench, Bench.run, test)
                    for test in dict.fromkeys(map(guards.find_test, table))}
        yield from pool.map(
            lambda guard: on_a_bench(Bench.judge, guard, controls[guards.find_test(guard)]), table)


def main(build, pattern=""):
    chosen = [guard for guard in guards.read()
              if re.search(pattern, f"{guard.name} {guard.edits[0].file}")]
    current = guards.check(chosen)
    caught = 0
    with (tempfile.TemporaryDirectory(prefix="writ-mutants-", dir="/var/tmp") as scratch,
          control_groups_for(pwd.getpwnam("nobody")) as os.environ["WRIT_TEST_CGROUPS"]):
        for (verdict, reason), guard in zip(judge_all(current, build, Path(scratch)), current):
            caught += verdict == "caught"
            print(f"{verdict:8} {guard.name}: {reason}", flush=True)
    print(f"{caught} of {len(chosen)} caught")
    return 0 if 0 < caught == len(chosen) else 1


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    if os.geteuid() != 0:
        sys.exit("Only root can give the mutants their own user and namespaces.")
    sys.exit(main(Path(sys.argv[1]).resolve().relative_to(guards.ROOT), *sys.argv[2:]))
