"""Writ as a user gets it: from the .deb, and from a clone. `make test-install` runs these."""
import json
import os
import pty
import re
import select
import shutil
import socket
from pathlib import Path

from harness import BIN, PATIENCE_S, README_CHECK, WritTest, write

GOODS = Path(os.environ["WRIT_TEST_GOODS"])
BUILD_PATIENCE_S = 900


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


class Installed(WritTest):
    def use(self, prefix):
        self.prefix = prefix
        self.env["PATH"] = self.env["PATH"].replace(str(BIN), str(prefix / "bin"))

    def run_the_readmes_example(self):
        readme = (self.prefix / "share/doc/writ/README.md").read_text()
        example = next(block for block in re.findall(r"```sh\n(.*?)```", readme, re.DOTALL)
                       if "writ run --as api" in block)
        *start, stop = example.strip().splitlines()
        self.commit({".gitignore": "node_modules\n",
                     "package.json": json.dumps({"scripts": {"test": "check"}})})
        write(self.repo / "node_modules/.bin/check", README_CHECK % "echo ready", 0o755)
        shell = self.spawn("sh", "-es")
        print(*start, sep="\n", file=shell.stdin, flush=True)
        while self.read_line(shell.stdout) != "ready":
            pass
        self.assertIn("revoked", self.finish(shell, 124, f"{stop}\nwait $!\n").stderr)
        self.assertEqual(self.git("log", "--format=%s", "main..writ/api"), "Add paging")
        self.assertEqual(os.readlink(f"/proc/{self.server_pid()}/exe"),
                         str(self.prefix / "bin/writd"))


class FromAClone(Installed):
    def make(self, *words):
        process = self.spawn("make", "-j2", "CFLAGS=-O0", *words, cwd=self.scratch / "writ")
        output = process.communicate(timeout=BUILD_PATIENCE_S)
        self.assertEqual(process.returncode, 0, output)

    def test_it_installs_runs_the_example_and_uninstalls(self):
        origin = shutil.copytree(GOODS / "writ.git", self.scratch / "writ.git")
        self.git("clone", "-q", origin.as_uri(), cwd=self.scratch)
        self.use(self.home / "my tools")
        write(self.prefix / "bin/other", "")
        self.make("install", f"PREFIX={self.prefix}")
        self.make("install", f"DESTDIR={self.scratch}/staged")
        self.assertEqual(files_in(self.scratch / "staged/usr/local") | {"bin/other"},
                         files_in(self.prefix))
        self.assertIn('ExecStart="/usr/local/bin/writd"', (
            self.scratch / "staged/usr/local/lib/systemd/system/writd.service").read_text())
        shutil.rmtree(self.scratch / "writ/build")
        self.run_the_readmes_example()

        self.make("uninstall", f"PREFIX={self.prefix}")
        self.make("uninstall", f"DESTDIR={self.scratch}/staged")
        self.assertEqual(files_in(self.prefix) | files_in(self.scratch / "staged"), {"bin/other"})
        result = self.execute("make", "uninstall", f"PREFIX={self.prefix}", status=2,
                              cwd=self.scratch / "writ")
        self.assertIn("not installed", result.stderr)


