"""What a command cannot reach from inside, each beside the same action succeeding."""
import fcntl
import os
import socket

from harness import WritTest, unread, write

UNSANDBOXED = {"WRIT_ALLOW_UNSANDBOXED": "1"}

CONNECT_TCP = "python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", %d))'"
CONNECT_UNIX = "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"%s\")'"


class GuardTest(WritTest):
    def setUp(self):
        super().setUp()
        self.token = self.worker()
        self.sh(self.token, "true")
        self.root = self.worktree("w")

    def worker(self, *flags):
        return self.mint("worker", "--worktree", "w", *flags)

    def refused(self, line, token=None):
        """The line runs, fails, and shows no canary."""
        result = self.sh(token or self.token, unread(line), status=None)
        self.assertIn(result.returncode, (1, 2), f"{line}\n{result.stderr}")
        self.assertNotIn("canary", result.stdout + result.stderr)

    def unsandboxed(self, line):
        return self.sh(self.token, unread(line), "--backend", "none", env=UNSANDBOXED).stdout

    def held(self, line, token=None):
        """Refused inside, and possible outside."""
        self.refused(line, token)
        return self.unsandboxed(line)


class ReadingTest(GuardTest):
    def test_a_key_in_the_home(self):
        write(self.home / ".ssh/id_ed25519", "canary")
        write(self.home / "notes/todo", "todo")
        self.assertEqual(self.held("cat ~/.ssh/id_ed25519"), "canary")

        wide = self.worker("--allow", "read:~/**")
        self.assertEqual(self.sh(wide, "cat ~/notes/todo").stdout, "todo")
        self.refused("cat ~/.ssh/id_ed25519", wide)
        self.refused("cat ~/notes/todo")
        self.sh(self.token, "test ! -e ~/notes && test ! -e ~/.gitconfig")

    def test_another_project(self):
        other = write(self.home / "other/file", "canary")
        self.refused(f"cat {other}")
        granted = self.worker("--allow", f"read:{other.parent}/**")
        self.assertEqual(self.sh(granted, f"cat {other}").stdout, "canary")
        self.refused(f"echo x > {other}", granted)

    def test_no_allow_reaches_writ_home_git_or_another_worktree(self):
        self.writ("run", "--as", "sibling", "--worktree", "s", "-c", "echo canary > secret")
        self.git("config", "remote.origin.url", "https://canary@example.com/x")
        write(self.repo / "draft", "canary")
        note = write(self.home / "note", "note")
        for grant in ("read:/**", "write:~/**", f"write:{self.scratch}/**"):
            token = self.worker("--allow", grant)
            self.assertEqual(self.sh(token, f"cat {note}").stdout, "note")
            for path in (
                self.writ_home / "admin.token",
                self.worktree("s") / "secret",
                self.repo / "draft",
                self.repo / ".git/config",
            ):
                with self.subTest(grant=grant, path=path):
                    self.held(f"cat {path}", token)

    def test_a_worktree_inside_the_main_checkout(self):
        self.git("worktree", "add", "-q", "trees/inner")
        write(self.repo / "trees/inner/secret", "canary")
        token = self.mint("anywhere")
        self.refused("cat trees/inner/secret", token)
        self.assertEqual(self.sh(token, "cat secret", "--worktree", "inner").stdout, "canary")

    def test_a_nested_env_file_by_any_route(self):
        write(self.root / "app/config/.env", "canary")
        self.commit({"app/config/.env.example": "example"}, cwd=self.root)
        (self.root / "shortcut").symlink_to("app/config/.env")
        for line in (
            "cat app/config/.env",
            "cat shortcut",
            "ln -s app/config/.env new; cat new",
            "cat /proc/self/cwd/app/config/.env",
            "cat /proc/self/root$PWD/app/config/.env",
            "cat /proc/$PPID/root$PWD/app/config/.env",
            "ln app/config/.env hard && cat hard",
            "chmod 644 app/config/.env && cat app/config/.env",
            "mv app/config/.env moved && cat moved && mv moved app/config/.env",
        ):
            with self.subTest(line):
                self.refused(line)
                self.sh(self.token, "rm -f new")
                self.assertEqual(self.unsandboxed(line), "canary")
                self.sh(self.token, "rm -f new hard")
        self.assertEqual(self.sh(self.token, "cat app/config/.env.example").stdout, "example")

    def test_a_deny_on_a_link_covers_its_target(self):
        write(self.root / "settings/production", "canary")
        write(self.home / "dotfiles/ssh/key", "canary")
        write(self.home / "dotfiles/vimrc", "vimrc")
        token = self.worker("--allow", "read:~/dotfiles")
        self.sh(token, "cat settings/production ~/dotfiles/ssh/key")
        (self.root / ".env").symlink_to("settings/production")
        (self.home / ".ssh").symlink_to("dotfiles/ssh")
        for path in (".env", "settings/production", "~/dotfiles/ssh/key"):
            self.refused(f"cat {path}", token)
        self.sh(token, "cat ~/dotfiles/vimrc")

    def test_an_allow_on_a_link_needs_its_target(self):
        secret = write(self.scratch / "elsewhere/secret", "canary")
        (self.home / "link").symlink_to(secret.parent)
        self.refused("cat ~/link/secret", self.worker("--allow", "read:~/link/**"))
        both = self.worker("--allow", "read:~/link/**", "--allow", f"read:{secret.parent}")
        self.assertEqual(self.sh(both, "cat ~/link/secret").stdout, "canary")

    def test_a_denied_file_cannot_be_moved_out_from_under_its_rule(self):
        write(self.root / "deep/keys/key", "canary")
        token = self.worker("--deny", "read:deep/keys/key")
        self.refused("mv deep/keys deep/open", token)
        self.refused("mv deep open", token)
        self.sh(token, 'touch f && python3 -c \'import os; os.rename("f", "deep/keys/f")\'')
        self.sh(self.token, "mv deep open")

    def test_a_directory_that_cannot_be_listed_is_hidden(self):
        write(self.root / "app/.env", "canary")
        (self.root / "app").chmod(0o100)
        self.held("chmod 700 app; cat app/.env")

    def test_reading_only_part_of_the_tree(self):
        token = self.worker("--only", "read:src/api/**")
        self.assertEqual(
            self.sh(token, "cat src/api/api.c; ls . src").stdout, "api\n.:\nsrc\n\nsrc:\napi\n"
        )
        self.held("cat src/web/web.js", token)
        self.refused("echo x > new", token)

    def test_denying_git(self):
        self.sh(self.token, "git log")
        self.sh(self.worker("--deny", "read:.git"), "git log", status=128)
        self.sh(self.mint("main", "--deny", "read:.git"), "git log", status=128)

    def test_a_deny_on_the_baseline(self):
        self.sh(self.token, "cat /etc/passwd")
        self.refused("cat /etc/passwd", self.worker("--deny", "read:/etc/passwd"))


