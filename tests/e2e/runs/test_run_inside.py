"""`writ` inside a sandbox, and `writ ask` there and outside."""
import json
import re
import socket

from harness import BIN, UNCHECKED, WritTest, write
from processes import descendants
from test_run_guards import CONNECT_TCP

UNSET = "unset $(env | grep -o '^WRIT_[A-Z_]*')"


class Truthful:
    """For a test class that sets BACKEND."""

    def worker(self, *flags):
        return self.mint("worker", "--worktree", "w", "--allow", f"sandbox:{self.BACKEND}", *flags)

    def assert_no_second_server(self):
        self.assertEqual(list(self.scratch.rglob("writ.db")), [self.writ_home / "writ.db"])

    def test_whoami_and_check_speak_of_the_runs_token(self):
        token = self.worker("--deny", "write:src/web/**", "--own", "src/api/**")
        outside = self.writ_json("whoami", token=token)
        for prefix in "true", UNSET:
            inside = json.loads(self.sh(token, f"{prefix}; writ whoami --json").stdout)
            for key in "id", "actor", "allow", "deny":
                self.assertEqual(inside[key], outside[key])
            self.assertRegex(inside["credential"], r"^run \w+$")
        for question, status in [
            ("write src/api/api.c", 0),
            ("write $PWD/src/api/api.c", 0),
            ("write src/web/web.js", 1),
            ("write $PWD/src/web/web.js", 1),
            ("commit src/api/api.c", 0),
            ("commit README.md", 1),
            ("admin tokens", 1),
            ("nonsense x", 2),
        ]:
            self.sh(token, f"writ check {question}", status=status)
        self.assertIn("for worker", self.sh(token, "writ check --explain exec ls").stdout)
        self.assert_no_second_server()

    def test_no_verb_starts_a_server(self):
        token = self.worker("--allow", f"read:{BIN}/**")
        bare = f'env -i HOME="$HOME" {BIN}/writ'
        for writ in "writ", f"{UNSET}; writ", bare:
            for verb in "token list", "token mint x", "ps", "server info", "server stop", "doctor":
                result = self.sh(token, f"{writ} {verb}", status=1)
                self.assertIn("inside a run", result.stderr)
        self.assertIn("may delegate", self.sh(token, "writ run --as x true", status=125).stderr)
        self.assert_no_second_server()


class NativeTest(Truthful, WritTest):
    BACKEND = "native"

    def test_writ_is_there_whatever_the_callers_path(self):
        line = "command -v writ && writ --version"
        result = self.execute(f"{BIN}/writ", "run", "-c", line, token=self.worker(),
                              env={"PATH": "/usr/bin:/bin"})
        self.assertEqual(result.stdout.split()[0], "/run/writ/bin/writ")

    def test_it_gives_no_token_and_takes_no_other(self):
        token = self.worker()
        other = self.mint("other", "--allow", "delegate:*")
        shown = self.sh(token, "env; writ whoami --json; ls /run/writ").stdout
        self.assertNotIn(token.split(".")[2], shown)
        self.assertNotIn("writd.sock\n", shown)
        write(self.worktree("w") / "other.jwt", other)
        for verb in "whoami", "check exec ls", "ask net:example.com", "token mint x":
            for line in (f"writ {verb} --token-file other.jwt",
                         f"WRIT_TOKEN=$(cat other.jwt) writ {verb}"):
                self.assertIn("may delegate", self.sh(token, line, status=1).stderr)

    def test_a_token_that_delegates_can_still_speak_as_its_child(self):
        line = "writ whoami --json; WRIT_TOKEN=$(writ token mint child) writ whoami --json"
        shown = self.sh(self.worker("--allow", "delegate:*"), line).stdout
        self.assertEqual(re.findall(r'"actor": "(\w+)"', shown), ["worker", "child"])

    def test_no_process_serves_it_between_questions(self):
        def serving():
            names = (open(f"/proc/{pid}/comm").read() for pid in descendants(run.pid))
            try:
                return "inquiry\n" in names
            except OSError:
                return True

        run = self.start(self.worker(), "echo ready; read _; writ whoami >&2; echo done; read _")
        self.assertFalse(serving())
        run.stdin.write("\n")
        run.stdin.flush()
        self.assertEqual(self.read_line(run.stdout), "done")
        self.wait_until(lambda: not serving(), "its process has ended")
        self.finish(run, input="\n")
        self.assertEqual(list((self.writ_home / "gateways").iterdir()), [])

    def test_many_questions_at_once_and_nonsense_are_all_served(self):
        script = """
import socket
for junk in b"", b"\\xff" * 9, b"\\x02\\0\\0\\0{}":
    with socket.socket(socket.AF_UNIX) as s:
        s.connect("/run/writ/run.sock")
        s.sendall(junk)
"""
        line = "python3 - && for i in $(seq 50); do writ check exec ls & done | grep -cx allow"
        self.assertEqual(self.sh(self.worker(), line, input=script).stdout, "50\n")


class BubblewrapTest(Truthful, WritTest):
    BACKEND = "bubblewrap"


class LandlockTest(Truthful, WritTest):
    BACKEND = "landlock"


