"""Each wall of the sandbox by itself, where another would hide its loss."""
import ctypes
import errno
import json
import os
import socket
import termios
import unittest

from harness import WritTest
from lesser_kernel import ABI
from processes import Tree, children

CLONE_NEWUSER, CLONE_SIGHAND = 0x10000000, 0x800
INVALID = 0x7FFFFFFF

# The kernel itself rejects each of these arguments, so no call does anything even when it passes.
UNKNOWN_CALLS = [
    ("io_uring_setup", 0, 0),
    ("keyctl", INVALID),
    ("clone3", 0, 0),
    ("socket", socket.AF_NETLINK, INVALID, socket.NETLINK_CRYPTO),
    ("socket", socket.AF_VSOCK, INVALID, 0),
    ("socketpair", socket.AF_TIPC, INVALID, 0, 0),
    ("ioctl", -1, termios.TIOCSTI),
    ("ioctl", -1, termios.TIOCLINUX),
]
REFUSED_CALLS = [
    ("clone", CLONE_NEWUSER | CLONE_SIGHAND),
    ("unshare", CLONE_NEWUSER | 1),
    ("mount", 0, 0, 0, 0, 0),
    ("chroot", 0),
    ("setns", -1, 0),
    ("umount2", 0, INVALID),
    ("open_tree", -1, 0, INVALID),
    ("mount_setattr", -1, 0, INVALID, 0, 0),
]

TRY_CALLS = """
import ctypes, json, sys
libc = ctypes.CDLL(None, use_errno=True)
for words in json.loads(sys.argv[1]):
    print(libc.syscall(*map(ctypes.c_long, words)) < 0 and ctypes.get_errno())
"""


class Walls(WritTest):
    def setUp(self):
        super().setUp()
        self.token = self.mint("worker", "--worktree", "w", "--allow", "sandbox:landlock",
                               "--allow", "sandbox:native", "--allow", "sandbox:bubblewrap")

    def inside(self, backend, *command):
        return self.writ("run", "--backend", backend, "--", *command, token=self.token).stdout

    def errors_of(self, calls, backend=None):
        number_of = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
        numbered = json.dumps([(number_of(name.encode()), *rest) for name, *rest in calls])
        command = "python3", "-c", TRY_CALLS, numbered
        output = self.inside(backend, *command) if backend else self.execute(*command).stdout
        return dict(zip(calls, map(int, output.split()), strict=True))

    def test_each_namespace_is_its_own(self):
        links = [f"/proc/self/ns/{kind}" for kind in ("user", "mnt", "pid", "net", "ipc")]
        for backend in "native", "bubblewrap":
            theirs = self.inside(backend, "readlink", *links).split()
            self.assertEqual(set(theirs) & set(map(os.readlink, links)), set(), backend)

    def test_each_family_of_calls_is_filtered(self):
        filtered = {**dict.fromkeys(UNKNOWN_CALLS, errno.ENOSYS),
                    **dict.fromkeys(REFUSED_CALLS, errno.EPERM)}
        for backend in "native", "bubblewrap":
            self.assertEqual(self.errors_of(filtered, backend), filtered, backend)
        # The host may filter some too, as a container does.
        outside = self.errors_of(filtered)
        self.assertTrue(any(outside[call] != filtered[call] for call in UNKNOWN_CALLS), outside)

    @unittest.skipIf(ABI < 6, "the landlock backend needs Linux 6.12")
    def test_the_landlock_backend_has_no_system_v_calls(self):
        calls = [("shmctl", -1, 0, 0), ("semctl", -1, 0, 0), ("msgctl", -1, 0, 0)]
        self.assertEqual(self.errors_of(calls, "landlock"), dict.fromkeys(calls, errno.ENOSYS))
        self.assertEqual(self.errors_of(calls, "native"), dict.fromkeys(calls, errno.EINVAL))

    def test_root_in_a_namespace_keeps_no_capability(self):
        show = "grep", "CapEff", "/proc/self/status"
        run = "writ", "run", "--"
        inside = self.execute("unshare", "-Ur", *run, *show, token=self.token).stdout
        self.assertEqual(int(inside.split()[1], 16), 0)
        self.assertNotEqual(self.execute("unshare", "-Ur", *show).stdout, inside)

    def test_init_is_closed_to_the_command(self):
        """The kernel gives root the files of a process that may not be inspected."""
        tree = Tree(self, front := self.start(self.token, "echo ready; read x"))
        (command,) = children(tree.init)
        owners = [os.stat(f"/proc/{pid}/environ").st_uid for pid in (tree.init, command)]
        self.assertEqual(owners, [0, os.getuid()])
        self.finish(front, input="\n")

    def test_no_mount_gives_privileges_or_devices(self):
        mounts = map(str.split, self.inside("native", "cat", "/proc/self/mountinfo").splitlines())
        options = {fields[4]: set(fields[5].split(",")) for fields in mounts}
        for path in "/usr", "/tmp", self.home, self.worktree("w"):
            self.assertLessEqual({"nosuid", "nodev"}, options[str(path)], path)
        self.assertNotIn("nodev", options["/dev/null"])