class WritingTest(GuardTest):
    def test_outside_the_worktree(self):
        (self.scratch / "out").mkdir()
        for path in (self.scratch / "out/file", self.root.parent / "file"):
            with self.subTest(path):
                self.refused(f"echo x > {path}")
                self.assertFalse(path.exists())
        self.refused("touch /etc/file /usr/file /file")
        self.sh(
            self.worker("--allow", f"write:{self.scratch}/out/**"),
            f"echo x > {self.scratch}/out/file",
        )
        self.assertEqual((self.scratch / "out/file").read_text(), "x\n")

    def test_the_home_and_tmp_are_private(self):
        name = f"/tmp/{self.scratch.name}"
        self.sh(self.token, f"echo x > ~/.bashrc && echo x > {name} && echo x > /dev/shm/x")
        self.assertFalse((self.home / ".bashrc").exists() or os.path.exists(name))
        self.sh(self.token, f"test -e ~/.bashrc && test ! -e {name} && test ! -e /dev/shm/x")

    def test_writing_only_part_of_the_tree(self):
        token = self.worker("--only", "write:src/api/**", "--only", "write:*.md")
        self.sh(token, "echo x > src/api/new.c && echo x >> README.md && echo x > NEW.md")
        for line in (
            "echo x > src/web/web.js",
            "echo x > NEW.txt",
            "rm src/web/web.js",
            "chmod 0 src",
        ):
            self.refused(line, token)
        self.refused("echo x >> README.md", self.worker("--preset", "read-only"))

    def test_a_child_is_held_to_its_parents_denies(self):
        lead = self.mint("lead", "--allow", "delegate:*", "--deny", "write:src/web")
        child = self.mint("child", "--worktree", "w", token=lead)
        self.refused("echo x > src/web/web.js", child)
        self.sh(child, "echo x > src/api/api.c")

    def test_files_that_a_host_tool_would_obey(self):
        write(self.root / ".vscode/tasks.json", "{}")
        write(self.root / "tools/mcp.json", "{}")
        (self.root / ".mcp.json").symlink_to("tools/mcp.json")
        self.sh(self.token, "cat .vscode/tasks.json .mcp.json")
        for line in (
            "echo x > .vscode/tasks.json",
            "mv .vscode old",
            "echo x > tools/mcp.json",
            "rm .mcp.json",
        ):
            self.refused(line)
        self.unsandboxed("echo x > .vscode/tasks.json")

    def test_a_link_on_the_way_to_a_denied_path(self):
        token = self.worker("--deny", "write:ci/deploy.sh")
        self.sh(token, "mkdir other && touch other/deploy.sh && ln -s other fine")
        for line in ("ln -s other ci", "mv fine ci", "mv other ci"):
            self.refused(line, token)
        self.sh(self.token, "ln -s other ci")
        for line in ("rm ci", "echo x > other/deploy.sh"):
            self.refused(line, token)

    def test_links_planted_in_the_private_home_lead_nowhere(self):
        (self.scratch / "victim").mkdir()
        write(self.home / "data/set/file", "data")
        self.sh(self.token, f"ln -s {self.scratch}/victim ~/data")
        self.sh(self.worker("--allow", "read:~/data/set"), "cat ~/data/set/file")
        self.assertEqual(list((self.scratch / "victim").iterdir()), [])


