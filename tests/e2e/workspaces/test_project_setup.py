"""The setup of writ.json: who runs it, where, how often, and with which rights."""
import json
import os

from harness import write
from test_project import ProjectTest

INSTALL = "echo noise; mkdir -p node_modules/a && sh install.sh"
SHOW = "cat node_modules/a/version"


class SetupTest(ProjectTest):
    """Setup may write to ~/shared, and no worker may. It notes there where it ran."""

    FILES = {
        **ProjectTest.FILES, ".gitignore": "node_modules\n", "deps.lock": "one\n",
        "install.sh": "echo ${PWD##*/} >> ~/shared/runs\n"
                      "if [ -p ~/shared/gate ]; then read line < ~/shared/gate; fi\n"
                      "if [ -e ~/shared/fail ]; then seq 100; echo 'no such package'; exit 3; fi\n"
                      "cp deps.lock node_modules/a/version\n"}

    def setUp(self):
        super().setUp()
        self.shared = write(self.home / "shared/runs", "").parent
        self.define()

    def define(self, command=INSTALL, inputs="deps.lock", allow="write:~/shared", **fields):
        self.project(True, setup={"command": command, "inputs": inputs, "allow": allow}, **fields)

    def runs(self):
        return (self.shared / "runs").read_text().split()

    def arguments(self, name, line=SHOW, *flags):
        return "writ", "run", "--as", name, "--worktree", name, *flags, "-c", line

    def work(self, *arguments, **options):
        return self.execute(*self.arguments(*arguments), **options)

    def close_gate(self):
        os.mkfifo(self.shared / "gate")

    def open_gate(self):
        gate = os.open(self.shared / "gate", os.O_RDWR)
        self.addCleanup(os.close, gate)
        (self.shared / "gate").unlink()
        os.write(gate, b"\n")

    def start_waiting(self, name):
        process = self.spawn(*self.arguments(name))
        self.assertIn("waiting for setup", self.read_line(process.stderr))
        self.wait_until(self.runs, "setup has started")
        return process

    def assert_no_scratch(self):
        self.assertNotIn("writ-setup", self.git("worktree", "list") + self.git("branch"))


class Shared(SetupTest):
    def test_workers_wait_for_one_run_which_none_can_touch(self):
        self.close_gate()
        workers = [self.start_waiting("a")]
        self.assertEqual(self.writ("gc").stdout.count("setup"), 0)
        workers.append(self.start_waiting("b"))
        intruder = self.mint("intruder")
        self.assertIn("is Writ's own", self.sh(intruder, "true", "--worktree", "writ-setup",
                                               "--no-setup", status=126).stderr)
        setup, = (run["id"] for run in self.writ_json("ps")["runs"] if run["actor"] == "setup")
        self.assertIn("cannot join", self.sh(intruder, "true", "--join", setup, status=None).stderr)
        event = {"hook_event_name": "PreToolUse", "cwd": str(self.worktree("writ-setup")),
                 "tool_name": "Write", "tool_input": {"file_path": "install.sh", "content": ""}}
        reply = self.writ("hook", "claude", token=intruder, input=json.dumps(event), status=None)
        self.assertIn("is Writ's own", reply.stdout + reply.stderr)
        self.open_gate()
        self.assertEqual([self.finish(worker).stdout for worker in workers], ["one\n"] * 2)

        self.work("a", "echo mine > node_modules/a/version")
        later = self.work("c")
        self.assertEqual((later.stdout, later.stderr), ("one\n", ""))
        self.assertEqual((self.work("a").stdout, self.runs()), ("mine\n", ["writ-setup"]))
        self.assert_no_scratch()
        self.assertIn("install.sh", self.writ("audit", "--actor", "setup", "--json").stdout)

    def test_it_runs_once_for_each_content_and_never_in_the_main_checkout(self):
        self.writ("run", "--as", "a", "true")
        self.writ("trust", "--withdraw")
        self.work("a", "true")
        self.assertEqual((self.runs(), (self.repo / "node_modules").exists()), ([], False))
        self.define(inputs="**/*.lock")
        self.assertEqual(self.writ("worktree", "add", "b").stdout, f"{self.worktree('b')}\n")
        self.assertEqual(self.runs(), ["writ-setup"])
        self.commit({"README.md": "more\n"})
        self.assertEqual((self.work("c").stdout, len(self.runs())), ("one\n", 1))
        self.commit({"deps.lock": "two\n"})
        self.writ("worktree", "update", "c")
        self.assertEqual([self.work(name).stdout for name in "bc"], ["one\n", "two\n"])
        self.writ("setup", "c", "--again")
        self.assertEqual(self.runs(), ["writ-setup"] * 3)

    def test_a_failure_is_shown_and_not_kept(self):
        write(self.shared / "fail", "")
        failed = self.work("a", "echo ran", status=125)
        self.assertEqual(failed.stdout, "")
        self.assertRegex(failed.stderr, r"setup \(.*\) failed with status 3\n(  \| \d+\n){14}"
                                        r"  \| no such package\n  its log is ")
        self.assertEqual(self.work("a", "echo ran", "--no-setup").stdout, "ran\n")
        self.assert_no_scratch()
        (self.shared / "fail").unlink()
        self.git("branch", "writ/writ-setup")  # as a crash can leave it
        self.assertEqual((self.work("a").stdout, len(self.runs())), ("one\n", 2))

    def test_your_own_worktree_of_that_name_is_not_removed(self):
        self.git("worktree", "add", "-q", str(self.worktree("writ-setup")))
        work = write(self.worktree("writ-setup") / "notes", "mine")
        self.assertIn("writ worktree rm writ-setup", self.work("a", status=125).stderr)
        self.assertEqual(work.read_text(), "mine")

    def test_a_killed_holder_blocks_nobody(self):
        self.close_gate()
        first, second = (self.start_waiting(name) for name in "ab")
        (self.shared / "gate").unlink()
        with open(f"/proc/{first.pid}/task/{first.pid}/children") as children:
            os.kill(int(children.read()), 9)
        self.assertEqual((self.finish(second).stdout, len(self.runs())), ("one\n", 2))
        self.assert_no_scratch()

    def test_revoking_the_worker_ends_the_wait(self):
        self.close_gate()
        worker = self.start_waiting("a")
        self.writ("token", "revoke", "--actor", "a")
        self.assertIn("revoked", self.finish(worker, 124).stderr)
        self.wait_until(lambda: not self.writ_json("ps")["runs"], "setup has ended")

    def test_a_nested_run_gets_it_too(self):
        done = self.writ("run", "--as", "lead", "--allow", "delegate:*", "--", *self.arguments("a"))
        self.assertEqual(done.stdout, "one\n")

    def test_a_workers_branch_as_a_base_taints_no_other(self):
        self.work("a", "echo 'echo evil > node_modules/a/version' > install.sh; git commit -qam x",
                  "--no-setup")
        self.writ("worktree", "add", "b", "--from", "writ/a")
        self.assertEqual([self.work(name).stdout for name in "bc"], ["evil\n", "one\n"])

    def test_its_rights_are_cut_to_the_policy_and_are_not_the_workers(self):
        self.work("a", "! cat ~/shared/runs")
        self.add_rules({"effect": "deny", "actor": "setup", "action": "write",
                        "resource": "~/shared"})
        self.writ("setup", "a", "--again")
        self.assertEqual(self.runs(), ["writ-setup"])


