"""`writ worktree merge` as a queue: the check, hooks, squashing and signing."""
import contextlib
import json
import os
import signal
from pathlib import Path

from git_harness import CurrentGit, change
from harness import write
from worktree_harness import WorktreeTest

# It passes while at most one file claims the port.
CHECK = "test ! -e broken && test $(cat *.port /dev/null 2>/dev/null | wc -l) -le 1"


class QueueTest(WorktreeTest):
    def work(self, name, line):
        self.run_line(line, self.mint(name, "--worktree", name))

    def define(self, **fields):
        self.commit({"writ.json": json.dumps(fields)}, "Define")
        self.writ("trust", "--yes")

    def outcomes(self, *arguments, **options):
        document = self.verb_json("merge", *arguments, **options)
        return {outcome["name"]: outcome for outcome in document["worktrees"]}

    def assert_no_scratch(self):
        self.assertNotIn("writ-merge", self.git("worktree", "list") + self.git("for-each-ref"))

    def gated(self, line="true"):
        """Flags for a check that waits for `held_check`, and then runs the line."""
        self.gate = self.home / "gate/go"
        self.gate.parent.mkdir()
        os.mkfifo(self.gate)
        return "--allow", f"write:{self.gate.parent}", "--check", f"cat {self.gate}; {line}"

    @contextlib.contextmanager
    def held_check(self):
        """The next check gets a new pipe, so that it is not taken for this one."""
        def reach():
            with contextlib.suppress(OSError):
                return os.open(self.gate, os.O_WRONLY | os.O_NONBLOCK)
        with open(self.wait_until(reach, "a check has started"), "w"):
            self.gate.unlink()
            os.mkfifo(self.gate)
            yield