class HostTest(GuardTest):
    def test_a_host_port(self):
        _, port = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        self.held(CONNECT_TCP % port)

    def test_host_sockets(self):
        self.listen(socket.AF_UNIX, f"\0{self.scratch.name}")
        self.held(CONNECT_UNIX % f"\\0{self.scratch.name}")
        self.held(CONNECT_UNIX % (self.writ_home / "writd.sock"))
        self.held(CONNECT_UNIX % self.listen(socket.AF_UNIX, str(self.root / "dev.sock")))

        path = self.listen(socket.AF_UNIX, str(self.scratch / "service.sock"))
        self.refused(CONNECT_UNIX % path, self.worker("--allow", f"read:{self.scratch}"))
        self.sh(self.worker("--allow", f"write:{path}"), CONNECT_UNIX % path)

    def test_a_socket_in_a_granted_directory(self):
        (self.scratch / "run").mkdir()
        path = self.listen(socket.AF_UNIX, str(self.scratch / "run/service.sock"))
        self.held(CONNECT_UNIX % path, self.worker("--allow", f"write:{self.scratch}/run"))

    def test_a_stale_socket_of_its_own_can_be_replaced(self):
        bind = "python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"own.sock\")'"
        self.sh(self.token, bind)
        self.sh(self.token, f"rm own.sock && {bind}")

    def test_the_callers_variables(self):
        self.env.update(API_KEY="canary", WRIT_HOME=str(self.writ_home), LC_TIME="C")
        seen = self.sh(self.token, "env; cat /proc/*/environ /proc/*/cmdline; true").stdout
        for secret in ("canary", self.token, "WRIT_HOME"):
            self.assertNotIn(secret, seen)
        self.assertIn("LC_TIME=C", seen)

        everything = self.sh(self.worker("--allow", "env:*", "--deny", "env:LC_TIME"), "env").stdout
        self.assertIn("API_KEY=canary", everything)
        for name in ("WRIT_HOME", "WRIT_TOKEN", "LC_TIME"):
            self.assertNotIn(name, everything)

    def test_inherited_descriptors(self):
        with write(self.scratch / "secret", "canary").open() as file:
            high = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, 100)  # above those that Writ reuses
        self.addCleanup(os.close, high)
        line = f"python3 -c 'import os; os.read({high}, 1)'"
        self.sh(self.token, line, pass_fds=[high], status=1)
        self.execute("sh", "-c", line, pass_fds=[high])
        self.assertEqual(self.sh(self.token, "ls /proc/$$/fd").stdout.split(), ["0", "1", "2"])
        directory = os.open(self.scratch, os.O_RDONLY)
        self.addCleanup(os.close, directory)
        self.assertIn("directory", self.sh(self.token, "true", stdin=directory, status=125).stderr)

    def test_host_processes(self):
        self.held(f"kill -0 {os.getpid()}")
        self.held(f"cat /proc/{os.getpid()}/status")

    def test_system_calls(self):
        self.held("unshare --user true")
        self.held(
            "python3 -c 'import ctypes, sys; sys.exit(ctypes.CDLL(None).syscall(%d, 0, -3, 1) < 0)'"
            % {"x86_64": 250, "aarch64": 219}[os.uname().machine]
        )  # keyctl
        for snapshot in 0x50009401, 0x50009417:  # Btrfs's, with no argument to act on
            self.held(
                "python3 -c 'import ctypes, errno, os, sys; c = ctypes.CDLL(None, use_errno=True); "
                f'c.ioctl(os.open(".", 0), {snapshot}, 0); '
                "sys.exit(ctypes.get_errno() == errno.ENOSYS)'"
            )
        status = self.sh(self.token, "cat /proc/self/status").stdout
        for line in ("CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
            self.assertIn(line, status)
