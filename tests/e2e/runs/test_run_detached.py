"""`writ logs` and `writ attach`, which reach a detached run."""
import json

from harness import WritTest
from test_run_terminal import TerminalTest

# Goes on when the test makes a file.
PAUSE = "until [ -e go ]; do sleep 0.01; done"


class Detached(WritTest):
    def setUp(self):
        super().setUp()
        self.token = self.mint("worker", "--worktree", "w")

    def detach(self, line, *flags):
        return self.sh(self.token, line, "--detach", *flags).stdout.strip()

    def test_logs_gives_what_there_is_and_follows_to_the_end(self):
        run = self.detach(f"echo one; {PAUSE}; echo two >&2; exit 3")
        follower = self.spawn("writ", "logs", run[:-4], "--follow")
        self.assertEqual(self.read_line(follower.stdout), "one")
        self.assertEqual(self.writ("logs", run).stdout, "one\n")
        (self.worktree("w") / "go").touch()
        self.assertEqual(self.finish(follower).stdout, "two\n")
        self.assertEqual(self.writ("logs", run, "--follow").stdout, "one\ntwo\n")

    def test_attach_gives_the_last_lines_and_the_status_also_afterwards(self):
        run = self.detach(f"seq 100; {PAUSE}; git commit -q --allow-empty -m Done; exit 3")
        self.wait_until(lambda: "100" in self.writ("logs", run).stdout, "it has written")
        attached = self.spawn("writ", "attach", run)
        self.assertEqual(self.read_line(attached.stdout), "81")
        (self.worktree("w") / "go").touch()
        self.finish(attached, 3)
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "Done")
        result = self.writ("attach", run, "--json", status=3)
        self.assertEqual(json.loads(result.stderr)["exit"], 3)

    def test_attach_passes_signals_and_a_follower_does_not(self):
        run = self.detach(f"trap 'exit 9' TERM; echo ready; {PAUSE}")
        for verb, status in ((["logs", "--follow"], -15), (["attach"], 9)):
            viewer = self.spawn("writ", *verb, run)
            self.assertEqual(self.read_line(viewer.stdout), "ready")
            viewer.terminate()
            self.finish(viewer, status)

    def test_attach_says_why_a_run_was_stopped(self):
        attached = self.spawn("writ", "attach", self.detach(f"echo ready; {PAUSE}"))
        self.assertEqual(self.read_line(attached.stdout), "ready")
        self.writ("token", "revoke", "--actor", "worker")
        self.assertIn("revoked", self.finish(attached, 124).stdout)

    def test_a_command_of_a_session_detaches_too(self):
        self.sh(self.token, "echo kept > /tmp/mark", "--session", "dev")
        run = self.detach("cat /tmp/mark; exit 4", "--session", "dev")
        self.assertEqual(self.writ("attach", run, status=4).stdout, "kept\n")

    def test_a_name_that_is_no_log_is_refused(self):
        run = self.detach("true")
        (self.writ_home / f"logs/{run[:4]}-twin.log").touch()
        for name, cause in (("none", "--detach"), ("../admin", "no log"), (run[:4], "2 runs")):
            self.assertIn(cause, self.writ("logs", name, status=None).stderr)
        self.assertIn("no log", self.writ("attach", "run_none", status=125).stderr)

    def test_inside_a_run_only_its_descendants_are_reached(self):
        foreign = self.detach("echo canary")
        self.assertEqual(self.writ("attach", foreign).stdout, "canary\n")
        line = f"""run=$(writ run --as api --worktree api --detach -c 'echo mine; exit 5')
            writ attach $run; echo $?; writ logs $run; writ logs {foreign}"""
        lead = self.mint("lead", "--allow", "delegate:*")
        result = self.sh(lead, line, "--worktree", "lead", status=1)
        self.assertEqual(result.stdout, "mine\n5\nmine\n")
        self.assertIn("of this token or its descendants", result.stderr)
        result = self.sh(self.token, f"writ logs {foreign}", status=None)
        self.assertNotIn("canary", result.stdout)
        self.assertIn("delegate", result.stderr)

    def test_inside_a_run_none_is_reached_that_could_not_be_started_there(self):
        self.env["WRIT_ALLOW_UNSANDBOXED"] = "1"
        self.token = self.mint("lead", "--allow", "delegate:*", "--allow", "sandbox:*")
        for backend, status, shown in (("native", 0, "canary\n"), ("none", 1, "")):
            run = self.detach("echo canary", "--backend", backend)
            result = self.sh(self.token, f"writ logs --follow {run}", "--worktree", "lead",
                             status=status)
            self.assertEqual(result.stdout, shown)


class AtATerminal(TerminalTest):
    def test_attach_passes_keys_and_sizes_and_can_leave_and_return(self):
        self.type("run=$(writ run --detach --tty -- env PS1=$'\\151nner> ' sh -i)\n")
        self.expect_status(0)
        for typed, shown in (("kept=yes; stty size", "24 200"), ("echo is $kept", "is yes")):
            self.type("writ attach $run\n")
            self.expect("Ctrl-]")
            self.wait_for_raw()
            self.type(f"{typed}\r")
            self.expect(shown)
            self.type("\x1d")
            self.expect("the run goes on")
            self.expect_status(0)
        self.type("writ attach $run\n")
        self.wait_for_raw()
        self.type("exit 6\r")
        self.expect_status(6)

    def test_a_sessions_command_has_a_terminal_of_its_own(self):
        self.type("writ run --session dev -c 'stty size; read x; echo got $x; sleep 99 & exit 3'\n")
        self.expect("24 200")
        self.type("keys\r")
        self.expect("got keys")
        self.expect_status(3)
        self.type("writ run --session dev -c 'echo is $((1+1)); sleep 600'\n")
        self.expect("is 2")
        self.type("\x03")
        self.expect_status(130)
