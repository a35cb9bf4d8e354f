"""Git inside the sandbox behaves as it does outside, and reaches nothing that it should not."""
from git_harness import CurrentGit, GitTest, change, plant
from harness import write

DAY = """
    test -z "$(git status --porcelain)"
    echo more >> README.md; echo new > new.txt
    git stash -qu; test ! -e new.txt; git stash pop -q
    git add -A; git commit -qm First
    git switch -qc side HEAD~; echo side > side.txt; git add -A; git commit -qm Side
    git switch -q -; git rebase -q side; git branch -qd side
    echo again >> README.md; git commit -qam Second; git commit -q --amend -m Amended
    git gc -q; git fsck --no-dangling; git status --porcelain
"""


class Everyday(GitTest):
    def test_a_day_in_a_linked_worktree(self):
        self.assertEqual(self.run_line(f"exec 2>&1; {DAY}"), "")
        self.assertEqual(self.subjects(), ["Amended", "First", "Side"])
        self.assertEqual(self.git("log", "-1", "--format=%an %ae", "writ/w"),
                         "Test test@example.com")
        self.assertIn(str(self.tree), self.git("worktree", "list"))
        self.assert_clean()
        self.assert_sound()

    def test_a_day_in_the_main_checkout(self):
        token = self.main_checkout_token()
        self.assertEqual(self.run_line(f"exec 2>&1; {DAY}", token), "")
        self.assertEqual(self.subjects("main..writ/here"), ["Amended", "First", "Side"])
        self.assert_clean(self.repo)

    def test_staging_stashes_and_branches_last_between_runs(self):
        self.quietly("echo a >> README.md; git stash -q; git branch mine; git gc -q")
        self.quietly("echo b > b; git add b")
        self.commit({"upstream": "1"})
        self.assertEqual(self.quietly("git status -s; git stash list | wc -l; git rev-parse main; "
                                      "git branch --list mine").split(),
                         ["A", "b", "1", self.git("rev-parse", "main"), "mine"])
        self.assertEqual(self.git("stash", "list") + self.git("branch", "--list", "mine"), "")

    def test_an_unreadable_tracked_file_is_neither_changed_nor_dropped(self):
        self.commit({"app/.env": "SECRET=1\n", "vault/key [1]*": "k\n"})
        self.quietly("true")
        write(self.tree / ".env", "untracked\n")
        blind = self.mint("blind", "--worktree", "w", "--deny", "read:vault/**")
        self.assertEqual(self.run_line(f"exec 2>&1; {DAY}", blind), "")
        self.assertEqual(self.git("diff", "--name-only", "main", "writ/w").split(),
                         ["README.md", "new.txt", "side.txt"])
        self.assertEqual((self.tree / ".env").read_text(), "untracked\n")
        self.assertEqual(self.quietly("echo x | tee -a vault/* >/dev/null; git status -s"),
                         ' M "vault/key [1]*"')

    def test_tokens_that_read_a_part_or_write_nothing(self):
        self.quietly("true")
        part = self.mint("part", "--worktree", "w", "--only", "read:src/api/**",
                         "--only", "write:src/api/**")
        self.assertEqual(self.run_line(
            "exec 2>&1; test ! -e README.md; git status -s; echo x >> src/api/api.c; git add -A; "
            "git commit -qm Part", part), "")
        self.assertEqual(self.git("diff", "--name-only", "main", "writ/w"), "src/api/api.c")
        reader = self.mint("reader", "--preset", "read-only", "--worktree", "w")
        self.assertEqual(self.quietly("git status -s; git log -1 --format=%s", reader), "Part")

    def test_settings_come_through_and_secrets_do_not(self):
        write(self.home / ".config/git/ignore", "*.log\n")
        write(self.repo / ".git/info/exclude", "*.tmp\n")
        self.git("config", "--global", "include.path", "~/work.inc")
        self.git("config", "--global", "github.token", "hunter2")
        self.git("config", "http.extraHeader", "Authorization: hunter2")
        self.git("remote", "add", "origin", "https://me:hunter2@example.com/x.git?t=hunter2")
        self.assertEqual(self.quietly("touch a.log b.tmp; git status -s"), "")
        self.assertEqual(self.quietly("git remote get-url origin"), "https://example.com/x.git")
        everything = f"git config --list; grep -rs hunter2 {self.home} /run/writ || true"
        self.assertNotIn("hunter2", self.quietly(everything))
        write(self.home / "work.inc", '[user]\n\tname = "Zoë \\"Z\\" #1"\n')
        self.assertEqual(self.quietly("git config user.name"), 'Zoë "Z" #1')

    def test_a_setting_that_the_user_has_at_two_levels_can_be_changed(self):
        self.git("config", "user.name", "Local")
        self.assertEqual(self.quietly("git config user.name; git config user.name Other; "
                                      "git config user.name").split(), ["Local", "Other"])

    def test_a_repository_made_inside_knows_the_user(self):
        line = ("git init -q /tmp/x; cd /tmp/x; git commit -q --allow-empty -m x; "
                "git log --format=%an; git config --global user.name Other; git config user.name")
        self.assertEqual(self.quietly(line).split(), ["Test", "Other"])
        plain = self.home / "plain"
        plain.mkdir()
        token = self.mint("plain", cwd=plain)
        self.assertEqual(self.quietly(line, token, cwd=plain).split(), ["Test", "Other"])

    def test_a_repository_planted_in_a_plain_directory_is_not_believed(self):
        plain = self.home / "plain"
        plain.mkdir()
        key = write(self.home / "key", "hunter2\n")
        token = self.mint("plain", cwd=plain)
        planting = f"git init -q; git config core.excludesFile {key}"
        shell = self.start(token, f"{planting}; echo ready; cat", cwd=plain)
        self.assertNotIn("hunter2", self.run_line("cat .git/info/exclude", token, cwd=plain))
        self.finish(shell)
        self.assertFalse((plain / ".git").exists())
        self.execute("sh", "-c", planting, cwd=plain)
        self.assertIn("hunter2", self.run_line("cat .git/info/exclude", token, cwd=plain))

    def test_the_real_refs_config_and_hooks_cannot_be_changed(self):
        real = self.repo / ".git"
        attempts = (f"git update-ref refs/heads/main $(git commit-tree -m Moved HEAD^{{tree}}); "
                    f"git config core.pager planted; echo x > {real}/hooks/post-commit; true")

        def effects():
            return [self.subjects("main") == ["Moved"], "planted" in (real / "config").read_text(),
                    (real / "hooks/post-commit").exists()]

        here = self.main_checkout_token()
        for token, root in (self.token, self.tree), (here, self.repo):
            self.sh(token, attempts)
            self.assertEqual(effects(), [False] * 3)
            for line in "mv .git moved", "echo x > .git", "rm -r .git":
                self.assertNotEqual(self.sh(token, line, status=None).returncode, 0, line)
            self.sh(token, "rm -rf moved")  # mv copies what it cannot rename
            self.assert_clean(root)
            self.assertEqual(self.quietly("git status -s; git log --format=%s", token), "Start")
        self.execute("sh", "-c", attempts, cwd=self.tree)
        self.assertEqual(effects(), [True] * 3)

    def test_the_host_runs_no_hook_filter_or_git_of_the_worktree(self):
        canary = self.scratch / "canary"
        script = f"#!/bin/sh\ntouch {canary} 2>/dev/null\nexit 0\n"
        for name in "hooks/reference-transaction", "hooks/post-index-change", "run", "bin/git":
            write(self.repo / name, script, 0o755)
        self.git("add", "-A")
        self.git("commit", "-qm", "Scripts")
        for key, value in (("core.hooksPath", "hooks"), ("core.fsmonitor", "./run"),
                           ("filter.f.clean", "./run; cat"), ("filter.f.smudge", "./run; cat")):
            self.git("config", key, value)
        env = {"PATH": f"{self.tree}/bin:bin:{self.env['PATH']}", "GIT_DIR": "/nonexistent"}
        self.run_line("PATH=${PATH#*:*:*:}; echo '* filter=f' > .gitattributes; git add -A; "
                      f"git commit -qm Attributes; {change('README.md', 'Filtered')}", env=env)
        self.assertFalse(canary.exists())
        self.assertEqual(self.subjects(), ["Filtered", "Attributes"])
        self.git("status", cwd=self.tree)
        self.assertTrue(canary.exists())

    def test_hooks_run_inside(self):
        write(self.repo / ".git/hooks/commit-msg", '#!/bin/sh\necho Hooked > "$1"\n', 0o755)
        self.run_line(change("a", "A"))
        write(self.home / "hooks/commit-msg", '#!/bin/sh\necho Global > "$1"\n', 0o755)
        self.git("config", "--global", "core.hooksPath", "~/hooks")
        self.run_line(change("a", "B"))
        self.assertEqual(self.subjects(), ["Global", "Hooked"])

    def test_linked_hooks_run_inside_and_their_targets_are_guarded(self):
        hook = '#!/bin/sh\necho {} >> "$1"\n'
        write(self.repo / "tools/message", hook.format("InTree"), 0o755)
        self.git("add", "tools")
        self.git("commit", "-qm", "Hook")
        hooks = self.repo / ".git/hooks"
        (hooks / "commit-msg").symlink_to("../../tools/message")
        (hooks / "prepare-commit-msg").symlink_to(
            write(self.home / "dotfiles/hook", hook.format("Outside"), 0o755))
        (hooks / "post-merge").symlink_to("../../tools/missing")
        self.run_line(change("a", "A"))
        self.assertEqual(self.subjects(), ["A Outside InTree"])
        for path in "tools/message", "$(git rev-parse --git-path hooks)/pre-commit":
            self.assertNotEqual(self.sh(self.token, f"echo >> {path}", status=None).returncode, 0)
        self.assertIn("obey", self.refused(plant("tools/missing", "planted")))
        self.assertFalse((self.tree / "tools/missing").exists())

    def test_no_git_starts_when_no_ref_changed(self):
        log = self.scratch / "calls"
        env = self.wrap_git(f'echo "$1" >> {log}')
        self.commit({".env": "hidden\n"})
        self.run_line(change("a", "A"), env=env)
        self.assertIn("update-ref", log.read_text())
        log.unlink()
        # Whether .env is staged must be asked once for each new state of the index.
        self.quietly("true", env=env)
        self.assertEqual(log.read_text(), "diff-index\n")
        log.unlink()
        for line in "true", "git status", "echo b >> a; git add a; git status", "true":
            self.quietly(line, env=env)
            self.git("status", cwd=self.tree)
        self.commit({"upstream": "1"})
        self.assertEqual(self.quietly("git rev-parse main", env=env), self.git("rev-parse", "main"))
        self.assertFalse(log.exists())

    def test_a_damaged_private_directory_is_mended_and_never_followed(self):
        victim = write(self.home / "victim/exclude", "mine\n")
        self.run_line(change("a", "A"))
        self.sh(self.token, f"""cd $(git rev-parse --git-dir); rm -rf HEAD index config info refs
            ln -s {victim.parent} info; ln -s {victim.parent} refs; ln -s {victim} config
            mkfifo HEAD index; touch index.lock packed-refs.lock""", status=None)
        self.commit({"upstream": "1"})
        self.assertEqual(self.run_line(f"git status -s; {change('a', 'B')}; git rev-parse main"),
                         self.git("rev-parse", "main"))
        self.assertEqual(self.subjects(), ["B", "A"])
        self.assertEqual([path.read_text() for path in victim.parent.iterdir()], ["mine\n"])

    def test_a_damaged_private_index_is_replaced(self):
        self.quietly("echo junk > $(git rev-parse --git-path index)")
        self.commit({"host": "1"}, "Host", cwd=self.tree)
        result = self.sh(self.token, "git status -s && git log -1 --format=%s")
        self.assertEqual(result.stdout, "Host\n")
        self.assertIn("a copy of the host's", result.stderr)


class EverydayOnCurrentGit(CurrentGit, Everyday):
    pass
