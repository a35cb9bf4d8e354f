"""A commit that publishing would refuse fails at `git commit`."""
import json

from git_harness import change
from git_places import PlacedTest, variants
from harness import write

NOT_MADE = "this commit was not made"
BOTH = "echo a >> src/api/api.c; echo w >> src/web/web.js; "
HOOK = '#!/bin/sh\necho "${0##*/}" >> "$HOME/hooks"\n'


class CommitCheck(PlacedTest):
    def setUp(self):
        super().setUp()
        place = () if self.IN_MAIN_CHECKOUT else ("--worktree", "w")
        self.token = self.mint("owner", *place, "--only", "commit:src/api/**")

    def fails(self, shell, line):
        return self.say(shell, f"if {line} 2>&1; then exit 1; fi")

    def test_it_fails_with_the_reason_and_the_worker_mends_it(self):
        self.commit({"README.md": "newer\n"}, cwd=self.base)
        shell = self.begin()
        self.say(shell, BOTH)
        for words in "-am Both", "--no-verify -am Both", "-m Web src/web", "--amend -am Both":
            told = self.fails(shell, f"git commit -q {words}")
            self.assertRegex(told, f"{NOT_MADE}.* changes src/web/web.js .*commit")
        self.assertEqual(self.say(shell, "git log --format=%s; git diff --name-only"),
                         "Start src/api/api.c src/web/web.js")
        remedy = self.fails(shell, "git add -u && git commit -qm Both").split("and run: ")[1]
        self.say(shell, f"{remedy} -qm Api")

        # What comes from the base is no change of the worker's, unless it adds to it.
        self.say(shell, "git merge -q --no-commit main 2>&1; git add src/web")
        self.assertIn("git merge --abort", self.fails(shell, "git commit -qm Merged"))
        self.say(shell, "git reset -q -- src/web; git commit -qm Merged")
        self.finish(shell)
        self.assertEqual(self.subjects(f"main..{self.branch}"), ["Merged", "Api"])
        self.assertEqual(self.own_paths(), ["src/api/api.c"])


class Details(PlacedTest):
    def test_the_status_and_the_report_and_a_grant_that_mends_it(self):
        token, report = self.owner("src/api/**"), self.scratch / "report.json"
        for flags in (), ("--session", "s"), ("--session", "s"):
            result = self.sh(token, BOTH + "git commit -qam Both", "--report", report, *flags,
                             status=123)
            self.assertIn(NOT_MADE, result.stderr)
            told = json.loads(report.read_text())
            self.assertEqual(told["command_exit"], 1)
            self.assertEqual([told["publish"][key] for key in ("status", "commits", "paths")],
                             ["refused", [], ["src/web/web.js"]])
            self.assertEqual([(denial["action"], denial["resource"]) for denial in told["denials"]],
                             [("commit", "src/web/web.js")])
        self.sh(token, "exit 1", "--session", "s", status=1)
        self.sh(token, "git commit -qam Both; git commit -qm Api src/api; exit 1", status=1)
        self.writ("token", "grant", self.api("GET", "/v1/whoami", token)["id"], "commit:src/web/**")
        self.quietly("git commit -qam Web", token)
        self.assertEqual(self.subjects(), ["Web", "Api"])

    def test_publishing_still_checks_and_an_amendment_may_mend_it(self):
        token = self.owner("src/api/**")
        self.assertIn("was not published", self.refused(BOTH + "git commit -qam Both", token))
        self.run_line("git checkout -q main -- src/web; git commit -q --amend -m Api", token)
        self.assertEqual(self.own_paths(), ["src/api/api.c"])

    def test_a_branch_that_may_not_be_published(self):
        token = self.mint("here")
        told = self.sh(token, change("a", "A"), status=123).stderr
        self.assertRegex(told, f"{NOT_MADE}.* on main")
        self.run_line("git switch -qc writ/mine; git commit -qm A", token)
        self.assertEqual(self.subjects("main..writ/mine"), ["A"])

    def test_the_repositorys_own_hooks_run_and_may_refuse(self):
        names = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"]
        for name in names:
            write(self.repo / ".git/hooks" / name, f"{HOOK}test ! -e {name}.no\n", 0o755)
        self.assertEqual(self.quietly(change("a", "A") + "; cat ~/hooks").split(), names)
        write(self.repo / ".git/hooks/reference-transaction", HOOK, 0o755)
        self.assertIn("reference-transaction", self.quietly("git tag t; cat ~/hooks"))
        for name in names[:3]:
            self.sh(self.token, f"touch {name}.no; git commit --allow-empty -m B", status=1)
            (self.tree / f"{name}.no").unlink()
        self.assertEqual(self.subjects(), ["A"])

    def test_it_holds_after_an_installer_names_other_hooks(self):
        write(self.base / "tools/hooks/pre-commit", "", 0o755)
        self.share({"tools/hooks/pre-commit": HOOK})
        line = f"git config core.hooksPath tools/hooks; {BOTH} git commit -qam Both || cat ~/hooks"
        result = self.sh(self.owner("src/api/**"), line)
        self.assertEqual(result.stdout, "pre-commit\n")
        self.assertIn(NOT_MADE, result.stderr)

    def test_hooks_that_are_named_in_mid_run_are_found(self):
        write(self.base / "tools/hooks/post-commit", "", 0o755)
        self.share({"tools/hooks/post-commit": HOOK})
        commit = "git commit -q --allow-empty -m A; cat ~/hooks"
        for line, count in (("git config --global core.hooksPath tools/hooks", 1),
                            ("rm ~/.gitconfig; printf '[core]\\nhooksPath = tools/hooks\\n'"
                             " >> $(git rev-parse --git-path config)", 2)):
            self.assertEqual(self.quietly(f"{line}; {commit}").split(), ["post-commit"] * count)

    def test_commits_that_are_never_published_are_not_held_up(self):
        self.quietly(f"git clone -q . /tmp/copy; (cd /tmp/copy; {change('README.md', 'A')}); "
                     "git worktree add -q --detach /tmp/linked; "
                     f"(cd /tmp/linked; {change('README.md', 'B')})", self.owner("src/api/**"))


globals().update(variants(CommitCheck))
