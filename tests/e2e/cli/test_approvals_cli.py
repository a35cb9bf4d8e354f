"""`writ run` in the queue, the approvals verbs, and deciders."""
import json
import re
import signal

from harness import WritTest, write


class QueueTest(WritTest):
    def setUp(self):
        super().setUp()
        self.token = self.mint("worker", "--ask", "exec:touch *")

    def queued(self, *arguments, token=None, **options):
        """Starts a run, and gives it with the id that it says it is waiting for."""
        arguments = arguments or ("--", "touch", "made")
        run = self.spawn("writ", "run", *arguments, token=token or self.token, **options)
        return run, self.awaited(run)

    def awaited(self, run):
        self.said = ""
        while not (match := re.search(r"writ approvals approve (\w+)\n", self.said)):
            self.said += self.read_line(run.stderr) + "\n"
        return match[1]

    def pending(self):
        return self.api("GET", "/v1/approvals", self.admin_token())["approvals"]


class Runs(QueueTest):
    def test_a_run_waits_and_an_ancestor_approves(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        child = self.mint("child", "--ask", "exec:touch *", token=lead)
        run, ask = self.queued(token=child, cwd=self.repo / "src")
        self.assertIn("waiting up to 5m", self.said)
        listing = self.writ("approvals", "list", token=lead).stdout
        for text in ask, "| touch made\n", f"{self.repo}/src\n":
            self.assertIn(text, listing)
        self.assertIn("own", self.writ("approvals", "approve", ask, token=child, status=1).stderr)
        self.assertFalse((self.repo / "src/made").exists())
        self.writ("approvals", "approve", ask[:6], token=lead)
        self.assertIn("approved once by lead", self.finish(run).stderr)
        self.assertTrue((self.repo / "src/made").exists())
        self.assertIn("needs approval", self.sh(child, "touch made", "--no-ask", status=126).stderr)
        self.assertEqual(self.pending(), [])

    def test_a_denial_and_a_time_limit_refuse_the_run(self):
        report = self.scratch / "report.json"
        run, ask = self.queued("--report", report, "touch", "made")
        self.writ("approvals", "deny", ask, "--reason", "use make\x1b[2J")
        self.assertIn("denied by admin: use make\\x1b[2J", self.finish(run, 126).stderr)
        self.assertEqual(json.loads(report.read_text())["denials"][0]["resource"], "touch made")

        late = self.sh(self.token, "touch made", "--ask-timeout", "1s", input="y\n" * 9, status=126)
        self.assertIn("waiting up to 1s", late.stderr)
        self.assertIn("nobody answered in time", late.stderr)
        self.assertFalse((self.repo / "made").exists())

    def test_an_ask_goes_with_its_caller_or_its_token(self):
        for number in signal.SIGTERM, signal.SIGKILL:
            run, ask = self.queued()
            run.send_signal(number)
            self.finish(run, 126 if number == signal.SIGTERM else -number)
            self.wait_until(lambda: not self.pending(), "the ask is withdrawn")
            self.assertIn("withdrawn", self.writ("approvals", "approve", ask, status=1).stderr)
        run, ask = self.queued()
        self.writ("token", "revoke", "--actor", "worker")
        self.assertIn("revoked", self.finish(run, 126).stderr)
        self.assertEqual(self.pending(), [])

    def test_always_outlasts_the_token_the_worktree_and_the_server(self):
        flags = ("--as", "bot", "--ask", "exec:touch *", "-c", "touch made")
        run = self.spawn("writ", "run", "--worktree", "one", *flags)
        ask = self.awaited(run)
        self.stop_server(9)
        self.writ("approvals", "approve", ask, "--scope", "always")
        self.finish(run)
        self.writ("run", "--no-ask", "--worktree", "two", *flags)
        self.assertTrue((self.worktree("two") / "made").exists())
        self.assertIn(
            "approved always by admin", self.writ("approvals", "list", "--standing").stdout
        )
        self.writ("approvals", "withdraw", ask[:6])
        self.writ("run", "--no-ask", "--worktree", "two", *flags, status=126)

    def test_each_ask_of_a_run_is_put_in_turn(self):
        token = self.mint("worker", "--ask", "exec:touch *", "--ask", "worktree:hot")
        run, ask = self.queued("--worktree", "hot", "touch", "a b", token=token)
        self.assertIn("| touch 'a b'\n", self.said)
        self.writ("approvals", "approve", ask)
        ask = self.awaited(run)
        self.assertIn("asks for worktree", self.said)
        self.writ("approvals", "approve", ask)
        self.finish(run)
        self.assertTrue((self.worktree("hot") / "a b").exists())

    def test_an_approved_team_is_mounted(self):
        token = self.mint("worker", "--ask", "team:blue")
        run, ask = self.queued("--team", "blue", "-c", 'touch "$WRIT_TEAM_DIR/note"', token=token)
        self.writ("approvals", "approve", ask)
        self.finish(run)
        self.assertTrue((self.writ_home / "teams/blue/note").exists())

    def test_a_worker_of_a_swarm_waits_in_the_queue(self):
        worker = {"actor": "bot", "ask": "exec:touch *", "command": "touch /tmp/made && echo made"}
        plan = write(self.scratch / "plan.json", json.dumps({"workers": [worker]}))
        swarm = self.spawn("writ", "swarm", plan, "--logs", self.scratch)
        self.writ("approvals", "approve", self.wait_until(self.pending, "it asks")[0]["id"])
        self.finish(swarm)
        self.assertRegex((self.scratch / "bot.log").read_text(), "(?m)^made$")

    def test_an_approved_run_goes_on_after_an_unrelated_change(self):
        token = self.mint("worker", "--ask", "exec:cat")
        run, ask = self.queued("cat", token=token)
        self.writ("approvals", "approve", ask)
        for word in "before", "after":
            print(word, file=run.stdin, flush=True)
            self.assertEqual(self.read_line(run.stdout), word)
            self.add_rules({"effect": "deny", "actor": "*", "action": "exec", "resource": word})
            self.assertEqual(self.writ_json("ps")["runs"][0]["state"], "live")
        self.finish(run)

    def test_force_by_each_of_its_names(self):
        self.assertIn("force:*", self.sh(self.token, "touch a", "--force", status=126).stderr)
        rights = ("--ask", "exec:touch *", "--ask", "write:README.md", "--allow", "force:*")
        token = self.mint("worker", *rights)
        for flag in "--force", "--yolo", "--dangerously-skip-permissions":
            self.sh(token, f"touch a{flag}", flag)
            self.assertTrue((self.repo / f"a{flag}").exists())
        self.sh(token, "touch README.md", "--force")


class Deciders(QueueTest):
    def watch(self, *arguments, **options):
        watcher = self.spawn("writ", "approvals", "watch", *arguments, **options)
        self.assertIn("watching", self.read_line(watcher.stderr))
        return watcher

    def test_watch_shows_asks_and_piped_input_answers_none(self):
        watcher = self.watch("--json")
        print("y\n" * 9, file=watcher.stdin, flush=True)
        for _ in range(2):
            _, ask = self.queued()
            self.assertEqual(json.loads(self.read_line(watcher.stdout))["id"], ask)
            self.stop_server()
            self.writ("whoami")
        self.assertEqual(len(self.pending()), 2)

    def test_each_line_of_a_watch_is_json_whatever_the_command_holds(self):
        watcher = self.watch("--json")
        words = ["touch", "a\x7f\x1b\x9b\u202e\\\x7f"]
        self.queued("--", *words)
        line = self.read_line(watcher.stdout)
        self.assertEqual(json.loads(line)["command"], words)
        self.assertTrue(line.isascii() and line.isprintable())

    def test_only_a_clear_yes_allows(self):
        yes = """echo '{"decision":"allow"}'"""
        cases = {
            "good": (yes, None),
            "no": ("""echo '{"decision":"deny","reason":"too risky"}'""", "too risky"),
            "fails": (f"{yes}; exit 3", "status 3"),
            "crashes": (f"{yes}; kill -9 $$", "signal 9"),
            "mute": (":", "printed nothing"),
            "prose": ("echo allow", "its answer"),
            "twice": (f"{yes}; {yes}", "its answer"),
            "unsure": ("""echo '{"decision":"maybe"}'""", "must be"),
            "scope": ("""echo '{"decision":"allow","scope":"ever"}'""", "scope"),
            "floods": ("yes", "more than"),
            "hangs": (f"{yes}; sleep 60", "in time"),
        }
        arms = "".join(f"*'touch {name}'*) {script};;\n" for name, (script, _) in cases.items())
        script = write(self.scratch / "decide", f'env > "$1"\ncase $(cat) in\n{arms}esac\n')
        seen = self.scratch / "environment"
        flags = ("--decider-timeout", "2s", "--decider", "sh", "--", script, seen)
        self.watch(*flags, token=self.admin_token())
        for name, (_, cause) in cases.items():
            result = self.sh(self.token, f"touch {name}", status=126 if cause else 0)
            self.assertIn(cause or "approved once", result.stderr.splitlines()[-1])
            self.assertEqual((self.repo / name).exists(), not cause)
        self.assertNotIn("WRIT_TOKEN", seen.read_text())

    def test_a_missing_decider_denies(self):
        self.watch("--decider", self.scratch / "absent")
        self.assertIn("cannot start", self.sh(self.token, "touch made", status=126).stderr)
