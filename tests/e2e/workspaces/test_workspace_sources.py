"""What else a worktree inherits: the main checkout's path, included files, builds and caches."""
import json
import os
import pty
import shutil

from agents_harness import AgentTest
from files_harness import OnBubblewrap, OnLandlock
from harness import write
from workspace_harness import WorkspaceTest, contents


class MainPath(WorkspaceTest):
    def assert_leads_to(self, root, token):
        write(root / ".env", "canary")
        line = f"cd {self.repo}; echo mine > README.md; cat node_modules/p1/lib/*; ! cat .env"
        self.assertEqual(self.out(token, line), "package 1\n")
        self.assertEqual((root / "README.md").read_text(), "mine\n")
        self.assertEqual((self.repo / "README.md").read_text(), "readme\n")

    def test_it_shows_the_workers_own_tree_with_its_covers(self):
        self.plant({})
        self.assert_leads_to(self.root, self.worker())

    def test_also_in_a_directory_that_is_granted(self):
        self.plant({})
        self.assert_leads_to(self.root, self.worker("--allow", f"read:{self.scratch}"))

    def test_also_from_a_worktree_inside_the_main_checkout(self):
        root = self.repo / ".claude/worktrees/inner"
        self.git("worktree", "add", "-q", "-b", "writ/inner", root)
        self.assert_leads_to(root, self.worker_in("inner"))


class MainPathOnBubblewrap(OnBubblewrap, MainPath):
    pass


class Included(WorkspaceTest):
    def test_ignored_files_that_it_names_come_without_the_secrets(self):
        write(self.repo / ".worktreeinclude", "\ufeff*.local\r\n.env\r\nnotes\r\ndata/small/\r\n")
        for name in ("a.local", "src/b.local", ".env", "notes", "data/small/x", "data/small/k.pem",
                     "data/other"):
            write(self.repo / name, "x")
        result = self.sh(self.worker(), "git status --short --ignored -uall | grep -v node_mod")
        self.assertEqual(result.stdout.split()[1::2], ["a.local", "data/small/x", "src/b.local"])
        self.assertFalse((self.root / "data/small/k.pem").exists())
        self.assertIn(".env is left out", result.stderr)

    def test_a_file_in_another_encoding_is_named(self):
        (self.repo / ".worktreeinclude").write_text("data\n", encoding="utf-16")
        self.assertIn("save it as UTF-8", self.sh(self.worker(), "true", status=125).stderr)
        write(self.repo / ".worktreeinclude", "data\rbuild\r")
        self.assertIn("CR alone", self.sh(self.worker(), "true", status=125).stderr)

    def include_large_folder(self):
        write(self.repo / ".worktreeinclude", "data\n")
        self.install("data")
        write(self.repo / "data/p1/.env", "canary")
        write(self.repo / "data/p1/token.txt", "canary")

    def test_a_large_folder_is_an_overlay_whose_changes_outlive_the_worktree(self):
        self.include_large_folder()
        self.assertEqual(self.out(self.worker(), "echo 42 > data/result; ls -A data/p1"),
                         "lib\ntoken.txt\n")
        self.assertFalse(self.is_copy("data"))
        (kept,) = self.writ_json("worktree", "rm", "w")["private"]
        self.assertEqual(kept["path"], "data")
        self.assertEqual(os.listdir(kept["location"]), ["result"])

    def test_a_policys_own_secret_names_hold_in_it(self):
        self.include_large_folder()
        self.assertEqual(self.out(self.worker(), "cat data/p1/token.txt"), "canary")
        self.add_rules({"effect": "deny", "actor": "*", "action": "read",
                        "resource": "**/token.txt", "files": "personal"})
        self.assertEqual(self.out(self.worker(), "! cat data/p1/token.txt; ls data/p2"), "lib\n")

    def test_no_obeyed_file_of_a_run_reaches_the_host_with_a_copy(self):
        self.include_large_folder()
        self.out(self.worker(), "mkdir data/.claude; touch data/.claude/settings.json data/plain")
        self.out(self.worker("--deny", "read:data/p3"), "true")
        self.assertTrue((self.root / "data/plain").exists())
        self.assertFalse((self.root / "data/.claude").exists())


