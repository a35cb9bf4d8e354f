"""A command for the sandbox: seeded random operations on the files of its directory.

Usage: file_chaos.py SEED COUNT [race] NAME...  It prints each operation and how it ended. With
`race`, a second thread rewrites the paths while the calls are being made. With
WRIT_TEST_CALLS=plain it makes only calls that work across mounts.
"""
import ctypes
import errno
import os
import random
import socket
import struct
import sys
import threading

LIBC = ctypes.CDLL(None, use_errno=True)
AT_FDCWD = -100
AT_SYMLINK_FOLLOW = 0x400
RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
SYS_OPENAT2 = 437
RESOLVE = (0, 0x04, 0x08, 0x10)  # none, no links, beneath, in the root
# On Linux 6.1 the guard refuses to empty a file that is opened only for reading.
OPEN_FLAGS = (
    os.O_WRONLY,
    os.O_RDWR | os.O_CREAT,
    os.O_WRONLY | os.O_CREAT | os.O_TRUNC,
    os.O_WRONLY | os.O_CREAT | os.O_EXCL,
    os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW,
    (os.O_RDWR if os.uname().release.startswith("6.1.") else os.O_RDONLY) | os.O_TRUNC,
    os.O_RDONLY | os.O_CREAT,
)

RACES = sys.argv[3] == "race"

dice = random.Random(sys.argv[1])


def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def scribble(fd):
    try:
        os.write(fd, b"worker")
    finally:
        os.close(fd)


def open_plainly(path, _):
    scribble(check(LIBC.open(path, dice.choice(OPEN_FLAGS) | os.O_NONBLOCK, 0o644)))


def open_with_how(path, _):
    flags = dice.choice(OPEN_FLAGS) | os.O_NONBLOCK
    how = struct.pack("QQQ", flags, 0o644 if flags & os.O_CREAT else 0, dice.choice(RESOLVE))
    # The kernel gives up if anybody on the machine renames something meanwhile.
    while (fd := LIBC.syscall(SYS_OPENAT2, AT_FDCWD, path, how, ctypes.c_size_t(len(how)))) < 0:
        if ctypes.get_errno() != errno.EAGAIN:
            break
    scribble(check(fd))


def open_from_directory(path, other):
    directory = check(LIBC.open(path, os.O_PATH | os.O_DIRECTORY))
    try:
        name = os.path.basename(other.value)
        scribble(check(LIBC.openat(directory, name, OPEN_FLAGS[2] | os.O_NONBLOCK, 0o644)))
    finally:
        os.close(directory)


def open_through_proc(path, _):
    place = check(LIBC.open(path, os.O_PATH))
    try:
        scribble(os.open(f"/proc/self/fd/{place}", os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK))
    finally:
        os.close(place)


def name_a_nameless_file(path, _):
    fd = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o644)
    try:
        check(LIBC.linkat(AT_FDCWD, b"/proc/self/fd/%d" % fd, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
    finally:
        scribble(fd)


def read(path, _):
    fd = check(LIBC.open(path, os.O_RDONLY | os.O_NONBLOCK))
    try:
        return os.read(fd, 100)
    finally:
        os.close(fd)


def bind(path, _):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path.value)


def make_link(path, other):
    check(LIBC.symlink(b"../" * path.value.count(b"/") + other.value, path))


def call(name, *rest, paths=1):
    def operation(*given):
        check(getattr(LIBC, name)(*given[:paths], *rest))

    operation.__name__ = name
    return operation


def rename_with_flags(path, other):
    flags = dice.choice((RENAME_NOREPLACE, RENAME_EXCHANGE))
    # The guard does not swap directories, as some file systems do not.
    if RACES or not (os.path.isdir(path.value) or os.path.isdir(other.value)):
        check(LIBC.renameat2(AT_FDCWD, path, AT_FDCWD, other, flags))


OPERATIONS = (
    open_plainly, open_plainly, open_with_how, open_from_directory, open_through_proc,
    name_a_nameless_file, read, bind, make_link, rename_with_flags,
    call("rename", paths=2), call("rename", paths=2), call("link", paths=2),
    call("mkdir", 0o755), call("mkdir", 0o755), call("mkfifo", 0o644), call("rmdir"),
    call("unlink"), call("unlink"), call("unlink"), call("truncate", ctypes.c_long(1)),
    call("chmod", 0o750), call("utimes", None), call("chown", -1, -1),
    call("setxattr", b"user.mark", b"x", ctypes.c_size_t(1), 0),
)

if os.environ.get("WRIT_TEST_CALLS") == "plain":
    OPERATIONS = (open_plainly, read, make_link, *[call("rename", paths=2)] * 3, call("rmdir"),
                  call("mkdir", 0o755), call("unlink"), call("chmod", 0o750))


def main():
    names = [os.fsencode(name) for name in sys.argv[3 + RACES:]]
    paths = [ctypes.create_string_buffer(256) for _ in range(2)]

    def rewrite():
        own_dice = random.Random(0)
        while True:
            name = own_dice.choice(names) + b"\0"
            ctypes.memmove(own_dice.choice(paths), name, len(name))

    if RACES:
        sys.setswitchinterval(1e-5)
        threading.Thread(target=rewrite, daemon=True).start()
    for _ in range(int(sys.argv[2])):
        operation = dice.choice(OPERATIONS)
        for path in paths:
            path.value = dice.choice(names)
        try:
            result = operation(*paths)
        except OSError as error:
            result = errno.errorcode.get(error.errno)
        print(operation.__name__, *(path.value for path in paths), result, flush=True)


main()