class Check(QueueTest):
    def test_each_candidate_is_checked_on_the_base_as_it_then_is(self):
        self.define(check=f"echo checking; {CHECK}")
        start = self.git("rev-parse", "main")
        self.work("a", change("a.port", "80") + "; " + change("README.md", "a"))
        self.work("b", change("b.port", "80"))
        self.work("c", change("README.md", "c"))
        self.work("d", change("broken", "d"))
        self.work("e", change("e", "e"))
        self.git("worktree", "add", "-qb", "mine", self.scratch / "mine")
        self.commit({"mine": "mine\n"}, cwd=self.scratch / "mine")

        result = self.verb("merge", "--all", "--rm", status=1)
        self.assertRegex(result.stdout,
                         r"\na +fast_forward +\w{12} +/\S+\.log\nb +failed +- +/\S+\n"
                         r"c +conflict +- +-\nd +failed +- +/\S+\ne +merged .*\n2 of 5 are merged")
        self.assertRegex(result.stderr, r"cannot merge b: the check .* status 1\n  \| checking\n")
        self.assertEqual(self.git("ls-files", "*.port", "e", "broken", "mine"), "a.port\ne")
        self.assertEqual(sorted(self.listed()), ["b", "c", "d", "mine"])
        self.assertIn("4 of 4", self.writ("verify", f"{start}..main").stdout)
        self.assert_clean(self.repo)
        self.assert_no_scratch()

        outcomes = self.outcomes("b", "c", "absent", status=1)
        self.assertEqual([outcome["result"] for outcome in outcomes.values()],
                         ["failed", "refused", "refused"])
        self.assertEqual(Path(outcomes["b"]["log"]).read_text(), "checking\n")
        self.assertTrue(self.verb_json("merge", "b", "--check", "ls e b.port")["checked"])
        self.assertFalse(self.verb_json("merge", "d", "--no-check")["checked"])
        self.assertTrue((self.repo / "broken").exists())

    def test_the_check_is_sandboxed_and_changes_nothing_that_lands(self):
        canary = write(self.home / "canary", "private\n")
        write(self.repo / "draft", "the user's\n")
        self.quietly(change("a", "one"))
        self.assertIn("status 1", self.declined("merge", "w", "--check", f"cat {canary}"))
        line = f"set -e; cat {canary}; test ! -e draft; echo x >> a; touch new; git status"
        self.verb("merge", "w", "--allow", f"read:{canary}", "--check", line)
        self.assertEqual(self.git("rev-parse", "main"), self.git("rev-parse", "writ/w"))
        self.assertEqual(self.git("status", "-s"), "?? draft")
        self.assert_no_scratch()

    def test_it_has_the_dependencies_and_none_that_a_worker_changed(self):
        self.commit({".gitignore": "node_modules\n"})
        write(self.repo / "node_modules/a/index.js", "real\n")
        self.quietly("echo fake > node_modules/a/index.js; " + change("a", "one"))
        self.verb("merge", "w", "--check", "grep real node_modules/a/index.js")

    def test_a_worker_chooses_neither_the_check_nor_its_place(self):
        self.define(check="test ! -e broken")
        self.quietly(change("broken", "one"))
        write(self.repo / "writ.json", '{"check": "true"}')
        self.assertIn("writ trust", self.declined("merge", "w"))
        intruder = self.mint("intruder", "--worktree", "writ-merge")
        self.assertIn("Writ's own", self.sh(intruder, "true", status=None).stderr)
        self.writ("trust", "--yes")
        self.verb("merge", "w")

    def test_the_user_commits_during_the_check(self):
        self.work("a", change("a.port", "80"))
        self.work("b", change("b", "b"))
        queue = self.spawn("writ", "worktree", "merge", "a", "b", "--json", *self.gated(CHECK))
        for files in {"mine.port": "80\n"}, None, {"other": "other\n"}, None:
            with self.held_check():
                if files:
                    self.commit(files, "Meanwhile")
        outcomes = json.loads(self.finish(queue, 1).stdout)["worktrees"]
        self.assertEqual([outcome["result"] for outcome in outcomes], ["failed", "merged"])
        self.assertEqual(self.git("ls-files", "*.port", "b", "other"), "b\nmine.port\nother")
        self.assert_clean(self.repo)

    def test_a_slow_check_fails_and_an_interruption_ends_the_queue(self):
        self.work("a", change("a", "a"))
        self.work("b", change("b", "b"))
        flags = self.gated()
        outcome = self.verb_json("merge", "a", *flags, "--timeout", "1s", status=1)
        self.assertEqual(outcome["result"], "failed")
        queue = self.spawn("writ", "worktree", "merge", "a", "b", *flags)
        with self.held_check():
            queue.send_signal(signal.SIGINT)
            result = self.finish(queue, None)
        self.assertIn("0 of 2 are merged", result.stdout)
        self.assertIn("cannot merge b: the queue was interrupted", result.stderr)
        self.assertEqual(self.subjects("main"), ["Start"])
        self.assert_no_scratch()

    def test_all_leaves_a_worktree_that_is_still_at_work(self):
        self.quietly(change("a", "one"))
        shell = self.begin()
        self.assertIn("is live there", self.outcomes("--all", status=1)["w"]["message"])
        self.finish(shell)
        self.assertIn("no check runs", self.verb("merge", "--all", "--timeout", "1m").stderr)
        self.assertEqual(self.subjects("main"), ["one", "Start"])

    def test_flags_that_can_have_no_effect(self):
        for flags in ((), ("w", "--all"), ("w", "--check", " "),
                      ("w", "--no-check", "--check=true"), ("w", "--no-check", "--timeout", "1s")):
            self.assertRegex(self.verb("merge", *flags, status=2).stderr, "--all|empty|no effect")


