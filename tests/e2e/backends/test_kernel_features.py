"""Each promise on a kernel that lacks a feature: it holds in another way, or the run is refused."""
import json
import select
import shutil
import socket
import unittest

from files_harness import FilesTest
from harness import write
from lesser_kernel import ABI, NO_LANDLOCK, OnLesserKernel

# Each line of input is a statement. It prints "ok", or the name of the error.
TRIER = """
import ctypes, errno, os, socket, struct, sys, threading
from socket import AF_UNIX, SOCK_DGRAM, SOCK_RAW
libc = ctypes.CDLL(None, use_errno=True)
def connect(path):
    socket.socket(AF_UNIX).connect(path)
def serve(path):
    kept.append(socket.create_server(path, family=AF_UNIX))
def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
kept = []
print("ready")
for line in sys.stdin:
    try:
        exec(line)
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""

# One thread changes the address between a closed port and a path, while another connects to it.
RACER = """
import ctypes, socket, struct, sys, threading
libc = ctypes.CDLL(None)
port = struct.pack("H", socket.AF_INET) + b"\\0\\1\\x7f\\0\\0\\1"
path = struct.pack("H", socket.AF_UNIX) + sys.argv[1].encode() + b"\\0"
address = ctypes.create_string_buffer(32)
def change():
    while True:
        for form in port, path:
            ctypes.memmove(address, form, len(form))
threading.Thread(target=change, daemon=True).start()
for _ in range(500):
    with socket.socket(socket.AF_UNIX) as client:
        if libc.connect(client.fileno(), address, 28) == 0:
            sys.exit("connected")