class Shared(WorkspaceTest):
    MAKEFILE = "build/out: README.md\n\t@mkdir -p build; cp README.md build/out\n"

    def share(self, *folders):
        write(self.repo / "writ.json", json.dumps({"share": folders}))
        self.writ("trust", "--yes")

    def test_the_main_checkouts_build_is_not_taken_for_the_workers(self):
        self.commit({"Makefile": self.MAKEFILE})
        self.plant({})
        os.utime(self.root / "README.md", (1, 1))
        write(self.repo / "README.md", "the user's own edit\n")
        self.execute("make")
        self.install("build")
        os.utime(self.repo / "build/out", (2**32, 2**32))
        self.share("build")
        self.assertEqual(self.out(self.worker(), "make -s; cat build/out build/p1/lib/*"),
                         "readme\npackage 1\n")

    def test_it_needs_trust_and_an_ignored_folder(self):
        self.install("build")
        write(self.repo / "writ.json", json.dumps({"share": ["build", "src"]}))
        self.out(self.worker(), "! test -e build")
        self.writ("trust", "--yes")
        result = self.sh(self.worker(), "test -e build/p1")
        self.assertIn("src is not shared, since git does not ignore it", result.stderr)


class SetupResult(WorkspaceTest):
    def test_a_new_environment_replaces_the_old_one(self):
        command = "mkdir -p .venv; touch .venv/pyvenv.cfg; cp README.md .venv/version"
        write(self.repo / "writ.json",
              json.dumps({"setup": {"command": command, "inputs": ["README.md"]}}))
        self.writ("trust", "--yes")
        self.assertEqual(self.out(self.worker(), "cat .venv/version"), "readme\n")
        self.commit({"README.md": "newer\n"})
        self.writ("worktree", "update", "w")
        self.assertEqual(self.out(self.worker(), "cat .venv/version"), "newer\n")

    def test_its_caches_go_only_to_tokens_that_may_read_what_it_has_read(self):
        self.writ("worktree", "add", "w")
        caches = "~/.cache/go-build ~/.npm/_cacache"
        command = f"for c in {caches}; do mkdir -p $c; basename $c > $c/entry; done"
        write(self.repo / "writ.json", json.dumps(
            {"setup": {"command": command, "inputs": ["README.md"]}, "deny": ["read:customers"]}))
        self.writ("trust", "--yes")
        line = f"for c in {caches}; do cat $c/entry; done; true"
        self.assertEqual(self.out(self.worker(), line), "go-build\n_cacache\n")
        self.assertEqual(self.out(self.worker("--deny", "read:src/web"), line), "_cacache\n")
        self.assertEqual(self.out(self.worker("--deny", "read:@caches"), line), "go-build\n")


class Caches(WorkspaceTest):
    READ = "cat ~/.npm/_cacache/entry"

    def setUp(self):
        super().setUp()
        write(self.home / ".npm/_cacache/entry", "download\n")

    def test_a_worker_reads_the_users_and_writes_its_own(self):
        write(self.home / ".npm/_logs/log", "canary")
        write(self.home / ".cache/go-build/00/entry", "canary")
        before = contents(self.home / ".npm")
        line = f"{self.READ}; echo mine > ~/.npm/_cacache/entry; ! grep -r canary ~/.npm ~/.cache"
        self.assertEqual(self.out(self.worker(), line), "download\n")
        self.assertEqual(self.out(self.worker(), self.READ), "mine\n")
        self.assertEqual(self.out(self.worker_in("other"), self.READ), "download\n")
        self.assertEqual(contents(self.home / ".npm"), before)


class CachesOnBubblewrap(OnBubblewrap, Caches):
    pass


class CachesOnLandlock(OnLandlock, Caches):
    pass


