"""A live run ends, freezes or goes on as its token, the policy and the server do."""
import contextlib
import json
import os
import select
import signal
import subprocess

from harness import UNCHECKED, WritTest, unread
from processes import Tree, descendants

# Three children that try to outlive the run. Each reports in before `ready`.
STUBBORN = """
mkfifo /tmp/in; exec 3<>/tmp/in
setsid sh -c 'echo >&3; exec sleep 600' &
( (echo >&3; exec sleep 600) & )
(trap '' TERM HUP INT; echo >&3; exec sleep 600) &
read x <&3; read x <&3; read x <&3; echo ready; read x
"""

WAIT = "echo ready; read x"


class SupervisionTest(WritTest):
    def setUp(self):
        super().setUp()
        self.report_path = self.scratch / "report.json"

    def launch(self, token, line=WAIT, *flags, **options):
        front = self.start(token, line, "--report", self.report_path, *flags, **options)
        return front, Tree(self, front)

    def ends(self, front, outcome, cause):
        front.wait(60)
        self.assertIn(cause, self.finish(front, 124).stderr)
        report = json.loads(self.report_path.read_text())
        self.assertEqual(report["outcome"], outcome)
        return report

    def token_id(self, token):
        return self.api("GET", "/v1/whoami", token)["id"]


