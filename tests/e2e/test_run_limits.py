"""--memory, --pids and --cpu, with and without control groups."""
import json
import os
import unittest
from pathlib import Path

from harness import WritTest, unread

GROUPS = os.environ.get("WRIT_TEST_CGROUPS", "").split()
ALLOCATE = "python3 -c 'b\"x\" * (%d << 20)'"
START = "for i in $(seq %d); do sleep 600 & done"


class Limits:
    """What holds however it is enforced."""

    prefix = ()

    def limited(self, token, line, status=0):
        report = self.scratch / "report.json"
        command = (
            "writ",
            "run",
            "--backend",
            self.BACKEND or "native",
            "--report",
            report,
            "-c",
            line,
        )
        result = self.execute(*self.prefix, *command, token=token, status=status)
        self.limits = json.loads(report.read_text())["limits"]
        return result

    def test_memory(self):
        token = self.mint("worker", "--memory", "100M")
        self.limited(token, ALLOCATE % 20)
        self.assertIn(
            self.TOO_MUCH[1], self.limited(token, ALLOCATE % 200, self.TOO_MUCH[0]).stderr
        )
        self.assertEqual(self.limits, {"memory": 100 << 20, "enforced_by": self.MEANS})
        self.sh(self.mint("free"), ALLOCATE % 200)

    def test_pids(self):
        token = self.mint("worker", "--pids", "10")
        self.limited(token, START % 9)
        self.assertIn("fork", self.limited(token, START % 10, 2).stderr)
        self.sh(self.mint("free"), START % 12)


class ResourceLimitTest(Limits, WritTest):
    MEANS = "rlimit"
    TOO_MUCH = 1, "MemoryError"

    def setUp(self):
        super().setUp()
        self.limited(self.mint("probe", "--pids", "10"), "true")
        if self.limits["enforced_by"] != "rlimit":
            self.skipTest("this user can make control groups")

    def test_cpu(self):
        line = "nproc; taskset -c 0-1023 true"
        self.assertEqual(self.limited(self.mint("worker", "--cpu", "0.5"), line, 1).stdout, "1\n")
        self.assertEqual(self.sh(self.mint("free"), line).stdout, self.execute("nproc").stdout)

    def test_pids_holds_for_a_root_that_is_not_the_hosts(self):
        self.prefix = "unshare", "--map-root-user"
        self.test_pids()

    def test_a_limit_that_cannot_hold_refuses_the_run(self):
        options = dict(env={"WRIT_ALLOW_UNSANDBOXED": "1"})
        result = self.sh(
            self.mint("worker", "--pids", "9"), "true", "--backend", "none", status=125, **options
        )
        self.assertIn("--pids", result.stderr)
        self.sh(self.mint("worker", "--memory", "1G"), "true", "--backend", "none", **options)


class BubblewrapResourceLimitTest(ResourceLimitTest):
    BACKEND = "bubblewrap"


@unittest.skipUnless(GROUPS, "the tests can hand out control groups only as root, with cgroup v1")
class ControlGroupTest(Limits, WritTest):
    MEANS = "cgroup"
    TOO_MUCH = 137, "--memory"
    prefix = (
        "sh",
        "-c",
        "".join(f"echo $$ > {group}/cgroup.procs && " for group in GROUPS) + 'exec "$@"',
        "sh",
    )

    def setting(self, name, *flags):
        """A setting of a live run's group, which holds the command and ends with the run."""
        command = ("writ", "run", "--backend", self.BACKEND or "native", "-c")
        token = self.mint("worker", *flags)
        front = self.spawn(*self.prefix, *command, "echo $WRIT_RUN; read x", token=token)
        own = "writ-run-" + self.read_line(front.stdout)
        (group,) = (Path(parent, own) for parent in GROUPS if Path(parent, own).exists())
        value = (group / name).read_text()
        members = (group / "cgroup.procs").read_text().split()
        self.assertIn("sh\n", [Path(f"/proc/{pid}/comm").read_text() for pid in members])
        self.finish(front, input="\n")
        self.assertFalse(group.exists())
        return int(value)

    def test_no_right_to_write_lets_the_command_raise_its_limit(self):
        (parent,) = (group for group in GROUPS if "/pids/" in group)
        line = unread(f"echo max > {parent}/writ-run-$WRIT_RUN/pids.max; {START % 12}")
        for tree in "/sys", parent:
            token = self.mint("worker", "--pids", "10", "--allow", f"write:{tree}/**")
            self.assertIn("fork", self.limited(token, line, 2).stderr)

    def test_a_session_tells_only_the_command_that_passed_the_memory(self):
        token = self.mint("worker", "--memory", "100M")
        command = (*self.prefix, "writ", "run", "--backend", self.BACKEND or "native",
                   "--session=dev", "-c")
        killed = self.execute(*command, ALLOCATE % 200, token=token, status=137)
        self.assertIn("--memory", killed.stderr)
        self.assertEqual(self.execute(*command, ALLOCATE % 20, token=token).stderr, "")

    def test_the_memory_setting(self):
        self.assertEqual(self.setting("memory.limit_in_bytes", "--memory", "1G"), 1 << 30)

    def test_cpu(self):
        self.assertEqual(self.setting("cpu.cfs_quota_us", "--cpu", "0.5"), 50000)


class BubblewrapControlGroupTest(ControlGroupTest):
    BACKEND = "bubblewrap"


class LandlockControlGroupTest(ControlGroupTest):
    BACKEND = "landlock"

    def mint(self, actor, *flags, **options):
        flags = ("--worktree", "w", "--allow", "sandbox:landlock", *flags)
        return super().mint(actor, *flags, **options)


class MintingTest(WritTest):
    def limits(self, *flags, **options):
        return self.writ_json("token", "mint", "worker", *flags, **options)["limits"]

    def test_a_child_inherits_and_can_only_tighten(self):
        lead = self.mint("lead", "--allow", "delegate:*", "--memory", "1G", "--cpu", "1.1")
        self.assertEqual(self.limits(token=lead), {"memory": 1 << 30, "cpu": 1.1})
        self.assertEqual(
            self.limits("--memory", "2G", "--cpu", "0.29", "--pids", "5", token=lead),
            {"memory": 1 << 30, "cpu": 0.29, "pids": 5},
        )
        self.assertIn("--memory 1024M --cpu 1.1", self.writ("whoami", token=lead).stdout)

    def test_sizes_as_people_write_them(self):
        for text in ("1.5G", "1536m", "1536MB", "1.5 GiB", "1610612736"):
            self.assertEqual(self.limits("--memory", text), {"memory": 1536 << 20}, text)
        for flag, text in (
            ("--memory", "512"),
            ("--memory", "1X"),
            ("--memory", "1e9"),
            ("--memory", "1,5G"),
            ("--cpu", "0"),
            ("--cpu", "nan"),
            ("--cpu", "10s"),
            ("--pids", "0"),
        ):
            result = self.writ("token", "mint", "worker", flag, text, status=2)
            self.assertIn(flag[2:], result.stderr)
