"""--memory, --pids and --cpu, with and without control groups."""
import contextlib
import json
import os
from pathlib import Path

import control_groups
from harness import WritTest, unread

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
        self.limits = json.loads(report.read_text()).get("limits")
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
        if control_groups.AVAILABLE:
            self.prefix = control_groups.Caller(self, delegated=()).prefix
        self.limited(self.mint("probe", "--pids", "10"), "true")
        if self.limits["enforced_by"] != "rlimit":
            self.skipTest("this user can make control groups")

    def test_cpu(self):
        line = "nproc; taskset -c 0-1023 true"
        self.assertEqual(self.limited(self.mint("worker", "--cpu", "0.5"), line, 1).stdout, "1\n")
        self.assertEqual(self.sh(self.mint("free"), line).stdout, self.execute("nproc").stdout)

    def test_scratch_space_is_within_the_memory(self):
        line = ("for place in /tmp /dev/shm; do head -c 300M /dev/zero > $place/filler; done;"
                "cat /tmp/filler /dev/shm/filler | wc -c; rm /tmp/filler; touch /tmp/again")
        result = self.limited(self.mint("worker", "--memory", "40M"), line)
        self.assertIn(int(result.stdout) >> 20, (39, 40))  # coverage's counters may take a little
        self.assertIn("No space left", result.stderr)

    def test_scratch_space_has_a_bound_by_default(self):
        said = self.sh(self.mint("free"), "stat -fc '%b %c' /tmp /dev/shm").stdout.split()
        for pages_or_files in said:
            self.assertIn(int(pages_or_files), range(1, os.sysconf("SC_PHYS_PAGES") // 4 + 9000))

    def test_pids_holds_for_a_root_that_is_not_the_hosts(self):
        self.prefix = *self.prefix, "unshare", "--map-root-user"
        self.test_pids()

    def test_a_limit_that_cannot_hold_refuses_the_run(self):
        options = dict(env={"WRIT_ALLOW_UNSANDBOXED": "1"})
        command = *self.prefix, "writ", "run", "--backend", "none", "-c", "true"
        token = self.mint("worker", "--pids", "9")
        result = self.execute(*command, token=token, status=125, **options)
        self.assertIn("--pids", result.stderr)
        self.sh(self.mint("worker", "--memory", "1G"), "true", "--backend", "none", **options)


class BubblewrapResourceLimitTest(ResourceLimitTest):
    BACKEND = "bubblewrap"


class ControlGroupTest(Limits, WritTest):
    MEANS = "cgroup"
    TOO_MUCH = 137, "--memory"

    def setUp(self):
        self.enter()
        super().setUp()

    def enter(self, **options):
        self.caller = control_groups.Caller(self, **options)
        self.prefix = self.caller.prefix

    @contextlib.contextmanager
    def live_group(self, controller, *flags):
        """A live run's group, which holds the command and ends with the run."""
        command = ("writ", "run", "--backend", self.BACKEND or "native", "-c")
        token = self.mint("worker", *flags)
        front = self.spawn(*self.prefix, *command, "echo $WRIT_RUN; read x", token=token)
        group = self.caller.group_of(self.read_line(front.stdout), controller)
        members = (group / "cgroup.procs").read_text().split()
        self.assertIn("sh\n", [Path(f"/proc/{pid}/comm").read_text() for pid in members])
        yield group
        self.finish(front, input="\n")
        self.assertFalse((group.parent if control_groups.IS_V2 else group).exists())

    def test_no_right_to_write_lets_the_command_raise_its_limit(self):
        group = self.caller.group_of("$WRIT_RUN", "pids")
        line = unread(f"echo max > {group}/pids.max; {START % 12}")
        for tree in "/sys", self.caller.parents["pids"]:
            token = self.mint("worker", "--pids", "10", "--allow", f"write:{tree}/**")
            self.assertIn("fork", self.limited(token, line, 2).stderr)

    def test_a_worker_is_killed_before_a_larger_program_of_the_users(self):
        machine = self.caller.own["memory"]
        if control_groups.IS_V2:
            (machine / "memory.max").write_text("200M")
            (machine / "memory.swap.max").write_text("0")
        else:
            (machine / "memory.limit_in_bytes").write_text("200M")
            (machine / "memory.swappiness").write_text("0")
        token = self.mint("worker")
        users = self.spawn(*self.prefix, "python3", "-uc",
                           "held = b'x' * (130 << 20); print('ready'); input()")
        self.assertEqual(self.read_line(users.stdout), "ready")
        self.limited(token, ALLOCATE % 100, 137)
        self.finish(users, input="\n")

    def test_the_memory_setting(self):
        with self.live_group("memory", "--memory", "1G") as group:
            name = "memory.max" if control_groups.IS_V2 else "memory.limit_in_bytes"
            self.assertEqual(int((group / name).read_text()), 1 << 30)

    def test_cpu(self):
        with self.live_group("cpu", "--cpu", "0.5") as group:
            if control_groups.IS_V2:  # as systemd does when it reloads
                with contextlib.suppress(OSError):
                    (self.caller.parents["cpu"] / "cgroup.subtree_control").write_text("-cpu")
            name = "cpu.max" if control_groups.IS_V2 else "cpu.cfs_quota_us"
            self.assertEqual((group / name).read_text().split()[0], "50000")

    def test_memory_holds_beside_cpu(self):
        token = self.mint("worker", "--memory", "64M", "--cpu", "1")
        self.assertIn("--memory", self.limited(token, ALLOCATE % 100, 137).stderr)
        self.assertEqual(self.limits["enforced_by"], "cgroup")

        self.enter(delegated=("memory", "pids"))  # as by systemd before 252
        result = self.limited(token, "nproc; " + ALLOCATE % 100, 137)
        self.assertEqual((result.stdout, self.limits["enforced_by"]), ("1\n", "cgroup+rlimit"))

    def test_the_callers_own_limit_still_holds(self):
        (self.caller.own["pids"] / "pids.max").write_text("40")
        token = self.mint("worker", "--memory", "1G")
        self.limited(token, START % 5)
        self.assertIn("fork", self.limited(token, START % 41, 2).stderr)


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
