"""A command that would have the warden, or a container engine, act for it."""
import os
import socket

from conformance import Trials
from harness import WritTest, write
from test_backends_container import PodmanTest
from test_backends_landlock import python

FS_IOC_GETVERSION = 0x80087601
TCP_FASTOPEN_CONNECT = 30

LEND_TERMINAL = """
import os, socket, sys
os.chdir(os.environ["WRIT_TEAM_DIR"])
masters = [os.open("/dev/ptmx", os.O_RDWR) for _ in range(int(sys.argv[1]) + 1)]
door = socket.create_server("door", family=socket.AF_UNIX)
print("ready", flush=True)
socket.send_fds(door.accept()[0], [b"x"], masters[-1:])
"""

BORROW_TERMINAL = """
import fcntl, os, socket
TIOCGPTPEER = 0x5441
os.chdir(os.environ["WRIT_TEAM_DIR"])
door = socket.socket(socket.AF_UNIX)
door.connect("door")
for master in (os.openpty()[0], *socket.recv_fds(door, 1, 1)[1]):
    try:
        print(os.isatty(fcntl.ioctl(master, TIOCGPTPEER, os.O_RDWR)))
    except OSError:
        print("refused")
"""


class WardenTest(Trials, WritTest):
    BACKEND = "landlock"

    def test_a_seeded_copy_cannot_become_a_link_to_a_denied_file(self):
        self.plant({".env": "canary"})
        tool = write(self.home / ".cargo/bin/tool", "tool\n")
        script = f"""denied=$PWD/.env; cd {tool.parent}; cat tool
            rm ~/.cargo/bin; mkdir ~/.cargo/bin; ln -s $denied ~/.cargo/bin/tool
            cat tool || echo refused"""
        result = self.sh(self.worker(), "sh -s", "--home-seed", "~/.cargo/bin/tool", input=script)
        self.assertEqual(result.stdout, "tool\nrefused\n")

    def test_a_teammates_terminal_does_not_open_the_hosts_of_that_number(self):
        master, terminal = os.openpty()
        for fd in (master, terminal):
            self.addCleanup(os.close, fd)
        self.commit({"lend.py": LEND_TERMINAL, "borrow.py": BORROW_TERMINAL})
        token = self.worker("--allow", "team:t")
        number = os.path.basename(os.ttyname(terminal))
        lender = self.start(token, f"python3 lend.py {number}", "--backend", "native")
        self.assertEqual(self.sh(token, "python3 borrow.py").stdout, "True\nrefused\n")
        self.finish(lender)

    def test_a_proc_in_a_granted_directory_does_not_show_the_wardens_own(self):
        jail = write(self.scratch / "jail/secret", "canary").parent
        write(jail / "proc/placeholder", "")
        write(jail / "open", "open\n")
        token = self.worker("--allow", f"read:{jail}", "--deny", f"read:{jail}/secret")
        line = f"cat {jail}/open; cat {jail}/proc/self/comm"
        mounted = ("unshare", "-Urm", "sh", "-c", f'mount --rbind /proc {jail}/proc && "$@"', "sh")
        run = ("writ", "run", "--backend", "landlock", "-c", line)
        self.assertEqual(self.execute(*mounted, *run, token=token).stdout, "open\ncat\n")

    def test_a_file_systems_attributes_and_own_requests_are_closed(self):
        file = write(self.home / "other/file", "data")
        try:
            os.setxattr(file, "user.origin", b"canary")
        except OSError:
            self.skipTest("the scratch file system has no extended attributes")
        token = self.worker()
        self.assert_held(
            token,
            python(f'os.getxattr("{file}", "user.origin")'),
            python(f'os.listxattr("{file}", follow_symlinks=False)[0]'),
            python(f'fcntl.ioctl(open("README.md"), {FS_IOC_GETVERSION}, bytes(8))'),
        )
        self.assertEqual(self.sh(token, "cp -a src copy && ls -l copy && lsattr copy").stderr, "")

    def test_a_connection_goes_where_it_was_judged_to_go(self):
        _, port = self.listen(socket.AF_INET, ("127.0.0.2", 0))
        token = self.worker()
        # To the kernel, 0.0.0.0 is whichever address the caller has.
        for own in ('"", 0', f'"127.0.0.1", {port}'):
            peer = python(
                f"own = socket.create_server(({own})); "
                'to = ("0.0.0.0", own.getsockname()[1]); '
                'print(socket.create_connection(to, None, ("127.0.0.2", 0)).getpeername()[0])'
            )
            self.assertEqual(self.sh(token, peer).stdout, "127.0.0.1\n")
        deferred = f"socket.socket().setsockopt(socket.IPPROTO_TCP, {TCP_FASTOPEN_CONNECT}, 0)"
        self.assertIn("Protocol not available", self.sh(token, python(deferred), status=1).stderr)

    def test_ipv6_leads_only_to_its_own_listeners(self):
        try:
            _, port, *_ = self.listen(socket.AF_INET6, ("::1", 0))
        except OSError:
            self.skipTest("loopback has no IPv6 address")
        reach = (
            'own = socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True); '
            "[socket.create_connection((host, own.getsockname()[1])) "
            'for host in ("::1", "::", "::ffff:127.0.0.1", "127.0.0.1")]'
        )
        lines = [python(reach), python(f'socket.create_connection(("::1", {port}))')]
        self.assertEqual(self.succeeding(self.worker(), lines), lines[:1])

    def test_a_deny_stands_though_its_directory_is_closed_for_a_moment(self):
        self.commit({"app/.env": "canary"})
        token = self.worker("--allow", "sandbox:container")
        self.sh(token, "true")
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # the leak checker cannot run under a tracer
        self.env["WRIT_CONTAINER_ENGINE"] = str(write(self.scratch / "podman", "", 0o755))
        denied = self.worktree("w") / "app/.env"
        show = (
            *("strace", "-f", "-o", "/dev/null", "-P", denied, "-e", "inject=%%stat:error=EACCES"),
            *("writ", "sandbox", "show", "--backend"),
        )
        self.assertIn(f"none   {denied}\n", self.execute(*show, "landlock", token=token).stdout)
        result = self.execute(*show, "container", token=token, status=None)
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(f"{denied}: Permission denied", result.stderr)

    def test_a_tree_of_any_depth_in_its_tmp_is_removed(self):
        deep = python('[(os.mkdir("d"), os.chdir("d")) for _ in range(300)]')
        run = ("writ", "run", "--backend", "landlock", "-c", f"cd $TMPDIR && {deep}")
        self.execute("prlimit", "--nofile=200", *run, token=self.worker())
        self.assertEqual(list((self.writ_home / "tmp").iterdir()), [])


