"""Runs end-to-end tests on other kernels, as an ordinary user under systemd with cgroup v2."""
import argparse
import os
import shlex
import signal
import sys
from pathlib import Path

import guest
import suite

LIMIT_S = int(os.environ.get("WRIT_TEST_GUEST_SECONDS", 3600))


def job_for(tests: list[str]) -> str:
    settings = {"WRIT_TEST_PATIENCE": "300", "WRIT_TEST_JOBS": "2"}
    settings.update({k: v for k, v in os.environ.items() if k.startswith("WRIT_TEST_")})
    return shlex.join(["as-user", "env", *(f"{name}={value}" for name, value in settings.items()),
                       "python3", "-B", "tests/e2e/run.py", "build", *tests])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("kernel", choices=guest.KERNELS)
    parser.add_argument("tests", nargs="*", help="as for `make e2e`, or `short`")
    parser.add_argument("--script", type=Path, help="run this as the guest's root instead")
    parser.add_argument("--package", action="append", default=[], help="give the guest this too")
    parser.add_argument("--record", action="store_true", help="put the results in the manual")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the guest ends too

    tests = suite.SHORT if arguments.tests == ["short"] else arguments.tests or suite.EVERYTHING
    job = arguments.script.read_text() if arguments.script else job_for(tests)
    kernel = guest.KERNELS[arguments.kernel]
    passed, output = guest.run(kernel, arguments.build, job, arguments.package, LIMIT_S)
    if arguments.record:
        suite.record(kernel.name, kernel.release, output)
        suite.write_table(list(guest.KERNELS), arguments.build)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
