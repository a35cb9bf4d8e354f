"""Help, mistakes on the command line, and output."""
import json
import re

from harness import BIN, WritTest

DOCS = BIN.parent / "docs"


class Usage(WritTest):
    def sections(self, *group):
        text = self.writ(*group, "--help").stdout.split("Examples:")[0]
        return {title: re.findall(r"^  (.+?)  ", lines, re.MULTILINE)
                for title, lines in re.findall(r"^(.+):\n((?:  .*\n)+)", text, re.MULTILINE)}

    def verbs(self):
        return sum(self.sections().values(), [])

    def test_the_help_groups_verbs_by_job_with_the_everyday_ones_first(self):
        sections, verbs = self.sections(), self.verbs()
        self.assertEqual(list(sections)[0], "Everyday")
        self.assertLessEqual({"init", "agent", "run", "undo", "worktree merge"},
                             set(sections["Everyday"]))
        self.assertLessEqual(max(map(len, sections.values())), 12)
        self.assertEqual(len(verbs), len(set(verbs)))
        self.assertEqual(self.sections("worktree"),
                         {"Verbs": [verb for verb in verbs if verb.startswith("worktree ")]})

    def test_every_verb_has_help_with_examples_and_is_in_the_manual(self):
        manual = (DOCS / "reference/cli.md").read_text()
        self.assertIn("token mint", self.verbs())
        for verb in self.verbs():
            with self.subTest(verb):
                text = self.writ(*verb.split(), "--help").stdout
                self.assertIn(f"writ {verb}", text.split("Examples:")[1])
                self.assertIn("--json", text)
                self.assertLessEqual(max(map(len, text.splitlines())), 100)
                self.assertEqual(self.writ("help", *verb.split()).stdout, text)
                self.assertIn(f"`{verb}", manual)
                for flag in re.findall(r"^  (--[a-z-]+)", text, re.MULTILINE):
                    self.assertIn(flag, manual)
        self.assertFalse(self.writ_home.exists())

    def test_the_help_names_every_preset(self):
        refusal = self.writ("token", "mint", "a", "--preset", "x", status=2).stderr
        (line,) = re.findall(r"  --preset.*\n.*", self.writ("token", "mint", "--help").stdout)
        for preset in refusal.split("are: ")[1].strip().split(", "):
            self.assertIn(preset, line)

    def test_version(self):
        version = self.writ_json("--version")["version"]
        self.assertEqual(self.writ("--version").stdout, f"writ {version}\n")

    def test_a_group_alone_lists_its_verbs(self):
        result = self.writ("token", status=2)
        self.assertIn("token revoke", result.stderr)
        self.assertNotIn("policy", result.stderr)
        self.assertIn("policy apply", self.writ(status=2).stderr)

    def test_mistakes_name_the_cause_and_start_no_server(self):
        for words, cause in [
            ("tokn list", 'did you mean "token list"'),
            ("token mitn a", 'did you mean "token mint"'),
            ("revoke a", 'did you mean "token revoke"'),
            ("whomai", 'did you mean "whoami"'),
            ("token mint a --alow x", 'did you mean "--allow"'),
            ("token mint", "expected ACTOR"),
            ("token mint a --own b c", 'unexpected "c"'),
            ("token mint a --ttl", "--ttl needs a value"),
            ("token mint a --own --replace", "--own needs a value"),
            ("token mint a --own=", "--own needs a value"),
            ("token mint a --ttl soon", "not a duration"),
            ("token mint a --ttl 1h --ttl 2h", "given twice"),
            ("token mint a --max-runs -1", "whole number"),
            ("token mint a --replace=no", "takes no value"),
            ("token revoke", "either ID or --actor"),
            ("token revoke abcd --actor a", "either ID or --actor"),
            ("check exec ls", "no token"),
        ]:
            with self.subTest(words):
                result = self.writ(*words.split(), status=2)
                self.assertIn(cause, result.stderr)
                self.assertEqual(result.stdout, "")
                self.assertIn(cause, self.writ_json(*words.split(), status=2)["message"])
        self.assertIsNone(self.server_pid())

    def test_flags_go_anywhere(self):
        for words in ("--json token mint a --ttl=90", "token --json mint --ttl 90s -- a"):
            token = json.loads(self.writ(*words.split()).stdout)
            self.assertEqual((token["actor"], token["expires_at"] - token["issued_at"]), ("a", 90))

    def test_a_token_as_an_argument_is_refused_and_not_repeated(self):
        token = self.mint("a")
        for status, *words in [
            (2, token), (2, "token", token), (2, "token", "revoke", token),
            (2, "whoami", "--token-file", token), (2, "whoami", f"--token={token}"),
            (2, "whoami", "--token", token), (125, "run", token, "--", "true"),
            (125, "run", "--token-file", token, "true"),
        ]:
            result = self.writ("--json", *words, status=status)
            self.assertIn("--token-file", result.stderr)
            self.assertNotIn(token.split(".")[2][:20], result.stdout + result.stderr)
            self.assertNotIn("eyJ", result.stdout + result.stderr)
        self.assertEqual(self.writ("run", "echo", token, token=token).stdout, token + "\n")

    def test_untrusted_text_does_not_reach_the_terminal_raw(self):
        odd = self.make_repo(self.home / "odd\x1b[2J\u202e\x9b")
        minted = self.writ_json("token", "mint", "a", cwd=odd)
        self.start(minted["token"], "echo ready; cat # \x1b[2J\n#\r", cwd=odd)
        for words in (["token", "show", minted["id"]], ["ps"], ["ps", "--tree"], ["\x1b[2J"]):
            for form in ([], ["--json"]):
                result = self.writ(*words, *form, status=None)
                self.assertRegex(result.stdout + result.stderr, r"\\(x1b|u001B)\[2J")
                self.assertNotRegex(result.stdout + result.stderr, "[\x1b\u202e\x9b]")
        self.assertEqual(len(self.writ("ps").stdout.splitlines()), 2)

    def test_a_failed_write_is_a_failure(self):
        for line in ("writ token list >/dev/full", "writ --help >&-",
                     "writ token mint lost --own src >/dev/full"):
            result = self.execute("sh", "-c", line, status=1)
            self.assertEqual(result.stderr.count("cannot write to standard output"), 1)
        self.assertEqual(self.writ_json("token", "list", "--actor", "lost")["tokens"], [])
        self.mint("kept", "--own", "src")

    def test_doctor(self):
        report = self.writ_json("doctor")
        checks = {check["name"]: check for check in report["checks"]}
        self.assertTrue(report["ok"])
        self.assertIn(checks["git"]["detail"], self.git("version"))
        self.assertEqual(checks["$WRIT_HOME"]["detail"], str(self.writ_home))
        self.assertFalse(checks["server"]["ok"])
        self.assertFalse(self.writ_home.exists())
        self.writ("server", "info")
        self.assertRegex(self.writ("doctor").stdout, r"ok +server +running at unix:")

    def test_doctor_fails_with_a_remedy(self):
        text = self.writ("doctor", env={"WRIT_HOME": str(self.repo / "README.md/x")}, status=1)
        self.assertRegex(text.stdout, r"FAIL +\$WRIT_HOME.*\n +set WRIT_HOME")