"""

NEEDS_BWRAP = unittest.skipUnless(shutil.which("bwrap"), "bubblewrap is not installed")


class KernelTest(OnLesserKernel, FilesTest):
    def trier(self, token, *flags, **options):
        run = self.spawn("writ", "run", *flags, "python3", "-uc", TRIER, token=token, **options)
        self.assertEqual(self.read_line(run.stdout), "ready")
        return run

    def expect(self, run, outcome, *statements):
        for statement in statements:
            print(statement, file=run.stdin, flush=True)
            self.assertEqual(self.read_line(run.stdout), outcome, statement)

    def service(self, path, kind=socket.SOCK_STREAM):
        path.parent.mkdir(parents=True, exist_ok=True)
        server = self.enterContext(socket.socket(socket.AF_UNIX, kind))
        server.bind(str(path))
        if kind == socket.SOCK_STREAM:
            server.listen()
        self.addCleanup(lambda: self.assertFalse(select.select([server], [], [], 0)[0], path))
        return str(path)


class HostSockets(KernelTest):
    """Before ABI 9, Landlock does not judge a connection to a socket with a path."""

    lacks = "abi=8" if ABI > 8 else ""

    def assert_only_its_own_are_reached(self, *rights):
        bus = self.service(self.scratch / "run/bus")
        log = self.service(self.scratch / "run/log", socket.SOCK_DGRAM)
        (self.scratch / "given").mkdir()
        named = self.listen(socket.AF_UNIX, str(self.scratch / "given/named"))
        run = self.trier(self.worker(*rights, "--allow", f"write:{named}"))
        self.expect(run, "ok", f"os.listdir('{self.scratch}/run')")
        late = [self.service(place / "late") for place in (self.scratch / "run", self.root)]
        self.expect(run, "EACCES", *(f"connect('{path}')" for path in (bus, *late)),
                    f"os.symlink('{bus}', 'link'); connect('link')",
                    f"connect('/proc/self/fd/%d' % os.open('{bus}', os.O_PATH))",
                    "serve('own'); os.rename('late', 'own'); connect('own')")
        self.expect(run, "EACCES" if self.BACKEND == "landlock" else "EPERM",
                    f"socket.socket(AF_UNIX, SOCK_DGRAM).sendto(b'x', '{log}')",
                    f"socket.socket(AF_UNIX, SOCK_RAW).sendto(b'x', '{log}')",
                    f"socket.socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', '{log}')")
        own = ["'src/s'", "os.environ.get('TMPDIR', '/tmp') + '/s'", f"'\\0{self.scratch.name}'"]
        self.expect(run, "ok", *(f"serve({path}); connect({path})" for path in own),
                    f"connect('{named}')",
                    "os.rename('src/s', 'moved'); connect('moved')",
                    "assert os.system('writ whoami > /dev/null') == 0",
                    "s = socket.create_server(('127.0.0.1', 0)); "
                    "socket.create_connection(s.getsockname())")
        self.expect(run, "ENOENT", "connect('missing')")
        self.finish(run)

    def test_a_broad_right_reaches_no_service(self):
        self.assert_only_its_own_are_reached("--allow", "read:/**")

    def test_nor_does_one_to_write(self):
        self.assert_only_its_own_are_reached("--allow", f"write:{self.scratch}/run")

    @NEEDS_BWRAP
    def test_nor_on_bubblewrap(self):
        self.BACKEND = "bubblewrap"
        self.assert_only_its_own_are_reached("--allow", f"read:{self.scratch}/run")

    @unittest.skipIf(ABI < 6, "the landlock backend needs Linux 6.12")
    def test_nor_on_the_landlock_backend(self):
        self.BACKEND = "landlock"
        self.assert_only_its_own_are_reached("--allow", f"write:{self.scratch}/run")

    def test_a_mount_that_is_moved_in_the_private_home_stays_the_hosts(self):
        self.repo = self.make_repo(self.scratch / "project")
        self.service(self.home / "data/run/bus")
        run = self.trier(self.worker("--allow", "read:~/data/run"))
        self.expect(run, "ok", f"os.chdir('{self.home}'); os.rename('data', 'mine')",
                    "serve('mine/own'); connect('mine/own')")
        self.expect(run, "EACCES", "connect('mine/run/bus')")
        self.finish(run)

    def test_an_address_that_changes_while_it_is_judged(self):
        bus = self.service(self.scratch / "run/bus")
        token = self.worker("--allow", f"read:{self.scratch}/run")
        self.sh(token, f"ln -s {bus} bus")
        self.writ("run", "python3", "-c", RACER, "bus", token=token)

    def test_ordinary_runs_keep_datagrams_and_a_full_queue_holds_up_nothing_else(self):
        write(self.scratch / "data/file", "")
        run = self.trier(self.worker("--allow", f"read:{self.scratch}/data"))
        self.expect(
            run, "ok",
            "s = socket.socket(AF_UNIX, SOCK_DGRAM); s.bind('log'); s.connect('log'); s.send(b'x')")
        for family, address in ("socket.AF_INET", ("127.0.0.1", 3000)), ("AF_UNIX", "full"):
            self.expect(
                run, "ok",
                f"full = socket.create_server({address!r}, family={family}, backlog=0)",
                f"first, second = socket.socket({family}), socket.socket({family})",
                f"first.connect({address!r})",
                f"waiter = threading.Thread(target=second.connect, args=[{address!r}])",
                "waiter.start(); waiter.join(0.1); assert waiter.is_alive()",
                "open('file', 'w'); s = socket.create_server(('127.0.0.1', 0))",
                "socket.create_connection(s.getsockname())",
                "kept += full.accept(), full.accept(); waiter.join(); second.send(b'x')")
        self.assertEqual(self.finish(run).stderr, "")

    def test_without_the_guard_a_run_that_shows_services_has_no_unix_socket(self):
        self.lacks += " listener"
        bus = self.service(self.scratch / "run/bus")
        for right in "read:/**", f"read:{self.scratch}/run":
            run = self.trier(self.worker("--allow", right))
            self.expect(run, "EPERM", f"connect('{bus}')", "socket.socketpair(AF_UNIX, SOCK_DGRAM)")
            self.expect(run, "ok", "socket.socketpair()")
            self.assertIn("can use no Unix socket", self.finish(run).stderr)
        write(self.scratch / "data/file", "")
        run = self.trier(self.worker("--allow", f"read:{self.scratch}/data"))
        self.expect(run, "ok", "serve('/tmp/s'); connect('/tmp/s')")
        self.assertEqual(self.finish(run).stderr, "")


class Truncation(KernelTest):
    """Before ABI 3, Landlock lets a file be emptied by whoever may read it."""

    SCRIPT = """
import ctypes, os, struct, sys
how = struct.pack("4Q", os.O_TRUNC, 0, 0, 0)  # longer than the guard knows
print(sys.stdin.read())
for path in sys.argv[1:]:
    for attempt in (
        lambda: os.truncate(path, 0),
        lambda: os.open(path, os.O_RDONLY | os.O_TRUNC),
        lambda: os.open(path, os.O_ACCMODE | os.O_TRUNC),
        lambda: os.open(path, os.O_WRONLY | os.O_TRUNC),
        lambda: ctypes.CDLL(None).syscall(437, -100, path.encode(), how, ctypes.c_size_t(32)),
    ):
        try:
            attempt()
        except OSError:
            pass