class EndingTest(SupervisionTest):
    def test_the_tree_ends_with_the_command(self):
        token = self.mint("worker")
        front, tree = self.launch(token, STUBBORN)
        self.assertEqual(tree.alive(), 4)
        self.finish(front, input="\n")
        self.assertEqual(tree.alive(), 0)

    def test_its_end_is_recorded_though_the_front_is_killed_before_the_server_reads_it(self):
        front, _ = self.launch(self.mint("worker"))
        server = self.server_pid()
        os.kill(server, signal.SIGSTOP)
        try:
            with self.assertRaises(subprocess.TimeoutExpired):
                front.communicate("\n", timeout=0.5)
            front.kill()
            front.wait()
        finally:
            os.kill(server, signal.SIGCONT)
        self.wait_until(
            lambda: self.api("GET", "/v1/audit?kind=run.finish", self.admin_token())["records"],
            "the run has finished")

    def test_revoking_an_ancestor_returns_with_the_tree_dead(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        middle = self.mint("middle", "--allow", "delegate:*", token=lead)
        bystander = self.start(self.mint("bystander"), WAIT)
        front, tree = self.launch(self.mint("worker", token=middle), STUBBORN)
        reply = self.writ_json("token", "revoke", "--actor", "lead")
        self.assertEqual(tree.alive(), 0)
        self.assertEqual(reply["runs_ended"], [self.ends(front, "revoked", "revoked")["run"]])
        self.finish(bystander, input="\n")

    def test_revoking_an_unsandboxed_run(self):
        line = unread(STUBBORN.replace("/tmp/in", f"{self.scratch}/in"))
        front, tree = self.launch(
            self.mint("worker"), line, "--backend", "none", env={"WRIT_ALLOW_UNSANDBOXED": "1"}
        )
        self.assertEqual(tree.alive(), 4)
        self.writ("token", "revoke", "--actor", "worker")
        self.assertEqual(tree.alive(), 0)
        self.ends(front, "revoked", "revoked")

    def test_suspending_the_executor_does_not_outlast_revocation(self):
        front, tree = self.launch(self.mint("worker"), STUBBORN, start_new_session=True)
        os.killpg(front.pid, signal.SIGSTOP)
        self.assertEqual(
            self.writ_json("token", "revoke", "--actor", "worker")["runs_unanswered"], []
        )
        self.assertEqual(tree.alive(), 0)
        os.killpg(front.pid, signal.SIGCONT)
        self.ends(front, "revoked", "revoked")

    def test_the_death_of_either_half_of_the_executor(self):
        token = self.mint("worker")
        front, tree = self.launch(token, STUBBORN)
        front.kill()
        self.wait_until(lambda: not tree.alive(), "the tree is dead")

        front, tree = self.launch(token, STUBBORN)
        os.kill(tree.supervisor, signal.SIGKILL)
        self.ends(front, "abandoned", "supervisor")
        self.wait_until(lambda: not tree.alive(), "the tree is dead")

    def signal_all(self, front, number):
        handles = [os.pidfd_open(pid) for pid in (front.pid, *descendants(front.pid))]
        for handle in handles:
            self.addCleanup(os.close, handle)
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, number)
        if number == signal.SIGKILL:
            self.wait_until(lambda: len(select.select(handles, [], [], 0)[0]) == len(handles),
                            "all are dead")

    def test_a_run_whose_every_process_is_killed_ends_and_frees_its_paths(self):
        flags = "--as", "w", "--worktree", "w", "--own", "src/**"
        token = self.mint("other")
        bystander = self.start(token, WAIT)
        front = self.start(None, WAIT, *flags)
        self.signal_all(front, signal.SIGSTOP)
        self.assertIn("--own overlaps", self.sh(None, "true", *flags, status=None).stderr)
        self.signal_all(front, signal.SIGKILL)
        self.sh(None, "echo x > src/x && git add src && git commit -qm Again", *flags)
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "Again")
        self.assertEqual([run["actor"] for run in self.writ_json("ps")["runs"]], ["other"])

        self.signal_all(bystander, signal.SIGSTOP)
        self.signal_all(bystander, signal.SIGKILL)
        self.assertEqual(self.writ_json("ps")["runs"], [])
        self.assertEqual(len(self.writ("audit", "--kind", "run.lost", "--json").stdout.split(
            '"run.lost"')), 3)
        self.sh(token, "true")

    def test_a_timeout_ends_the_run_and_publishes_its_commits(self):
        token = self.mint("worker", "--worktree", "w")
        self.sh(token, "true", "--timeout", "1h")
        front, tree = self.launch(
            token, f"git commit -q --allow-empty -m Late; {WAIT}", "--timeout", "3s"
        )
        self.ends(front, "timed_out", "--timeout")
        self.assertEqual(tree.alive(), 0)
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "Late")

    def test_expiry_warns_and_then_ends_the_run(self):
        front, tree = self.launch(self.mint("worker", "--ttl", "4s"))
        self.assertIn("the token expires in", self.read_line(front.stderr))
        self.ends(front, "expired", "expired")
        self.assertEqual(tree.alive(), 0)

    def test_a_renewal_reaches_a_live_run(self):
        token = self.mint("worker", "--ttl", "4s")
        front, _ = self.launch(token)
        self.writ("token", "renew", self.token_id(token), "--ttl", "1h")
        later = self.mint("clock", "--ttl", "4s")
        self.wait_until(
            lambda: self.writ("whoami", token=later, status=None).returncode,
            "it would have expired",
        )
        self.assertEqual(self.finish(front, input="\n").stderr, "")

    def test_signals_reach_the_command(self):
        token = self.mint("worker")
        for name in ("INT", "TERM", "HUP", "USR1"):
            with self.subTest(name):
                front = self.start(token, f"trap 'exit 9' {name}; echo ready; sleep 600 & wait")
                front.send_signal(signal.Signals["SIG" + name])
                self.finish(front, 9)
        front = self.start(token, "echo ready; exec sleep 600")
        front.terminate()
        self.finish(front, 143)


class PolicyChangeTest(SupervisionTest):
    def deny(self, action, resource):
        self.add_rules(
            {"effect": "deny", "actor": "worker", "action": action, "resource": resource}
        )

    def test_losing_a_right_in_use_ends_the_run(self):
        self.env["API_KEY"] = "key"
        token = self.mint("worker", "--allow", "env:API_KEY")
        for action, resource in (
            ("write", "src/api"),
            ("read", "README.md"),
            ("env", "API_KEY"),
            ("exec", "*"),
        ):
            with self.subTest(action):
                front, tree = self.launch(token)
                self.deny(action, resource)
                self.ends(front, "policy_changed", resource)
                self.assertEqual(tree.alive(), 0)

    def test_another_change_leaves_it_running_and_is_still_enforced(self):
        token = self.mint("worker", "--worktree", "w")
        front, _ = self.launch(
            token, f"{WAIT}; git commit -q --allow-empty -m Done; read x; touch later"
        )
        self.deny("net", "example.com")
        self.deny("write", "later")
        front.stdin.write("\n")
        front.stdin.flush()
        self.wait_until(
            lambda: self.git("log", "-1", "--format=%s", "writ/w") == "Done", "it publishes"
        )
        self.assertIn('refused: write "later"', self.finish(front, 1, input="\n").stderr)
        self.assertFalse((self.worktree("w") / "later").exists())