class AskTest(WritTest):
    def setUp(self):
        super().setUp()
        self.token = self.mint("worker", "--worktree", "w", "--own", "src/api/**")

    def pending(self, count=1):
        def enough():
            asks = self.api("GET", "/v1/approvals", self.admin_token())["approvals"]
            return len(asks) == count and [asks]

        return self.wait_until(enough, f"{count} asks wait")[0]

    def asking(self, line, *flags):
        run = self.spawn("writ", "run", *flags, "-c", line, token=self.token)
        return run, self.pending()[0]["id"]

    def test_a_granted_host_can_be_reached_as_soon_as_the_ask_returns(self):
        _, port = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        connect = CONNECT_TCP % port
        line = f"! {connect} 2>/dev/null && writ ask net:localhost:{port} --reason db && {connect}"
        run, ask = self.asking(line)
        listing = self.writ("approvals", "list").stdout
        self.assertIn(f"| net:localhost:{port}\n  it says    db\n", listing)
        self.assertIn("granted by admin", self.writ("approvals", "approve", ask).stdout)
        result = self.finish(run)
        self.assertEqual(result.stdout, f"granted: net:localhost:{port}\n")
        self.assertIn(f"writ approvals approve {ask}", result.stderr)

    def test_a_granted_commit_is_published_and_a_denied_one_is_not(self):
        line = (f"{UNCHECKED}echo x >> README.md; git commit -qam Docs; "
                "writ ask commit:README.md; echo $?")
        run, ask = self.asking(line)
        self.writ("approvals", "deny", ask, "--reason", "not yours")
        result = self.finish(run, 123)
        self.assertEqual(result.stdout, "1\n")
        self.assertIn("not yours", result.stderr)
        run, ask = self.asking(line)
        self.writ("approvals", "approve", ask)
        self.finish(run)
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "Docs")

    def test_it_says_what_needs_a_new_run(self):
        run, ask = self.asking('writ ask env:COLOUR && writ ask env:COLOUR --json')
        self.writ("approvals", "approve", ask)
        first, second = self.finish(run).stdout.split("{")
        self.assertIn("from the next run", first)
        self.assertEqual(json.loads("{" + second),
                         {"right": "env:COLOUR", "already_held": True, "needs_new_run": True})
        result = self.sh(self.token, "writ ask env:COLOUR; echo $COLOUR", env={"COLOUR": "red"})
        self.assertEqual(result.stdout, "already held: env:COLOUR\nred\n")

    def test_a_write_applies_at_once_only_under_the_file_guard(self):
        self.env["WRIT_ALLOW_UNSANDBOXED"] = "1"
        for backend, is_live in ("native", True), ("none", False):
            self.token = self.mint(backend, "--preset", "read-only", "--allow", "exec:*",
                                   "--allow", f"sandbox:{backend}")
            run, ask = self.asking("writ ask write:notes --json && touch notes",
                                   "--backend", backend)
            self.writ("approvals", "approve", ask)
            self.assertEqual(json.loads(self.finish(run).stdout)["needs_new_run"], not is_live)

    def test_what_nobody_could_grant_is_refused_at_once(self):
        self.add_rules({"effect": "deny", "actor": "*", "action": "net", "resource": "bad.test"})
        result = self.sh(self.token, "writ ask net:bad.test", status=1)
        self.assertIn("denies net:bad.test", result.stderr)
        self.sh(self.token, "writ ask nonsense", status=2)

    def test_nobody_answers(self):
        line = "writ ask net:example.com"
        self.assertIn("--no-ask", self.sh(self.token, line, "--no-ask", status=4).stderr)
        self.sh(self.token, f"{line} --timeout 1h", "--ask-timeout", "1s", status=4)
        self.writ(*line.split()[1:], "--timeout", "1s", token=self.token, status=4)
        self.pending(0)

    def test_several_wait_at_once_and_each_ends_with_its_caller(self):
        line = ("writ ask net:a.test & a=$!; writ ask net:b.test & b=$!; writ ask net:c.test & "
                "read _; kill $a; wait $b; echo ready; read _")
        run = self.spawn("writ", "run", "-c", line, token=self.token)
        asks = {ask["right"]: ask["id"] for ask in self.pending(3)}
        run.stdin.write("\n")
        run.stdin.flush()
        self.pending(2)
        self.writ("approvals", "approve", asks["net:b.test"])
        self.assertEqual(self.read_line(run.stdout), "granted: net:b.test")
        self.finish(run, input="\n")
        self.pending(0)

    def test_a_waiting_ask_does_not_delay_a_revocation(self):
        run, _ = self.asking("writ ask net:example.com")
        self.writ("token", "revoke", "--actor", "worker")
        self.finish(run, 124)

    def test_a_detached_run_logs_how_to_approve(self):
        report = self.writ_json("run", "--detach", "-c", "writ ask net:a.test", token=self.token)
        (ask,) = self.pending()

        def logged(text):
            return lambda: text in open(report["log"]).read()

        self.wait_until(logged(f"writ approvals approve {ask['id']}"), "the log says how")
        self.writ("approvals", "approve", ask["id"])
        self.wait_until(logged("granted: net:a.test"), "it is granted")

    def test_outside_a_run_a_decider_reads_the_reason(self):
        decide = ("import json, sys; good = json.load(sys.stdin)['justification'] == 'please'; "
                  "print(json.dumps({'decision': 'allow' if good else 'deny'}))")
        self.spawn("writ", "approvals", "watch", "--decider", "python3", "--", "-c", decide)
        self.writ("ask", "net:a.test", "--reason", "now", token=self.token, status=1)
        self.writ("check", "net", "a.test", token=self.token, status=1)
        self.writ("ask", "net:a.test", "--reason", "please", token=self.token)
        self.writ("check", "net", "a.test", token=self.token)
        self.writ("ask", "net:a.test", status=2)

    def test_the_reason_is_shown_as_plain_text(self):
        self.spawn("writ", "ask", "net:a.test", "--reason", "x\x1b[2J\ny", token=self.token)
        self.pending()
        self.assertIn("it says    x\\x1b[2J\\x0ay\n", self.writ("approvals", "list").stdout)