class FromTheDeb(Installed):
    def setUp(self):
        super().setUp()
        self.execute("dpkg-deb", "--extract", GOODS / "writ.deb", self.scratch / "root")
        self.use(self.scratch / "root/usr")

    def test_it_runs_the_example(self):
        self.run_the_readmes_example()
        depends = self.execute("dpkg-deb", "--field", GOODS / "writ.deb", "Depends").stdout
        for package in ("git", "libsodium", "libgnutls30", "libmicrohttpd"):
            self.assertIn(package, depends)

    def test_where_apparmor_withholds_namespaces_one_printed_step_loads_a_profile(self):
        """Ubuntu's switch and parser are stand-ins. Covering /proc makes the sandbox fail too."""
        etc, calls = self.scratch / "etc", self.scratch / "calls"
        for name in "passwd", "group":
            write(etc / name, Path("/etc", name).read_text())
        write(etc / "apparmor.d/abi/4.0", "")
        kernel = write(self.scratch / "kernel/apparmor_restrict_unprivileged_userns", "1\n").parent
        write(self.prefix / "bin/apparmor_parser", f'#!/bin/sh\necho "$@" >> {calls}\n', 0o755)
        setup = f'mount --bind {etc} /etc && mount --bind {kernel} /proc/sys/kernel && exec "$@"'
        root = ("unshare", "-Urm", "sh", "-c", setup, "sh")
        user = (*root, "unshare", "--map-user=1000", "--map-group=1000")
        installer, writ = self.prefix / "share/writ/install-apparmor.sh", self.prefix / "bin/writ"
        step = f"sudo {installer} {writ}\n"

        refusal = self.execute(*user, "writ", "run", "true", token=self.mint("worker"), status=125)
        self.assertIn(step, refusal.stderr)
        self.assertIn(step, self.execute(*user, "writ", "doctor", status=None).stdout)
        self.assertIn(step, self.execute(*user, installer, "--check", writ, status=2).stderr)
        other = shutil.copy(writ, self.scratch / "another writ")
        for program in writ, other:
            self.execute(*root, installer, program)
        self.execute(*user, installer, "--check", writ)
        self.execute(*root, installer, "--remove", other)
        [profile] = etc.glob("apparmor.d/writ-*")
        self.assertIn(f'profile {profile.name} "{writ}" flags', profile.read_text())
        self.assertRegex(calls.read_text(),
                         f"--replace .*/{profile.name}\n--replace (.*)\n--remove \\1\n")

    def test_the_man_pages_hold_every_word_of_the_help(self):
        self.execute("gunzip", "-r", self.prefix / "share/man")
        pages = sorted(self.prefix.glob("share/man/*/*"))
        self.execute("mandoc", "-T", "lint", "-W", "warning", *pages)
        names = [page.name.split(".")[0] for page in pages]
        verbs = re.findall(r"^  ([a-z -]+?)  +[A-Z]", self.writ("--help").stdout, re.MULTILINE)
        commands = [["writ"], ["writd"], *(["writ", *verb.split()] for verb in verbs)]
        self.assertCountEqual(names, ["-".join(command) for command in commands])
        for command in commands:
            shown = self.execute("mandoc", "-T", "ascii", pages[names.index("-".join(command))])
            words = set(re.sub(".\b", "", shown.stdout).split())
            told = self.execute(*command, "--help").stdout.partition("sage: ")[2]
            told = re.sub(r"(?m)^\w[\w ]*:$", "", told)  # headings are in capitals there
            self.assertEqual({word for word in told.split() if word[-1] != ":"} - words, set())

    def test_the_units_are_valid_and_hardened(self):
        for unit, scope, exposure in [("lib/systemd/system", "--system", 15),
                                      ("share/systemd/user", "--user", 70)]:
            text = (self.prefix / unit / "writd.service").read_text()
            path = write(self.scratch / scope.strip("-") / "writd.service",
                         text.replace("/usr/bin/", f"{self.prefix}/bin/"))
            env = {"XDG_RUNTIME_DIR": str(path.parent)}
            result = self.execute("systemd-analyze", scope, "--man=no", "verify", path, env=env)
            self.assertNotIn("writd", result.stderr)
            self.execute("systemd-analyze", scope, "security", "--offline=yes",
                         f"--threshold={exposure}", path, env=env)

    def test_the_server_tells_its_manager_when_it_answers(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind(str(self.scratch / "notify"))
            manager.settimeout(PATIENCE_S)
            server = self.spawn("writd", env={"NOTIFY_SOCKET": manager.getsockname()})
            self.assertEqual(manager.recv(100), b"READY=1")
        self.assertEqual(self.server_pid(), server.pid)

    # What is typed before a tab, and the words that the shell then has.
    COMPLETIONS = [
        ("tok", "token"),
        ("token rev", "token revoke"),
        ("token mint a --allow net:x --max-ru", "token mint a --allow net:x --max-runs"),
        ("whoami --token-file READ", "whoami --token-file README.md"),
        ("whoami --token-file=READ", "whoami --token-file=README.md"),
        ("policy apply READ", "policy apply README.md"),
        ("token mint READ", "token mint READ"),
        ("run -- ls --tim", "run -- ls --tim"),
    ]

    def check_at_a_terminal(self, shell, setup):
        """Presses tab, and has the shell print the line in place of running it."""
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.spawn("setsid", "--ctty", *shell, stdin=theirs, stdout=theirs, stderr=theirs,
                   env={"TERM": "xterm", "PS1": ""})
        os.close(theirs)

        def answer(keys):
            os.write(ours, keys.encode())
            shown = b""
            while not (found := re.search(rb"<<(writ.*)>>", shown)):
                self.assertTrue(select.select([ours], [], [], PATIENCE_S)[0], shown)
                shown += os.read(ours, 4096)
            return found[1].decode()

        answer(setup + '; show() { echo "<<$*>>"; }; show writ\n')
        for typed, expected in self.COMPLETIONS:
            self.assertEqual(answer(f"writ {typed}\t\x01show \n"), f"writ {expected}")

    def test_completion_in_bash(self):
        self.check_at_a_terminal(["bash", "--norc", "-i"],
                                 f". {self.prefix}/share/bash-completion/completions/writ")

    def test_completion_in_zsh(self):
        self.check_at_a_terminal(
            ["zsh", "-f", "-i"],
            f"bindkey -e; fpath=({self.prefix}/share/zsh/vendor-completions $fpath); "
            "autoload compinit; compinit -u -D")

    def test_completion_in_fish(self):
        for typed, expected in self.COMPLETIONS:
            offers = self.execute("fish", "-c", f"complete -C 'writ {typed}'",
                                  env={"XDG_DATA_DIRS": str(self.prefix / "share")}).stdout
            self.assertEqual([line.split("\t")[0] for line in offers.splitlines()],
                             [] if typed == expected else expected.split()[-1:])