class LookoutTest(Trials, WritTest):
    BACKEND = "container"

    def test_a_file_that_cannot_be_watched_cannot_be_swapped_either(self):
        """The engine is a stand-in that only starts the jail."""
        self.git("worktree", "add", "-q", "-b", "writ/w", self.worktree("w"))
        file = write(self.worktree("w") / ".env", "canary", 0)
        spool = f"{self.writ_home}/tmp/*"
        init = f"exec unshare -Urpf {spool}/writ-jail contained {spool}/socket"
        token = self.worker()
        for line, status in ((f"mv {file} {file}.old; mv {file}.old {file}", 125), ("", 0)):
            engine = write(self.scratch / "podman", f"#!/bin/sh\n{line}\n{init}\n", 0o755)
            settings = {"WRIT_CONTAINER_ENGINE": engine, "WRIT_CONTAINER_RUNTIME": "other"}
            result = self.sh(token, "true", env=settings, status=status)
            self.assertEqual("changed while" in result.stderr, bool(line))


class EngineNamesTest(Trials, PodmanTest):
    BACKEND = "container"

    def test_a_name_that_the_engine_would_respell_is_not_mounted(self):
        """Its other spelling could be a link to anywhere."""
        other = write(self.home / "other/file", "canary").parent
        root = self.worktree("w")
        self.git("worktree", "add", "-q", "-b", "writ/w", root)
        token = self.worker()
        for name, respelled in (("a\r\nb", "a\nb"), (os.fsdecode(b"a\xff"), "a\ufffd")):
            denied = write(root / name / ".env", "")
            (root / respelled).symlink_to(other)
            result = self.sh(token, f"cat {other}/file", status=None)
            self.assertEqual((result.returncode, result.stdout), (125, ""), result.stderr)
            self.assertIn("rename it", result.stderr)
            denied.unlink()
        write(root / "\u00e9, =\"a\" /.env", "canary")
        self.sh(token, "! cat */.env")