class Hooks(QueueTest):
    GUARD = "! git diff --cached --name-only | grep forbidden\n"

    def bypass(self, name, path):
        self.work(name, f"echo x > {path}; git add {path}; git commit -qm {name} --no-verify")

    def test_they_run_in_the_sandbox_on_all_that_would_land(self):
        escaped = self.home / "escaped"
        write(self.repo / ".git/hooks/pre-commit",
              f"#!/bin/sh\ntouch {escaped}\necho spoiled > good\n{self.GUARD}", 0o755)
        self.bypass("bad", "forbidden")
        self.bypass("bad", "harmless")
        self.bypass("good", "good")
        outcomes = self.outcomes("--all", "--check", "grep x good", status=1)
        self.assertRegex(outcomes["bad"]["message"], r"(?s)a git hook failed.*\| forbidden")
        self.assertEqual(outcomes["good"]["result"], "fast_forward")
        self.assertEqual((self.repo / "good").read_text(), "x\n")
        self.assertFalse(escaped.exists())
        self.verb("merge", "bad", "--no-check")
        self.assert_no_scratch()

    def test_those_of_a_merge_and_of_its_message(self):
        self.bypass("w", "a")
        self.commit({"b": "b\n"})
        hook = write(self.repo / ".git/hooks/pre-merge-commit", "#!/bin/sh\nexit 7\n", 0o755)
        self.assertIn("status 7", self.declined("merge", "w"))
        write(hook.with_name("commit-msg"), '#!/bin/sh\ncat "$1"; grep -q ^Merge "$1"\n', 0o755)
        self.assertRegex(self.declined("merge", "w", "--squash"), r"status 1\n  \| w\n")
        hook.unlink()
        self.assertEqual(self.verb_json("merge", "w")["result"], "merged")

    def test_those_that_an_installer_made_in_the_main_checkout(self):
        self.commit({".husky/pre-commit": self.GUARD})
        write(self.repo / ".husky/_/.gitignore", "*")
        write(self.repo / ".husky/_/h", 'exec sh -e ".husky/${0##*/}" "$@"')
        write(self.repo / ".husky/_/pre-commit", '#!/bin/sh\n. "${0%/*}/h"\n', 0o755)
        self.git("config", "core.hooksPath", ".husky/_")
        self.bypass("bad", "forbidden")
        self.bypass("good", "good")
        outcomes = self.outcomes("--all", status=1)
        self.assertEqual([outcome["result"] for outcome in outcomes.values()],
                         ["failed", "fast_forward"])
        self.assertIn("| forbidden", outcomes["bad"]["message"])


class Squash(QueueTest):
    def test_it_keeps_the_receipts_the_author_and_the_messages(self):
        self.quietly(f"export GIT_AUTHOR_NAME=Worker; {change('a', 'one', 'First')};"
                     f"unset GIT_AUTHOR_NAME; {change('a', 'two', 'Second')}")
        self.commit({"b": "b\n"})
        start = self.git("rev-parse", "main")
        author = self.git("log", "-1", "--format=%an %ad", "writ/w^")
        self.assertEqual(self.verb_json("merge", "w", "--squash")["result"], "squashed")
        self.assertEqual(self.git("log", "--format=%P|%an %ad|%B", f"{start}..main"),
                         f"{start}|{author}|First\n\nSecond")
        self.assertIn("1 of 1", self.writ("verify", f"{start}..main").stdout)
        self.assertEqual(self.verb_json("merge", "w", "--squash")["result"], "up_to_date")
        self.assertTrue(self.verb_json("merge", "w", "--rm")["removed"])
        self.assertEqual((self.repo / "a").read_text(), "one\ntwo\n")
        self.assert_clean(self.repo)

    def test_a_later_merge_brings_what_the_worker_has_since_taken_back(self):
        self.quietly("; ".join(change(name, name) for name in "abc"))
        self.verb("merge", "w", "--squash")
        for name, flags in ("b", ["--squash"]), ("c", []):
            self.quietly(f"git rm -q {name}; git commit -qm Drop")
            self.assertIn("unmerged", self.declined("rm", "w"))
            self.assertIn("Merged", self.verb("merge", "w", *flags).stdout)
            self.assertFalse((self.repo / name).exists())
        self.assertEqual(self.git("ls-files", "a", "b", "c"), "a")
        self.assert_sound()

    def test_a_commit_without_a_receipt_gains_none(self):
        self.quietly(change("a", "one"))
        self.commit({"by-hand": "x\n"}, cwd=self.tree)
        self.verb("merge", "w", "--squash")
        self.writ("verify", "main^..main", status=1)


