"""What a command's output does to a real terminal, which is tmux."""
import shutil
import unittest

from harness import WritTest, write
from upstream import KEY

# It sets the clipboard and the title.
REACH = r"printf 'a\033]52;c;c2V0\007\033]2;set\007\033[1mb\033[m\n'"

FULL_SCREEN = """
import curses
def main(screen):
    curses.init_pair(1, curses.COLOR_RED, curses.COLOR_BLUE)
    key = "none"
    while key != "q":
        screen.erase()
        screen.box()
        screen.addstr(3, 5, "”漢字”", curses.color_pair(1) | curses.A_BOLD)
        screen.addstr(5, 9, f"key {key}")
        key = screen.getkey()
curses.wrapper(main)
"""


@unittest.skipUnless(shutil.which("tmux"), "tmux is not installed")
class Screen(WritTest):
    def setUp(self):
        super().setUp()
        self.env.update(LANG="C.UTF-8", SHELL="/bin/sh")
        write(self.repo / "reach", f"#!/bin/sh\n{REACH}\n", 0o755)
        write(self.home / "token", self.mint("worker"))
        self.writ_run = "writ run --token-file ~/token"
        settings = write(self.scratch / "tmux.conf", "set -g set-clipboard on\n")
        self.tmux("-f", settings, "new-session", "-d", "-x100", "-y12", "exec sh")
        self.addCleanup(self.tmux, "kill-server")
        self.lines = 0

    def tmux(self, *arguments):
        return self.execute("tmux", "-u", "-S", self.scratch / "tmux", *arguments).stdout

    def screen_with(self, text):
        self.wait_until(lambda: text in self.tmux("capture-pane", "-p"), f"the screen has {text}")
        return self.tmux("capture-pane", "-pe")

    def enter(self, line):
        self.lines += 1
        self.tmux("send-keys", rf"printf '\033[2J'; {line}; echo end=$?.{self.lines}", "Enter")

    def ended(self):
        return self.screen_with(f"end=0.{self.lines}")

    def reached(self):
        return self.tmux("list-buffers", "-F#{buffer_sample}") + self.tmux("display", "-p", "#T")

    def test_no_output_reaches_the_clipboard_or_the_title(self):
        write(self.home / ".local/bin/claude", f"#!/bin/sh\n{REACH}\n", 0o755)
        detached = self.writ("run", "--token-file", self.home / "token", "--detach", "./reach")
        run, before = detached.stdout.strip(), self.reached()
        for line in (f"{self.writ_run} ./reach",
                     f"{self.writ_run} -c './reach >&2' > /dev/null",
                     f"{self.writ_run} -c './reach > /dev/tty' > /dev/null 2>&1",
                     f"{self.writ_run} --session dev ./reach",
                     f"writ attach $({self.writ_run} --detach --tty ./reach)",
                     f"writ logs --follow {run}",
                     f"writ logs {run}",
                     f"ANTHROPIC_API_KEY={KEY} writ agent claude --yes 2> /dev/null"):
            self.enter(line)
            self.assertIn("a\033[1mb", self.ended(), line)
            self.assertEqual(self.reached(), before, line)

        # A pipe gets the exact bytes, which shows that this terminal would have obeyed.
        self.enter(f"writ logs {run} | cat")
        self.ended()
        self.assertEqual(self.reached(), "set\nset\n")

    def test_a_full_screen_program_looks_as_it_does_outside(self):
        write(self.repo / "draw.py", FULL_SCREEN)
        screens = []
        for prefix in "", self.writ_run:
            self.enter(f"{prefix} python3 draw.py")
            self.screen_with("key none")
            self.tmux("send-keys", "Up")
            screens.append(self.screen_with("key KEY_UP"))
            self.tmux("send-keys", "q")
            self.assertNotIn("漢字", self.ended())
        self.assertIn("”漢字”", screens[0])
        self.assertEqual(screens[1], screens[0])
