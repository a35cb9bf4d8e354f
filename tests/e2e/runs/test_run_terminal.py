"""Runs from a real terminal, under an interactive shell."""
import codecs
import fcntl
import os
import re
import select
import struct
import termios

from harness import PATIENCE_S, WritTest, write

RAW_KEY = """
import sys, tty
tty.setraw(0)
print("press", flush=True)
print("got", ord(sys.stdin.read(1)))
"""

INJECT = """
import ctypes, termios
ioctl = ctypes.CDLL(None, use_errno=True).ioctl
results = [ioctl(0, ctypes.c_ulong(termios.TIOCSTI | high), b" ") for high in (0, 1 << 32)]
print("results", *results, "errno", ctypes.get_errno())
"""


class TerminalTest(WritTest):
    def setUp(self):
        super().setUp()
        self.master, self.slave = os.openpty()
        self.addCleanup(os.close, self.master)
        self.addCleanup(os.close, self.slave)
        self.resize(24, 200)
        self.modes = termios.tcgetattr(self.slave)
        self.unread = ""
        self.decoder = codecs.getincrementaldecoder("utf-8")()  # a read may split a character
        self.spawn(
            "setsid",
            "--ctty",
            "bash",
            "--norc",
            "--noediting",
            "-i",
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            token=self.mint("worker"),
            env={"PS1": "outer> ", "TERM": "dumb", "HISTFILE": ""},
        )
        self.expect("outer> ")

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        while not (match := re.search(pattern, self.unread)):
            self.assertTrue(
                select.select([self.master], [], [], PATIENCE_S)[0],
                f"no {pattern!r} in {self.unread!r}",
            )
            self.unread += self.decoder.decode(os.read(self.master, 65536))
        passed, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return passed

    def expect_status(self, status):
        self.expect("outer> ")
        self.assertEqual(termios.tcgetattr(self.slave), self.modes)
        self.type("echo status=$?.\n")
        self.assertEqual(self.expect(r"status=\d+\.").split("=")[-1], f"{status}.")
        self.expect("outer> ")

    def wait_for_raw(self):
        self.wait_until(
            lambda: not termios.tcgetattr(self.slave)[3] & termios.ICANON, "the terminal is raw"
        )


class Terminal(TerminalTest):
    def test_the_terminal_is_the_sandboxs_own(self):
        self.type("writ run -c 'stat -Lc device=%d: /dev/stdin; stty size < /dev/tty; exit 3'\n")
        self.assertNotIn(f"={os.fstat(self.slave).st_dev}:", self.expect(r"device=\d+:"))
        self.expect("24 200")
        self.expect_status(3)

    def test_an_interactive_shell_with_job_control(self):
        self.type("writ run -- env PS1=$'\\151nner> ' sh -i\n")
        self.expect("inner> ")
        self.type("sed -u s/ping/pong/\rping1\r")
        self.expect("pong1")
        self.type("\x1a")
        self.expect("Stopped")
        self.expect("inner> ")
        self.type("fg\rping2\r")
        self.expect("pong2")
        self.type("\x03")
        self.expect("inner> ")
        self.type("exit 5\r")
        self.expect_status(5)

    def test_raw_mode_with_and_without_the_screen(self):
        write(self.repo / "key.py", RAW_KEY)
        self.type("writ run -- python3 key.py\n")
        self.expect("press")
        self.type("\x03")
        self.expect("got 3")
        self.expect_status(0)

        self.type("writ run -- python3 key.py | cat\n")
        self.expect("press")
        self.wait_for_raw()
        self.type("a")
        self.expect("got 97")
        self.expect_status(0)

    def test_resizing(self):
        self.type(
            "writ run -c \"trap 'stty size; exit' WINCH; echo up\\$((1+1)); sleep 600 & wait\"\n"
        )
        self.expect("up2")
        self.resize(50, 132)
        self.expect("50 132")

    def test_ctrl_c(self):
        for ending in ("", " > >(cat)"):
            # Not a shell, which forgets an interrupt that comes just before it execs.
            self.type(f"writ run -- cat README.md -{ending}\n")
            self.expect("readme")
            self.type("\x03")
            self.expect_status(130)

    def test_ctrl_z_and_fg(self):
        self.type("writ run -c 'echo up$((1+1)); read line; echo got-$line'\n")
        self.expect("up2")
        self.type("\x1a")
        self.expect("Stopped")
        self.expect_status(148)
        self.type("fg\n")
        self.wait_for_raw()
        self.type("back\r")
        self.expect("got-back")
        self.expect_status(0)

    def test_a_background_run_leaves_the_keyboard_alone(self):
        self.type("writ run -c 'echo up$((1+1)); read line; echo got-$line' &\n")
        self.expect("up2")
        self.type("echo shell$((1+1)); jobs\n")
        self.expect("shell2")
        self.expect("Running")
        self.type("fg\n")
        self.wait_for_raw()
        self.type("keys\r")
        self.expect("got-keys")

    def test_lines_and_end_of_input_in_a_pipeline(self):
        self.type("writ run -c 'echo up$((1+1)); wc -l' | sed -u s/^/out-/\n")
        self.expect("out-up2")
        self.type("one\ntwo\n\x04")
        self.expect("out-2")
        self.expect_status(0)

    def test_all_output_arrives(self):
        self.type("writ run -- seq 20000\n")
        self.assertEqual(self.expect(r"\n20000\r\n").count("\n"), 20001)

    def test_it_cannot_type_into_a_terminal(self):
        write(self.repo / "inject.py", INJECT)
        self.type("writ run -- python3 inject.py\n")
        self.expect("results -1 -1")
        self.expect_status(0)
        self.type("python3 inject.py\n")
        self.assertRegex(
            self.expect(r"errno \d+\r"), "results 0 0|errno 5"
        )  # EIO: off in this kernel