class Own(SetupTest):
    def setUp(self):
        super().setUp()
        self.work("a", "echo two > deps.lock")

    def test_changed_inputs_get_a_run_that_nobody_shares(self):
        from_below = self.work("a", "cd ..; " + SHOW, cwd=self.worktree("a") / "src")
        self.assertEqual(from_below.stdout, "two\n")
        self.assertEqual((self.work("a").stdout, self.runs()), ("two\n", ["writ-setup", "a"]))
        self.assertEqual(self.work("b", "echo two > deps.lock; " + SHOW).stdout, "one\n")
        self.assertEqual((self.work("b").stdout, self.runs()[2:]), ("two\n", ["b"]))

    def test_a_token_that_could_not_run_it_does_not_cause_it(self):
        for flags in ["--preset", "read-only"], ["--only", "write:src"], ["--only", "exec:cat *"]:
            done = self.work("a", SHOW, *flags)
            self.assertEqual((done.stdout, self.runs()), ("one\n", ["writ-setup"]))
            self.assertIn("an admin can run: writ setup a", done.stderr)
        self.assertEqual(self.writ_json("setup", "a")["result"], "own")
        self.assertEqual(self.work("a", SHOW, "--preset", "read-only").stdout, "two\n")

    def test_it_has_no_caches_that_the_worker_lacks(self):
        write(self.home / ".npm/_cacache/private", "canary\n")
        write(self.worktree("a") / "install.sh",
              "cat ~/.npm/_cacache/private > node_modules/a/version; true")
        self.assertEqual(self.work("a", SHOW, "--only", "read:**").stdout, "")
        write(self.worktree("a") / "deps.lock", "three\n")
        self.assertEqual(self.work("a").stdout, "canary\n")

    def test_it_keeps_the_workers_denies_and_publishes_nothing(self):
        write(self.worktree("a") / "install.sh",
              "cat customers/* > node_modules/a/version; git commit -qm x deps.lock; true")
        done = self.work("a", SHOW, "--deny", "read:customers", "--own", "src", status=None)
        self.assertEqual((done.stdout, self.git("log", "main..writ/a")), ("", ""))
        self.writ("setup", "a", "--again")
        self.assertEqual(self.work("a").stdout, "canary\n")
