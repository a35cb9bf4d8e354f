"""Ordinary development works inside the sandbox, with the default token and no configuration."""
import json
import os
import shutil
import tempfile
from pathlib import Path

from harness import WritTest, write

MULTIPROCESSING = """
import multiprocessing
def square(n): return n * n
if __name__ == "__main__":
    context = multiprocessing.get_context("%s")
    with context.Lock(), context.Pool(2) as pool:
        print(sum(pool.map(square, [1, 2, 3])))
"""

ASYNCIO = """
import asyncio
async def main():
    async def greet(reader, writer):
        writer.write(b"hello\\n")
        writer.close()
    server = await asyncio.start_server(greet, "localhost", 0)
    reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname()[:2])
    child = await asyncio.create_subprocess_exec("true")
    print((await reader.readline()).decode().strip(), await child.wait())
asyncio.run(main())
"""

SERVE_ON_3000 = """
import socket, sys
server = socket.create_server(("127.0.0.1", 3000))
print("ready", flush=True)
name = sys.stdin.readline()
socket.create_connection(("localhost", 3000)).sendall(name.encode())
print(server.accept()[0].recv(100).decode(), end="")
"""

# name: (shell line, its output)
EVERYDAY = {
    "git status": ("git status --short", ""),
    "git add": ("echo 1 > new && git add -A && git diff --cached --name-only", "new\n"),
    "git commit": ("git commit -qm New && git log -1 --format='%s %ae'", "New test@example.com\n"),
    "git stash": (
        "echo 2 > new && git stash -q && cat new && git stash pop -q && cat new",
        "1\n2\n",
    ),
    "git rebase": (
        "git commit -qam More && git rebase -qf main && git rev-list --count main..",
        "2\n",
    ),
    "git init": ("cd $(mktemp -d) && git init -q -b x && git commit -q --allow-empty -m 1", ""),
    "mktemp": ("f=$(mktemp) && echo kept > $f && cat $f", "kept\n"),
    "zsh here-document": ("zsh -c 'cat <<END\nhere\nEND'", "here\n"),
    "process substitution": ("bash -c 'cat <(echo fd) > /dev/stdout'", "fd\n"),
    "multiprocessing fork": ("python3 fork.py", "14\n"),
    "multiprocessing forkserver": ("python3 forkserver.py", "14\n"),
    "asyncio": ("python3 serve.py", "hello 0\n"),
    "node child": (
        "node -p \"require('child_process').execFileSync('echo', ['-n', 'c']) + ''\"",
        "c\n",
    ),
    "new pty": ("python3 -c 'import os; print(os.ttyname(os.openpty()[1]))'", "/dev/pts/0\n"),
    "compile and run": ("echo 'int main(){return 0;}' | cc -x c - -o /tmp/a && /tmp/a", ""),
    "rename and link": ("mkdir a b && touch a/f && ln a/f b/g && mv a b/ && rm -r b", ""),
    "home cache": ("mkdir -p ~/.cache/x && echo c > ~/.cache/x/c && cat ~/.cache/x/c", "c\n"),
    "who and where": ("test $(id -u) = %d && test $(nproc) -gt 0" % os.getuid(), ""),
}


