"""Which tests run on other kernels, their recorded results, and the manual's table of those."""
import collections
import os
import re
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
RESULTS = HERE / "results"
MANUAL = HERE.parent.parent / "docs/guide/install.md"
VERDICT = re.compile(r"(ok|FAIL|skip) +(\S+) \(")
WORDS = {"ok": "passed", "FAIL": "**failed**", "skip": "skipped", None: "not run"}

# The table's rows.
AREAS = {
    "Conformance of `native`": ["test_backends.NativeTest"],
    "Conformance of `bubblewrap`": ["test_backends.BubblewrapTest"],
    "Conformance of `landlock`": ["test_backends_landlock.LandlockTest"],
    "Guards": ["test_run_guards", "test_run_walls"],
    "The file guard": ["test_files_guard.Guard"],
    "Workspaces": ["test_workspace_folders.AnyBackend", "test_workspace_folders.LikeADirectory",
                   "test_workspace_sources.MainPath", "test_workspace_sources.Caches"],
    "Limits": ["test_run_limits"],
    "Features that a kernel may lack": ["test_kernel_features.HostSockets",
                                        "test_kernel_features.Truncation"],
}

# One test of each kernel feature that a run rests on.
SHORT = [
    "test_backends.NativeTest.test_04_denied_file",
    "test_backends.NativeTest.test_06_new_denied_name",
    "test_backends.NativeTest.test_15_network",
    "test_backends.NativeTest.test_18_dependencies",
    "test_run_walls.Walls.test_each_family_of_calls_is_filtered",
    "test_run_limits.ControlGroupTest.test_memory_holds_beside_cpu",
]

EVERYTHING = [name for names in AREAS.values() for name in names]


def recorded(kernel: str) -> tuple[str, dict[str, str]]:
    """The kernel's release, and the verdict of each test."""
    path = RESULTS / f"{kernel}.txt"
    release, *lines = path.read_text().splitlines() if path.exists() else [""]
    return release, {name: verdict for verdict, name in map(str.split, lines)}


def record(kernel: str, release: str, output: list[str]) -> None:
    """Adds to what is recorded for the same release."""
    earlier_release, verdicts = recorded(kernel)
    if earlier_release != release:
        verdicts = {}
    verdicts.update((found[2], found[1]) for found in map(VERDICT.match, output) if found)
    lines = [release, *(f"{verdict} {name}" for name, verdict in sorted(verdicts.items()))]
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{kernel}.txt").write_text("\n".join(lines) + "\n")


def tests_in(suite: unittest.TestSuite) -> Iterator[str]:
    for item in suite:
        yield from tests_in(item) if isinstance(item, unittest.TestSuite) else [item.id()]


def cell(verdicts: dict[str, str], tests: list[str]) -> str:
    counts = collections.Counter(map(verdicts.get, tests))
    if counts[None] == len(tests):
        return "not run"
    return ", ".join(f"{counts[v]} {word}" for v, word in WORDS.items() if counts[v])


def write_table(kernels: list[str], build: Path) -> None:
    os.environ["WRIT_TEST_BIN"] = str(build.resolve())  # the tests' modules need it to load
    sys.path += map(str, HERE.parent.glob("e2e/*/"))
    columns = [recorded(kernel) for kernel in kernels if recorded(kernel)[0]]
    rows = [["Tests", *(f"`{release}`" for release, _ in columns)]]
    for area, names in AREAS.items():
        tests = list(tests_in(unittest.defaultTestLoader.loadTestsFromNames(names)))
        rows.append([area, *(cell(verdicts, tests) for _, verdicts in columns)])
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|\n")
    text, count = re.subn(r"^\| Tests \|.*\n(\|.*\n)*", "".join(lines), MANUAL.read_text(), 1, re.M)
    if not count:
        raise SystemExit(f"{MANUAL} has no table that starts with `| Tests |`")
    MANUAL.write_text(text)