class LostServerTest(SupervisionTest):
    def serve(self):
        server = self.spawn("writd", "--lease", "2s")
        self.wait_until(self.server_pid, "the server listens")
        return server

    def test_the_tree_freezes_without_the_server_and_thaws_with_it(self):
        server = self.serve()
        front, tree = self.launch(self.mint("worker"), STUBBORN)
        server.kill()
        self.assertIn("frozen", self.read_line(front.stderr))
        self.wait_until(tree.stopped, "the tree is frozen")
        self.serve()
        self.assertIn("goes on", self.read_line(front.stderr))
        self.finish(front, input="\n")

    def test_a_frozen_run_can_be_interrupted(self):
        server = self.serve()
        front, _ = self.launch(self.mint("worker"))
        server.kill()
        self.assertIn("frozen", self.read_line(front.stderr))
        front.send_signal(signal.SIGINT)
        self.finish(front, 137)

    def test_the_tree_freezes_when_its_supervisor_is_stopped(self):
        self.serve()
        front, tree = self.launch(self.mint("worker"), STUBBORN)
        os.kill(tree.supervisor, signal.SIGSTOP)
        try:
            self.wait_until(tree.stopped, "the tree is frozen")
            reply = self.api("POST", "/v1/tokens/revoke", self.admin_token(), {"actor": "worker"})
            self.assertEqual(len(reply["runs_unanswered"]), 1)
        finally:
            os.kill(tree.supervisor, signal.SIGCONT)
        self.ends(front, "revoked", "revoked")


class PublishingTest(SupervisionTest):
    EDIT = UNCHECKED + "echo 2 >> src/web/web.js && git commit -qam Web"

    def test_a_refused_commit_is_123_and_later_runs_are_not_blamed(self):
        token = self.mint("worker", "--worktree", "w", "--own", "src/api/**")
        self.assertIn(
            "src/web/web.js",
            self.sh(token, self.EDIT, "--report", self.report_path, status=123).stderr,
        )
        report = json.loads(self.report_path.read_text())
        self.assertEqual((report["command_exit"], report["publish"]["status"]), (0, "refused"))
        self.assertEqual(
            [(d["action"], d["resource"]) for d in report["denials"]],
            [("commit", "src/web/web.js")],
        )
        self.sh(token, "true")
        self.assertEqual(self.git("rev-list", "--count", "main..writ/w"), "0")

    def test_a_path_that_may_not_be_written_is_not_published(self):
        line = UNCHECKED + (
            "git update-index --cacheinfo 100644,$(git rev-parse :README.md),src/web/web.js && "
            "git commit -qm Sideways"
        )
        self.sh(self.mint("worker", "--worktree", "w", "--only", "write:src/api"), line, status=123)
        self.sh(self.mint("worker", "--worktree", "x"), line)

    def test_a_grant_reaches_a_live_run(self):
        token = self.mint("worker", "--worktree", "w", "--only", "commit:src/api/**")
        front, _ = self.launch(token, f"{self.EDIT}; {WAIT}")
        self.assertIn("not published", self.read_line(front.stderr))
        self.writ("token", "grant", self.token_id(token), "commit:src/web/**")
        self.wait_until(
            lambda: self.git("rev-list", "--count", "main..writ/w") == "1", "it publishes"
        )
        self.finish(front, input="\n")
        self.assertEqual(
            json.loads(self.report_path.read_text())["publish"]["commits"],
            [self.git("rev-parse", "writ/w")],
        )

    def test_a_revoked_runs_work_is_kept_and_not_published(self):
        token = self.mint("worker", "--worktree", "w", "--only", "commit:src/api/**")
        front, _ = self.launch(token, f"{self.EDIT}; echo draft > draft; {WAIT}")
        self.writ("token", "revoke", "--actor", "worker")
        self.assertEqual(self.ends(front, "revoked", "kept")["publish"]["status"], "kept")
        self.assertEqual(self.git("rev-list", "--count", "main..writ/w"), "0")
        result = self.sh(self.mint("heir", "--worktree", "w"), "test -e draft")
        self.assertIn("an earlier run left", result.stderr)
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "Web")
