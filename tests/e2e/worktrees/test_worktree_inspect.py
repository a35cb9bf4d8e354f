"""`writ worktree list` and `diff`, and who may use the verbs."""
import os
import pty
import shutil

from git_harness import CurrentGit, change
from harness import write
from worktree_harness import WorktreeTest


class Inspect(WorktreeTest):
    def test_list_shows_the_work_the_runs_and_the_owners(self):
        token = self.mint("api", "--worktree", "w", "--own", "src/api/**")
        self.quietly(change("src/api/a", "one") + "; echo x >> README.md; git stash -q; touch new",
                     token)
        self.commit({"b": "b\n"})
        self.commit({"c": "c\n"})
        self.git("worktree", "add", "-q", "-b", "topic", self.scratch / "other")
        shell = self.begin(token)

        listed = self.listed()
        self.assertEqual(list(listed), ["other", "w"])
        self.assertEqual((listed["other"]["branch"], listed["other"]["merged"]), ("topic", True))
        entry = listed["w"]
        self.assertEqual([entry[key] for key in ("branch", "base", "ahead", "behind", "merged")],
                         ["writ/w", "main", 1, 2, False])
        self.assertEqual(entry["uncommitted"], ["new"])
        self.assertEqual([place["ref"] for place in entry["unpublished"]], ["refs/stash"])
        text = self.verb("list", "--repo", self.repo, cwd=self.home).stdout
        self.assertRegex(text, r"w +writ/w +main +1 +2 +1 +1 +api\n")
        self.assertRegex(text, r"api +w +src/api/\*\*")
        self.finish(shell)
        self.assertEqual((self.listed()["w"]["runs"], self.listed()["w"]["live"]), ([], False))

    def test_work_outlives_a_worktree_that_git_removed(self):
        self.run_line("git switch -qc side; " + change("a", "precious") + "; git switch -q writ/w")
        self.git("worktree", "remove", "--force", self.tree)
        self.git("branch", "-D", "writ/w")
        self.prune_everything()
        (name, entry), = self.listed().items()
        self.assertEqual(entry["state"], "gone")
        self.assertIn(f"writ worktree rm --force {name}", self.verb("list").stdout)
        self.assertIn("side", self.verb("rm", name, status=1).stderr)
        kept, = self.verb_json("rm", "--force", name)["kept"]
        self.prune_everything()
        self.assertEqual(self.git("show", kept["ref"] + ":a"), "precious")
        self.assertEqual(self.listed(), {})

    def test_without_main_the_base_is_the_main_checkouts_branch(self):
        self.git("branch", "-m", "trunk")
        self.git("worktree", "add", "-q", "-b", "topic", self.scratch / "other")
        self.assertEqual(self.listed()["other"]["base"], "trunk")

    def test_a_deleted_directory_is_listed_and_can_be_forgotten(self):
        self.quietly("true")
        shutil.rmtree(self.tree)
        self.assertEqual(self.listed()["w"]["state"], "missing")
        self.verb("rm", "w")
        self.assertEqual(self.git("worktree", "list").count("\n"), 0)

    def test_diff_is_from_the_fork_and_applies(self):
        self.quietly(r"printf 'a\r\n\377\033[2J\n' > odd; printf '\0\1' > binary; "
                     "echo '* -diff' > .gitattributes; git add .; git commit -qm Odd")
        self.commit({"later": "later\n"})
        patch = self.verb("diff", "w", text=False, errors=None).stdout
        self.assertIn(b"+\xff\x1b[2J\n", patch)
        self.assertNotIn(b"later", patch)
        self.execute("git", "apply", input=patch, text=False, errors=None)
        for name in ("odd", "binary"):
            self.assertEqual((self.repo / name).read_bytes(), (self.tree / name).read_bytes())
        self.assertIn("3 files changed", self.verb("diff", "w", "--stat").stdout)
        self.assertIn("+* -diff", self.verb_json("diff", "w")["diff"])

        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        self.verb("diff", "w", stdout=slave)
        shown = b""
        while b"[2J" not in shown:
            shown += os.read(master, 4096)
        self.assertIn(rb"+\xff\x1b[2J", shown)

    def test_diff_all_has_unpublished_and_uncommitted_work(self):
        self.quietly("true")
        self.refused(change("src/api/a", "refused") + "; echo edited >> README.md; "
                     "echo '* -diff' > .gitattributes", self.owner("docs/**"))
        self.assertEqual(self.verb("diff", "w").stdout, "")
        before = self.everything()
        patch = self.verb("diff", "w", "--all").stdout
        for line in ("+refused", "+edited", "+* -diff"):
            self.assertIn(line, patch)
        self.assertEqual(self.everything(), before)
        self.assertEqual(self.listed()["w"]["uncommitted"], [".gitattributes", "README.md"])

    def test_no_program_of_the_worktree_runs_on_the_host_or_writes(self):
        canary = self.home / "canary"
        script = f"#!/bin/sh\ntouch {canary} planted\ncat\n"
        for name in ("tool", "hooks/post-checkout", "hooks/post-merge", "hooks/post-index-change",
                     "hooks/reference-transaction"):
            write(self.repo / name, script, 0o755)
        self.commit({"tool": script, "text": "1\n2\n3\n4\n5\n"})
        self.git("add", "hooks")
        self.commit({".gitattributes": "text filter=x diff=x merge=x\n"})
        self.quietly("sed -i s/1/one/ text; git commit -qam One; sed -i s/3/three/ text")
        self.commit({"text": "1\n2\n3\n4\nfive\n"})
        for key in ("filter.x.clean", "filter.x.smudge", "diff.x.textconv", "diff.x.command",
                    "merge.x.driver", "core.fsmonitor"):
            self.git("config", key, "./tool")
        self.git("config", "core.hooksPath", "hooks")

        for arguments in (["list"], ["diff", "w"], ["diff", "w", "--all"], ["update", "w"]):
            self.verb(*arguments)
        self.assertEqual((self.tree / "text").read_text(), "one\n2\nthree\n4\nfive\n")
        self.assertFalse((self.tree / "planted").exists())
        self.verb("merge", "w", "--published")
        self.verb("rm", "w", "--force")
        self.assertFalse(canary.exists() or (self.repo / "planted").exists())
        self.git("status")
        self.assertTrue(canary.exists())