class CacheRights(WorkspaceTest):
    READ = Caches.READ

    def setUp(self):
        super().setUp()
        write(self.home / ".npm/_cacache/entry", "download\n")

    def test_it_takes_the_right_and_no_deny(self):
        for flags in (("--only", "read:**"), ("--deny", "read:~/.npm/**/entry"),
                      ("--deny", "read:@caches")):
            self.assertEqual(self.out(self.worker(*flags), f"! {self.READ}"), "")
        self.assertEqual(self.out(self.worker(), self.READ), "download\n")

    def test_a_worker_can_rearrange_and_clear_its_view(self):
        write(self.home / ".npm/_cacache/folder/entry", "inner\n")
        rename = "python3 -c \"import os; os.rename('folder', 'moved')\""
        line = f"cd ~/.npm/_cacache; {rename}; cat moved/*; cd; rm -r .npm/_cacache; ! {self.READ}"
        self.assertEqual(self.out(self.worker(), f"set -e; {line}"), "inner\n")

    def test_what_jest_has_compiled_lasts_for_one_worktree(self):
        self.commit({"package.json": "{}"})
        cache = "/tmp/jest_$(node -p 'process.getuid().toString(36)')"
        self.out(self.worker(), f"echo compiled > {cache}/a; touch /tmp/other")
        line = f"cat {cache}/a; ! test -e /tmp/other"
        self.assertEqual(self.out(self.worker(), line), "compiled\n")
        self.assertEqual(self.out(self.worker_in("other"), line), "")

    def test_a_cache_that_was_moved_is_found(self):
        shutil.move(self.home / ".npm", self.scratch / "linked")
        (self.home / ".npm").symlink_to(self.scratch / "linked")
        write(self.scratch / "modules/entry", "module\n")
        self.env["GOMODCACHE"] = str(self.scratch / "modules")
        self.assertEqual(self.out(self.worker(), f"{self.READ} ~/go/pkg/mod/entry"),
                         "download\nmodule\n")
        self.env["GOMODCACHE"] = str(self.home / ".local")
        self.out(self.worker(), "! test -e ~/go/pkg/mod/state")

    def test_a_link_in_the_private_home_leads_no_write_out(self):
        (self.scratch / "out/_cacache").mkdir(parents=True)
        self.out(self.worker("--only", "read:**"), f"ln -s {self.scratch}/out ~/.npm")
        self.out(self.worker(), "! touch ~/.npm/_cacache/new")
        self.assertEqual(os.listdir(self.scratch / "out/_cacache"), [])

    def test_a_policy_that_takes_it_away_ends_the_run(self):
        front = self.start(self.worker(), "echo ready; read x")
        self.add_rules({"effect": "deny", "actor": "*", "action": "read", "resource": "~/.npm"})
        self.wait_until(lambda: front.poll() is not None, "it is ended")
        self.assertIn("may no longer read ~/.npm/_cacache", self.finish(front, 124).stderr)


class Progress(OnLandlock, WorkspaceTest):
    def test_a_long_copy_shows_on_a_terminal(self):
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # the leak checker cannot run under a tracer
        self.install("node_modules/more")
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        slow = ("strace", "-fo", "/dev/null", "--seccomp-bpf", "-e", "trace=copy_file_range",
                "--inject=copy_file_range:delay_enter=20000")
        self.execute(*slow, "writ", "run", "--backend", "none", "true", stderr=theirs,
                     token=self.worker(), env={"WRIT_ALLOW_UNSANDBOXED": "1"})
        self.assertRegex(os.read(ours, 4096), rb"writ: copying node_modules: \d+ files\r\033\[K")


class Hook(AgentTest, WorkspaceTest):
    def test_a_file_tool_is_sent_to_the_shell(self):
        self.give("--worktree", "w")
        self.writ("worktree", "add", "w")

        def read(name):
            return self.hook("claude", "Read", {"file_path": f"{self.root}/{name}"},
                             cwd=str(self.root))

        self.assertEqual(read("README.md").decision, "allow")
        ruling = read("node_modules/p1/lib/index.js")
        self.assertEqual(ruling.decision, "deny")
        self.assertIn("use a shell command", ruling.reason)
