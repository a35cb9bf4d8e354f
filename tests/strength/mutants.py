"""Switches off each guard of guards.txt in a scratch copy, and fails unless its test notices.

usage: mutants.py BUILD [PATTERN]    where PATTERN chooses guards by their names and files
Each test must first pass on the copy as it is. It runs as `nobody`, in namespaces where it meets
no process, socket or temporary file but its own, and no network but an empty loopback.
"""
import concurrent.futures
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import guards

PATIENCE_S = 10
LIMIT_S = 180

APART = ("unshare", "--net", "--ipc", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", """
    ip link set lo up
    mount --bind . /var/tmp
    for place in /tmp /dev/shm; do mount -t tmpfs none $place; done
    cd /var/tmp/tree/tests/e2e
    setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
    exit  # until now this shell has stayed, to reap orphans""", "sh")


def copy_tree(build, tree):
    sources = [path for path in guards.ROOT.iterdir()
               if not path.name.startswith(".") and not build.is_relative_to(path)]
    tree.mkdir()
    subprocess.run(["cp", "-a", *sources, tree], check=True)
    (tree / build.relative_to(guards.ROOT)).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", build, tree / build.relative_to(guards.ROOT)], check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", tree / "tests/e2e"], check=True)
    subprocess.run(["chmod", "-R", "a+rX", tree], check=True)


def run_test(scratch, build, test):
    """Gives None if the test passes, and else the last that it said of why."""
    programs = Path("/var/tmp/tree") / build
    environment = dict(PATH="/usr/local/bin:/usr/bin:/bin:/usr/sbin", LANG="C.UTF-8",
                       WRIT_TEST_BIN=str(programs), WRIT_TEST_ONLY=test.name,
                       WRIT_TEST_PATIENCE=str(PATIENCE_S))
    command = ([programs / "tests/unit" / test.unit_program] if test.unit_program
               else ["python3", "-B", "-m", "unittest", "--failfast", test.name])
    scratch.chmod(0o1777)
    try:
        result = subprocess.run([*APART, *command], cwd=scratch, env=environment, timeout=LIMIT_S,
                                stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    except subprocess.TimeoutExpired:
        return f"it did not end within {LIMIT_S} s"
    if result.returncode == 0:
        return None
    reasons = re.findall(r"^(?:[\w.]+(?:Error|Expired):|ERROR:|\[  ERROR   \] ---) (.*)",
                         result.stdout + result.stderr, re.M)
    return (reasons[-1] if reasons else f"status {result.returncode}")[:150]


class Trial:
    def __init__(self, original, build):
        self.original, self.build = original, build

    def run(self, test, texts):
        with tempfile.TemporaryDirectory(dir=self.original.parent) as scratch:
            tree = Path(scratch) / "tree"
            subprocess.run(["cp", "-al" if not texts else "-a", self.original, tree], check=True)
            for file, text in texts.items():
                (tree / file).write_text(text)
            if texts:
                unit = test.unit_program
                goal = f"{self.build}/tests/unit/{unit}" if unit else "all"
                subprocess.run(["make", "-s", goal, f"BUILD={self.build}", "CFLAGS=-O0 -w"],
                               cwd=tree, check=True, stdout=subprocess.DEVNULL, umask=0o022,
                               env={**os.environ, "MAKEFLAGS": ""})
            return run_test(Path(scratch), self.build, test)

    def judge(self, guard, control):
        """`control` is the future of the same test with no edit."""
        if reason := control.result():
            return "BROKEN", f"its test fails with the guard in place: {reason}"
        try:
            reason = self.run(guards.find_test(guard), guards.mutate(guard, self.original))
        except subprocess.CalledProcessError:
            return "BROKEN", "it does not build"
        return ("caught", reason) if reason else ("SURVIVED", f"{guard.test} passes")


def main(build, pattern=""):
    chosen = [guard for guard in guards.read()
              if re.search(pattern, f"{guard.name} {guard.edits[0].file}")]
    current = guards.check(chosen)
    caught = 0
    with (tempfile.TemporaryDirectory(prefix="writ-mutants-", dir="/var/tmp") as scratch,
          concurrent.futures.ThreadPoolExecutor(os.cpu_count() + 1) as pool):
        trial = Trial(Path(scratch) / "original", build.relative_to(guards.ROOT))
        copy_tree(build, trial.original)
        controls, verdicts = {}, []
        for guard in current:
            if guard.test not in controls:
                controls[guard.test] = pool.submit(trial.run, guards.find_test(guard), {})
            verdicts.append(pool.submit(trial.judge, guard, controls[guard.test]))
        for guard, future in zip(current, verdicts):
            verdict, reason = future.result()
            caught += verdict == "caught"
            print(f"{verdict:8} {guard.name}: {reason}", flush=True)
    print(f"{caught} of {len(chosen)} caught")
    return 0 if 0 < caught == len(chosen) else 1


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    if os.geteuid() != 0:
        sys.exit("Only root can give the mutants their own user and namespaces.")
    sys.exit(main(Path(sys.argv[1]).resolve(), *sys.argv[2:]))
