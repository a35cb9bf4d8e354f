"""The command line of `writ run`: its flags, `--as`, the report, and use from inside a sandbox."""
import json
import os

from harness import WritTest, write


class Run(WritTest):
    def setUp(self):
        super().setUp()
        self.report = self.scratch / "report.json"

    def run_with_report(self, *words, status=0, **options):
        result = self.writ("run", "--report", self.report, *words, status=status, **options)
        report = json.loads(self.report.read_text())
        self.assertEqual(report["exit"], status)
        return result, report

    def tokens_of(self, actor):
        return self.writ_json("token", "list", "--all", "--actor", actor)["tokens"]

    def test_flags_end_at_the_command(self):
        token = self.mint("a")
        for words in (["echo", "--json", "--help", "--"], ["--", "echo", "--json", "--help", "--"]):
            result = self.writ("run", *words, token=token)
            self.assertEqual((result.stdout, result.stderr), ("--json --help --\n", ""))

    def test_the_advice_suits_a_token_that_lasts_one_run(self):
        narrow = ("--as", "a", "--only", "exec:true")
        self.assertIn("--allow RIGHT", self.writ("run", *narrow, "ls", status=126).stderr)
        self.assertEqual(self.writ("run", *narrow, "--allow", "exec:ls", "ls").stderr, "")
        denied = self.writ("run", "--as", "a", "--deny", "exec:ls", "ls", status=126)
        self.assertNotIn("--allow", denied.stderr)

    def test_a_report_is_written_for_every_mistake(self):
        for words, cause in [([], "expected a command"), (["-c", "ls", "x"], "not both"),
                             (["--timeout", "x", "ls"], "not a duration"),
                             (["--own", "src", "ls"], "needs --as"), (["ls"], "no token"),
                             (["--token-file", "-", "ls"], "standard input")]:
            self.report.write_text("stale " * 1000)
            result, report = self.run_with_report(*words, status=125)
            self.assertEqual(report["outcome"], "not_started")
            self.assertIn(cause, report["message"])
            self.assertIn(cause, result.stderr)
        self.report.unlink()
        self.writ("run", "--timout", "5s", "--report", self.report, "ls", status=125)
        self.assertIn('did you mean "--timeout"', json.loads(self.report.read_text())["message"])

    def test_a_mistake_does_not_make_the_commands_flags_ours(self):
        self.report.write_text("the command's")
        for flag in ("--bogus", "--detch"):
            self.writ("run", flag, "pytest", "--report", self.report, "--help", status=125)
        self.assertEqual(self.report.read_text(), "the command's")
        self.writ("run", "--bogus", "x", "--report", self.report, "--", "ls", status=125)
        self.assertEqual(json.loads(self.report.read_text())["outcome"], "not_started")

    def test_json_is_the_last_line_of_standard_error(self):
        result = self.writ("run", "--as", "a", "--json", "-c", "echo out; printf err >&2; exit 7",
                           status=7)
        report = json.loads(result.stderr.splitlines()[-1])
        self.assertEqual((result.stdout, report["command_exit"]), ("out\n", 7))

    def test_json_holds_no_raw_control_character(self):
        name = "a\x7f\x7f\x1b\x9b\x7f"
        line = self.writ("run", "--as", "a", "--json", name, status=127).stderr.splitlines()[-1]
        self.assertRegex(line, r"^[ -~]+$")
        self.assertIn(name, json.loads(line)["message"])

    def test_a_report_that_cannot_be_opened_starts_nothing(self):
        canary = write(self.scratch / "canary", "canary")
        (self.repo / "link").symlink_to(canary)
        os.mkfifo(self.scratch / "pipe")
        for path in ("link", "missing/report.json", self.scratch / "pipe", "/dev/fd/9"):
            result = self.writ("run", "--as", "a", "--report", path, "echo", "ran", status=125)
            self.assertIn(str(path), result.stderr)
            self.assertEqual(result.stdout, "")
        self.assertEqual(canary.read_text(), "canary")

    def test_the_command_cannot_redirect_a_report_in_its_worktree(self):
        canary = write(self.scratch / "canary", "canary")
        self.report = self.repo / "report.json"
        self.run_with_report("--as", "a", "-c", "seq 10000 > report.json")
        result = self.writ("run", "--as", "a", "--report", self.report, "ln", "-sf", canary,
                           "report.json", status=125)
        self.assertIn("replaced during the run", result.stderr)
        self.assertEqual(canary.read_text(), "canary")

    def test_a_report_can_follow_the_output(self):
        self.execute("sh", "-c", "writ run --as a --report /dev/stdout echo first > ../out")
        first, rest = (self.home / "out").read_text().split("\n", 1)
        self.assertEqual((first, json.loads(rest)["outcome"]), ("first", "exited"))
        self.writ("run", "--as", "a", "--report", "/dev/full", "true", status=125)

    def test_an_as_token_ends_with_its_run_or_its_refusal(self):
        own = ("--as", "a", "--own", "src/**")
        self.run_with_report(*own, "true")
        self.run_with_report(*own, "--deny", "exec:true", "true", status=126)
        self.run_with_report(*own, "--backend", "imaginary", "true", status=125)
        self.run_with_report(*own, "no-such-program", status=127)
        self.assertEqual([token["state"] for token in self.tokens_of("a")], ["revoked"] * 4)

        self.mint("owner", "--own", "src/**")
        self.assertEqual(self.run_with_report(*own, "true", status=126)[1]["outcome"], "refused")

    def test_an_as_token_outlasts_the_timeout(self):
        self.writ("run", "--as", "a", "--timeout", "5h", "true")
        self.writ("run", "--as", "a", "--timeout", "5h", "--ttl", "10m", "true")
        covering, chosen = [t["expires_at"] - t["issued_at"] for t in self.tokens_of("a")]
        self.assertGreater(covering, 5 * 3600)
        self.assertEqual(chosen, 600)

    def test_team_grants_and_picks_the_team(self):
        self.writ("run", "--as", "a", "--team", "blue", "-c", 'echo hi > "$WRIT_TEAM_DIR/note"')
        result = self.sh(self.mint("b", "--team", "blue"), 'cat "$WRIT_TEAM_DIR/note"',
                         "--team", "blue")
        self.assertEqual(result.stdout, "hi\n")

    def test_detach_prints_the_run(self):
        first = self.writ("run", "--as", "a", "--detach", "sleep", "60").stdout.strip()
        second = json.loads(self.writ("run", "--as", "b", "--detach", "--json", "sleep",
                                      "60").stdout)
        self.assertEqual(second["outcome"], "detached")
        self.assertEqual({run["id"] for run in self.writ_json("ps")["runs"]},
                         {first, second["run"]})
        self.writ("kill", first)
        self.writ("kill", second["run"])
        self.assertEqual(self.writ_json("ps")["runs"], [])

    def test_the_verbs_work_inside_a_sandbox(self):
        work = "echo more >> src/%s && git commit -qam More"
        plan = {"workers": [{"actor": "web", "own": "src/web/**", "command": work % "web/web.js"}]}
        script = f"""set -e
            writ token mint child --worktree child > /tmp/child.jwt
            writ token list | grep -o child
            writ run --token-file /tmp/child.jwt echo nested
            writ token revoke --actor child | grep -o 'Revoked 1 token'
            writ ps | grep -c ' lead '
            writ run --as api --worktree api --own 'src/api/**' -c '{work % "api/api.c"}'
            writ swarm - | grep -o '1 of 1 succeeded'
        """
        result = self.sh(self.mint("lead", "--allow", "delegate:*"), script, "--worktree", "lead",
                         input=json.dumps(plan))
        self.assertEqual(result.stdout.splitlines(), [
            "child", "nested", "Revoked 1 token", "1", "1 of 1 succeeded"])
        self.assertEqual(self.git("diff", "--name-only", "main", "writ/api"), "src/api/api.c")
        self.assertEqual(self.git("diff", "--name-only", "main", "writ/web"), "src/web/web.js")