class Signing(QueueTest):
    def sign_with_ssh(self):
        self.key = self.home / ".ssh/signing"
        self.key.parent.mkdir()
        self.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.key)
        signers = write(self.home / "signers", f"* {Path(f'{self.key}.pub').read_text()}")
        for setting in (("gpg.format", "ssh"), ("user.signingkey", self.key),
                        ("gpg.ssh.allowedSignersFile", signers), ("commit.gpgsign", "true")):
            self.git("config", "--global", *setting)

    def assert_signed_with_receipts(self, start, count):
        self.assertEqual(self.git("log", "--format=%G?", f"{start}..main").split(), ["G"] * count)
        self.assertIn(f"{count} of {count}", self.writ("verify", f"{start}..main").stdout)
        self.assert_clean(self.repo)

    def test_all_that_lands_is_signed_and_keeps_its_receipts(self):
        self.sign_with_ssh()
        start = self.git("rev-parse", "main")
        self.quietly(f"! cat {self.key} 2>/dev/null; {change('a', 'one')}; {change('a', 'two')}")
        self.work("b", change("b", "b"))
        self.work("c", change("c", "one") + "; " + change("c", "two"))
        outcomes = self.outcomes("w", "b", "--check", f"! cat {self.key}")
        self.assertEqual([outcome["signed"] for outcome in outcomes.values()], [True, True])
        self.verb("merge", "c", "--squash", "--rm")
        self.assert_signed_with_receipts(start, 5)

        # The branch goes on from its unsigned commits, which must not land a second time.
        self.assertEqual(self.verb_json("merge", "w")["result"], "up_to_date")
        self.quietly(change("a", "three"))
        self.verb("merge", "w", "--rm")
        self.assert_signed_with_receipts(start, 7)
        self.assertEqual((self.repo / "a").read_text(), "one\ntwo\nthree\n")
        self.assert_sound()

    def test_what_a_remotes_base_has_is_not_copied(self):
        self.commit({"theirs": "theirs\n"})
        self.git("update-ref", "refs/remotes/origin/main", "main")
        self.git("reset", "-q", "--hard", "main^")
        self.sign_with_ssh()
        self.quietly("git merge -q origin/main")
        self.assertFalse(self.verb_json("merge", "w")["signed"])
        self.git("reset", "-q", "--hard", "main^")
        self.quietly(change("a", "one"))
        self.git("update-ref", "refs/remotes/origin/writ/w", "writ/w")
        self.assertTrue(self.verb_json("merge", "w")["signed"])
        self.assertEqual(self.git("rev-parse", "main^"), self.git("rev-parse", "origin/main"))
        self.assert_signed_with_receipts("origin/main", 1)

    def test_nothing_lands_if_signing_fails(self):
        self.sign_with_ssh()
        self.quietly(change("a", "one"))
        self.key.rename(self.home / "elsewhere")
        self.assertIn("signing failed", self.verb("merge", "w", status=None).stderr)
        self.assertEqual(self.subjects("main"), ["Start"])
        self.git("config", "commit.gpgsign", "false")
        self.assertFalse(self.verb_json("merge", "w")["signed"])

    def test_with_gnupg(self):
        self.env["GNUPGHOME"] = str(self.scratch / "g")
        (self.scratch / "g").mkdir(mode=0o700)
        self.addCleanup(self.execute, "gpgconf", "--kill", "all")
        self.execute("gpg", "--batch", "--passphrase", "", "--quick-generate-key",
                     self.git("config", "user.email"), "ed25519")
        self.git("config", "user.signingkey", self.git("config", "user.email"))
        self.git("config", "commit.gpgsign", "true")
        start = self.git("rev-parse", "main")
        self.quietly(change("a", "one"))
        self.verb("merge", "w", "--rm")
        self.assert_signed_with_receipts(start, 1)


class Killed(QueueTest):
    def test_the_queue_is_killed_at_each_git_that_it_starts(self):
        """Each try gets a few calls further than the last, and one of them finishes."""
        self.define(check=CHECK)
        for name in "ab":
            self.work(name, change(f"{name}.port", "80"))
        self.work("c", change("c", "c") + "; " + change("README.md", "c"))
        write(self.repo / "draft", "mine\n")
        left = self.scratch / "left"
        killer = self.wrap_git(f'n=$(cat {left}); echo $((n - 1)) > {left}\n'
                               f'[ "$n" = 0 ] && kill -9 "$(cat {left}.pid)" && exit 1')
        queue = f"echo $$ > {left}.pid; exec writ worktree merge --all"
        stride = 1 if os.environ.get("WRIT_TEST_EVERY_STEP") else 7
        for step in range(0, 1000, stride):
            left.write_text(str(step))
            result = self.execute("sh", "-c", queue, env=killer, status=None)
            self.assertEqual(self.git("ls-tree", "main", "b.port"), "")
            if result.returncode != -signal.SIGKILL:
                break
        self.assertGreater(step, 0)
        self.assertIn("2 of 3 are merged", result.stdout, result.stderr)
        self.assertEqual(self.git("status", "-s"), "?? draft")
        self.assertEqual(self.git("ls-files", "*.port", "c"), "a.port\nc")
        self.assertEqual(self.git("show", "writ/b:b.port"), "80")
        self.assert_no_scratch()
        self.assert_sound()


class HooksOnCurrentGit(CurrentGit, Hooks):
    pass