class EverydayTest(WritTest):
    def test_everyday_commands_in_a_linked_worktree(self):
        self.commit(
            {
                "fork.py": MULTIPROCESSING % "fork",
                "serve.py": ASYNCIO,
                "forkserver.py": MULTIPROCESSING % "forkserver",
            }
        )
        token = self.mint("worker", "--worktree", "w")
        for name, (line, output) in EVERYDAY.items():
            with self.subTest(name):
                result = self.sh(token, line)
                self.assertEqual((result.stdout, result.stderr), (output, ""))

    def test_a_debugger_can_write_to_its_child(self):
        line = 'python3 -c \'open("/proc/self/mem", "r+b")\''
        token = self.mint("worker")
        self.sh(token, line)
        self.sh(token, "test -w /proc/sys/kernel/core_pattern", status=1)
        self.execute("unshare", "-Ur", "writ", "run", "-c", line, token=token, status=1)

    def test_ten_workers_bind_the_same_port(self):
        self.commit({"port.py": SERVE_ON_3000})
        token = self.mint("worker")
        workers = [self.start(token, "python3 port.py", "--worktree", f"w{i}") for i in range(10)]
        for i, worker in enumerate(workers):
            self.assertEqual(self.finish(worker, input=f"w{i}\n").stdout, f"w{i}\n")

    def test_toolchains_in_the_home_are_the_same_and_their_caches_private(self):
        """Stand-ins with the layouts of pyenv, rustup and nvm."""
        write(
            self.home / ".pyenv/shims/python3",
            '#!/bin/sh\nexec "$HOME/.pyenv/versions/$PYENV_VERSION/bin/python3"\n',
            0o755,
        )
        write(self.home / ".pyenv/versions/3.99/bin/python3", "#!/bin/sh\necho 3.99\n", 0o755)
        write(
            self.home / ".cargo/bin/rustup",
            "#!/bin/sh\nmkdir -p ~/.cargo/registry\n"
            "echo crate >> ~/.cargo/registry/cache\ncat ~/.rustup/settings.toml\n",
            0o755,
        )
        (self.home / ".cargo/bin/cargo").symlink_to("rustup")
        write(self.home / ".rustup/settings.toml", "1.99\n")
        write(self.home / ".nvm/versions/node/v99/bin/node", "#!/bin/sh\necho v99\n", 0o755)
        write(self.home / ".cargo/credentials.toml", "canary")
        self.env["PYENV_VERSION"] = "3.99"
        for directory in (".pyenv/shims", ".cargo/bin", ".nvm/versions/node/v99/bin"):
            self.env["PATH"] = f"{self.home / directory}:{self.env['PATH']}"

        token = self.mint("worker", "--worktree", "w")
        self.assertEqual(self.sh(token, "python3; cargo; node").stdout, "3.99\n1.99\nv99\n")
        self.assertEqual(self.sh(token, "cat ~/.cargo/registry/cache").stdout, "crate\n")
        self.assertFalse((self.home / ".cargo/registry").exists())
        self.sh(token, "cat ~/.cargo/credentials.toml", status=1)
        self.sh(token, "touch ~/.pyenv/shims/git", status=1)
        self.sh(self.mint("other", "--worktree", "x"), "cat ~/.cargo/registry/cache", status=1)

    def test_a_home_with_linked_and_dangling_dotfiles(self):
        write(self.home / "dotfiles/bashrc", "rc\n")
        (self.home / ".bashrc").symlink_to("dotfiles/bashrc")
        for name in (".pyenv", ".ssh", ".zshrc", ".aws"):
            (self.home / name).symlink_to("nowhere/at/all")
        (self.home / ".nvm").symlink_to(".nvm")
        self.sh(self.mint("worker", "--worktree", "w"), "cat README.md")
        wide = self.mint("reader", "--worktree", "w", "--allow", "read:~/**")
        self.assertEqual(self.sh(wide, "cat ~/.bashrc && touch ~/new").stdout, "rc\n")

    def test_a_repository_and_a_home_behind_links(self):
        (self.scratch / "link").symlink_to(self.home)
        self.env["HOME"] = str(self.scratch / "link")
        here = self.scratch / "link/project/src"
        token = self.mint("worker", cwd=here)
        result = self.sh(token, "pwd -P && cd && echo $HOME && pwd -P", cwd=here)
        self.assertEqual(
            result.stdout.split(), [f"{self.repo}/src", self.env["HOME"], str(self.home)]
        )

    def test_paths_with_spaces_accents_wildcards_and_stray_bytes(self):
        for name in ("mon café/my project", "a*b?[c]\\d", "caf\udce9"):
            with self.subTest(name):
                repo = self.make_repo(self.home / name)
                write(repo / ".env", "canary")
                token = self.mint("worker", cwd=repo)
                self.sh(token, "cat .env", cwd=repo, status=1)
                self.sh(
                    token,
                    "echo 1 > f && git add f && git commit -qm f",
                    "--worktree",
                    "w",
                    cwd=repo,
                )
                self.assertEqual(self.git("show", "writ/w:f", cwd=repo), "1")

    def test_a_plain_directory_under_tmp(self):
        directory = Path(tempfile.mkdtemp(dir="/tmp"))
        self.addCleanup(shutil.rmtree, directory)
        self.writ("run", "--as", "worker", "-c", "echo made > file && mktemp", cwd=directory)
        self.assertEqual([path.name for path in directory.iterdir()], ["file"])

    def test_arguments_and_streams_pass_through_unchanged(self):
        token = self.mint("worker")
        words = ["", "a b", "$HOME", "caf\udce9", "--help"]
        result = self.writ("run", "--", "printf", "%s|", *words, token=token)
        self.assertEqual(result.stdout, "|".join(words) + "|")
        data = "line\udcff\n" * 200_000
        result = self.sh(token, "cat; echo problem >&2; exit 7", input=data, status=7)
        self.assertTrue(result.stdout == data)
        self.assertEqual(result.stderr, "problem\n")

    def test_a_redirected_stream_can_be_reopened_in_its_own_mode_only(self):
        token = self.mint("worker")
        source = write(self.scratch / "in", "input\n")
        with source.open() as stdin, (self.scratch / "out").open("w") as stdout:
            self.sh(
                token,
                "cat /dev/stdin > /dev/stdout && ! echo x > /dev/stdin",
                stdin=stdin,
                stdout=stdout,
            )
        self.assertEqual((self.scratch / "out").read_text(), "input\n")
        self.assertEqual(source.read_text(), "input\n")

    def test_statuses_and_the_report(self):
        token = self.mint("worker", "--worktree", "w")
        path = self.scratch / "report.json"
        for command, status, outcome, command_exit in [
            (["true"], 0, "exited", 0),
            (["sh", "-c", "exit 42"], 42, "exited", 42),
            (["sh", "-c", "kill -TERM $$"], 143, "signaled", 143),
            (["no-such-program"], 127, "not_found", None),
            (["./README.md"], 126, "refused", None),
        ]:
            with self.subTest(command):
                self.writ("run", "--report", path, "--", *command, token=token, status=status)
                report = json.loads(path.read_text())
                self.assertEqual(
                    (report["outcome"], report["command_exit"], report["exit"]),
                    (outcome, command_exit, status),
                )
                self.assertEqual(
                    (report["backend"], report["denials"], report["hosts"]), ("native", [], [])
                )
                self.assertEqual(report["publish"]["status"], "nothing")

    def test_a_run_leaves_nothing_in_the_tree(self):
        token = self.mint("worker", "--allow", "write:out/**", "--deny", "write:absent/file")
        before = sorted(self.repo.rglob("*"))
        self.sh(token, "true")
        executor = self.start(token, "echo ready; sleep 600")
        executor.kill()
        self.finish(executor, -9)
        self.assertEqual(
            [path for path in sorted(self.repo.rglob("*")) if ".git" not in path.parts],
            [path for path in before if ".git" not in path.parts],
        )