class InspectOnCurrentGit(CurrentGit, Inspect):
    pass


class LooksClean(WorktreeTest):
    """Work that a shortcut past `git status` could miss."""

    def setUp(self):
        super().setUp()
        self.quietly("true")

    def assert_seen(self, name):
        self.assertEqual(self.listed()["w"]["uncommitted"], [name])
        self.assertIn(name, self.declined("rm", "w"))

    def user_meanwhile(self, trigger, command):
        """The environment in which the user runs a git command just before one of Writ's."""
        return self.wrap_git(f'case "$*" in *{trigger}*) env -i HOME={self.home} '
                             f'{shutil.which("git")} -C {self.tree} {command};; esac')

    def test_what_the_user_stages_during_a_publish_is_seen(self):
        self.assertEqual(self.listed()["w"]["uncommitted"], [])
        write(self.tree / "mine", "mine\n")
        self.quietly(change("a", "one"), env=self.user_meanwhile("--index-info", "add mine"))
        self.assert_seen("mine")

    def test_what_was_unstaged_for_a_moment_is_seen(self):
        write(self.tree / "mine", "mine\n")
        self.git("add", "mine", cwd=self.tree)
        self.verb("list", env=self.user_meanwhile("diff-index", "reset -q"))
        self.git("add", "mine", cwd=self.tree)
        self.assert_seen("mine")

    def test_a_file_from_the_second_of_gits_untracked_cache_is_seen(self):
        def in_that_second(*paths):
            for path in paths:
                os.utime(path, (1000, 1000))

        self.git("config", "core.untrackedCache", "true")
        self.git("config", "core.trustctime", "false")  # which no test can set
        in_that_second(self.tree, self.tree / "README.md")
        self.assert_clean()
        write(self.tree / "new", "new\n")
        in_that_second(self.tree, self.repo / ".git/worktrees/w/index")
        self.assert_seen("new")
        self.assertEqual(self.git("status", "--porcelain", cwd=self.tree), "?? new")

    def test_an_exception_to_an_ignore_rule_is_seen(self):
        write(self.home / ".config/git/ignore", "*.log\n.gitignore\n")
        write(self.tree / "mine.log", "mine\n")
        self.assertEqual(self.listed()["w"]["uncommitted"], [])
        for path, start in ((self.repo / ".git/info/exclude", "\ufeff"),
                            (self.tree / ".gitignore", "# filler\n" * 120_000)):
            with self.subTest(path.name):
                write(path, start + "!mine.log\n")
                self.assert_seen("mine.log")
            path.unlink()


class Access(WorktreeTest):
    def test_a_worker_may_look_but_not_change(self):
        self.quietly(change("a", "one"))
        self.assertIn("+one", self.verb("diff", "w", token=self.token).stdout)
        for arguments in (["update", "w"], ["merge", "w"], ["rm", "w", "--force"]):
            self.assertIn("admin:tokens", self.declined(*arguments, token=self.token))
        self.verb("merge", "w", token=self.admin_token())

    def test_inside_a_run_the_verbs_say_where_to_go(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        self.assertIn("from the host", self.sh(lead, "writ worktree list", status=1).stderr)

    def test_bad_input(self):
        for verb in ("diff", "update", "merge", "rm"):
            self.assertIn("no worktree called", self.verb(verb, "nope", status=1).stderr)
            self.verb(verb, status=2)
            self.verb(verb, ".", status=1)
        self.assertFalse(self.worktree("nope").exists())
        self.verb("rm", "x@../..", "--force", status=1)
        self.verb("update", "w", "--all", status=2)
        self.assertIn("not a git repository", self.verb("list", cwd=self.home, status=2).stderr)
        self.assertIn("main checkout", self.verb("rm", ".", "--force", status=1).stderr)