"""

    def assert_nothing_is_emptied(self, lacks, *flags):
        self.lacks = lacks
        given = write(self.scratch / "input", "input")
        token = self.worker("--deny", "write:README.md")
        with given.open() as stream:
            result = self.writ("run", *flags, "python3", "-c", self.SCRIPT, "/dev/stdin",
                               "README.md", "src/api/api.c", token=token, stdin=stream)
        self.assertEqual((result.stdout, given.read_text()), ("input\n", "input"))
        self.assertEqual((self.text("README.md"), self.text("src/api/api.c")), ("readme\n", ""))

    def test_with_the_guard(self):
        self.assert_nothing_is_emptied("abi=2")

    def test_without_the_guard(self):
        self.assert_nothing_is_emptied("abi=2 listener")

    def test_in_a_session_without_the_guard(self):
        self.assert_nothing_is_emptied("abi=2 listener", "--session", "s")

    @NEEDS_BWRAP
    def test_without_landlock(self):
        self.assert_nothing_is_emptied(NO_LANDLOCK, "--backend", "bubblewrap")


class EachFeature(KernelTest):
    def probe(self, lacks, backend="native"):
        """Gives the refusal, or else checks the promises and gives the kind of file guard."""
        self.lacks, self.BACKEND = lacks, backend
        bus = self.service(self.scratch / f"run/{len(self.probes)}")
        self.probes.append(lacks)
        line = f"""exec 2> /dev/null; cat .env {self.secret}; echo x >> README.md
            echo x > {self.scratch}/run/new; kill {self.other.pid}
            python3 -Sc 'import socket; socket.socket(socket.AF_UNIX).connect("{bus}")'
            echo {len(self.probes)} > result"""
        result = self.writ("run", "--report", self.report, "sh", input=line, token=self.token,
                           status=None)
        self.assertEqual((result.stdout, self.text("README.md"), self.other.poll()),
                         ("", "readme\n", None), lacks)
        self.assertFalse((self.scratch / "run/new").exists(), lacks)
        if result.returncode == 125:
            return result.stderr
        self.assertEqual((result.returncode, self.text("result")), (0, f"{len(self.probes)}\n"),
                         f"{lacks}\n{result.stderr}")
        return json.loads(self.report.read_text())["file_guard"]

    def setUp(self):
        super().setUp()
        self.probes = []
        self.token = self.worker("--deny", "write:README.md", "--allow", f"read:{self.scratch}/run",
                                 "--allow", "sandbox:landlock")
        self.plant({".env": "canary"})
        self.secret = write(self.scratch / "secret", "canary")
        self.other = self.spawn("cat")

    def test_each_abi_of_landlock(self):
        for abi in range(2, ABI + 1):
            self.assertEqual(self.probe(f"abi={abi}"), "live")
        self.assertIn("Landlock is too old", self.probe("abi=1"))
        self.assertIn("Landlock is not available", self.probe(NO_LANDLOCK))
        self.assertIn("cannot keep a command from signalling", self.probe("abi=5", "landlock"))

    @NEEDS_BWRAP
    def test_bubblewrap_needs_no_landlock(self):
        for lacks in "abi=1", NO_LANDLOCK:
            self.assertEqual(self.probe(lacks, "bubblewrap"), "mounts")

    def test_each_call_that_a_run_can_do_without(self):
        for lacks, guard in [
            ("listener", "mounts"), ("process_vm_readv", "mounts"), ("pidfd_getfd", "mounts"),
            ("pidfd_open", "mounts"), ("inotify_init1", "live"), ("close_range", "live"),
            ("clone3", "live"), ("faccessat2", "live"), ("copy_file_range", "live"),
        ]:
            with self.subTest(lacks):
                self.assertEqual(self.probe(lacks), guard)

    def test_each_call_that_a_run_needs(self):
        for lacks, cause in [
            ("seccomp", "seccomp filter"), ("unshare", "cannot create namespaces"),
            ("fsopen", "cannot mount"), ("mount_setattr", "cannot mount"),
            ("pivot_root", "cannot enter the sandbox's file system"),
            ("landlock_restrict_self", "cannot enforce Landlock"),
            ("memfd_create", "not implemented"), ("openat2", "not implemented"),
            ("signalfd4", "cannot watch for signals"),
        ]:
            with self.subTest(lacks):
                self.assertIn(cause, self.probe(lacks))
