"""Reads the manual's pages, and follows one as its reader would."""
import collections
import os
import re
import shlex
import signal
import ssl
from pathlib import Path

from harness import GITCONFIG, write
from net_harness import SITE, NetTest, libc, mount_over
from remote_harness import Certificate
from upstream import start_upstream

ROOT = Path(__file__).resolve().parents[3]
PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*/*.md")))}
FENCE = re.compile(r"^( *)(```+|~~~+)(.*)\n((?s:.*?))^\1\2\n", re.MULTILINE)

# Each of these is this machine, in a network namespace that has no way out.
HOSTS = ["api.anthropic.com", "api.openai.com", "api.example.com", "db.example.com",
         "files.example.com", "writ.example.com", "writ-1.example.com", "writ-2.example.com",
         "git.example.com"]

# What may differ between shown and real output: an id, a time or a port, and what "…" leaves out.
ID = r"\b[0-9a-f]{8,}\b"
VARYING = re.compile(rf"({ID})|(\b\d+[hms]\b|(?<=127\.0\.0\.1:)\d+)|(^ *…$)|(…)|( +)|(.|\n)", re.M)

MNT_DETACH = 2

Block = collections.namedtuple("Block", "language text")
# A command with the output that is shown for it, or a whole block that is not for a shell.
Example = collections.namedtuple("Example", "text is_command shown", defaults=[""])


def blocks_of(page):
    return [Block(found[3], found[4]) for found in FENCE.finditer(PAGES[page].read_text())]


def is_whole(command):
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    return not command.endswith("\\\n")


def examples_in(block):
    if block.language == "sh":
        command = ""
        for line in block.text.splitlines(keepends=True):
            if is_whole(command := command + line):
                if shlex.split(command, comments=True):
                    yield Example(command, True)
                command = ""
        assert not command, f"unfinished: {command}"
    elif block.language == "console":
        before, *exchanges = re.split(r"^\$ ", block.text, flags=re.MULTILINE)
        assert not before, f"output with no command: {before}"
        for exchange in exchanges:
            command, _, shown = exchange.partition("\n")
            yield Example(command + "\n", True, shown)
    else:
        yield Example(block.text, False)


def step(words):
    """Gives a method the examples that have these words, to prepare for, run and check."""
    def mark(method):
        method.words = words
        return method
    return mark


class PageTest(NetTest):
    """Types a page's commands into one shell, in /home/me/shop. Each must print what is shown
    for it, or else succeed. A block that is not for a shell needs a `step`."""

    PAGE = None
    NOT_RUN = {}  # how a block starts, and why it is left out
    FILES = {
        **NetTest.FILES,
        ".gitignore": "*.jwt\n",
        "Makefile": "test:\n\t@echo tested >> src/api/api.c\nlint deploy:\n\t@echo $@ is done\n",
    }

    def __init_subclass__(cls):
        cls.test_examples = cls.follow

    def setUp(self):
        super().setUp()
        write(self.scratch / "homes/me/.gitconfig", GITCONFIG)
        mount_over("/home", self.scratch / "homes")
        self.home = Path("/home/me")
        self.writ_home = self.home / ".local/state/writ"
        self.env.update(HOME=str(self.home), EDITOR="true")
        self.repo = self.make_repo(self.home / "shop")

        self.authority = Certificate()
        leaf = Certificate(self.authority, HOSTS)
        self.chain_file = write(self.repo / "fullchain.pem", leaf.pem)
        self.key_file = write(self.repo / "key.pem", leaf.key_pem, 0o600)
        write(self.repo / ".git/info/exclude", "*.pem\n")
        self.cover("/etc/ssl/certs/ca-certificates.crt", self.authority.pem)
        self.cover("/etc/hosts", f"127.0.0.1 localhost\n{SITE} {' '.join(HOSTS)}\n")
        self.ids = {}
        self.count = 0

    def follow(self):
        self.shell = self.spawn("bash", "-o", "pipefail", start_new_session=True)
        self.addCleanup(os.killpg, self.shell.pid, signal.SIGKILL)
        self.addCleanup(self.end_all_runs)
        steps = {method.words: method for method in vars(type(self)).values()
                 if hasattr(method, "words")}
        unused = {*steps, *self.NOT_RUN}
        for block in blocks_of(self.PAGE):
            excuses = set(filter(block.text.startswith, self.NOT_RUN))
            unused -= excuses
            for example in () if excuses else examples_in(block):
                words = next((words for words in steps if words in example.text), None)
                unused.discard(words)
                steps.get(words, PageTest.type)(self, example)
        self.assertFalse(unused, "the page no longer has these")

    def end_all_runs(self):
        if self.server_pid():
            self.writ("token", "revoke", "--all", status=None)

    def type(self, example, input=""):
        """Runs a command, and gives what it printed."""
        self.assertTrue(example.is_command, f"no step takes this block:\n{example.text}")
        self.count += 1
        script = write(self.scratch / f"{self.count}.sh", self.with_real_ids(example.text))
        typed, printed = write(script.with_suffix(".in"), input), script.with_suffix(".out")
        self.tell(self.shell, f'(exit "${{last-0}}"); . {script} <{typed} &>{printed}; '
                              "last=$?; echo $last")
        status, output = self.read_line(self.shell.stdout), printed.read_text()
        if example.shown:
            self.assert_shows(example, output)
        else:
            self.assertEqual(status, "0", f"{example.text}{output}")
        return output

    def leave_running(self, example, **options):
        """For a command that its reader would give a terminal of its own."""
        return self.spawn("bash", "-c", example.text, **options)

    def start_writd(self, example, **options):
        server = self.leave_running(example, **options)
        self.assertIn("writd.sock", self.read_line(server.stderr))
        return server

    def with_real_ids(self, command):
        """A reader would copy the id that was printed, and not the one in the manual."""
        def real(word):
            return next((self.ids[id] for id in self.ids if id.startswith(word[0])), word[0])
        return re.sub(r"(?<=[ -])[0-9a-f]{4,}(?=\s)", real, command)

    def assert_shows(self, example, output):
        new_ids = []

        def pattern(found):
            id, number, lines, words, spaces, plain = found.groups()
            if id in self.ids:
                return self.ids[id]
            if id in new_ids:
                return f"(?P=id{id})"
            if id:
                new_ids.append(id)
                return f"(?P<id{id}>[0-9a-f]{{{len(id)}}})"
            return (r"[\dhms]+" if number else "(?s:.*)" if lines else ".*" if words
                    else " +" if spaces else re.escape(plain))

        found = re.fullmatch(VARYING.sub(pattern, example.shown), output)
        self.assertTrue(found, f"$ {example.text}{output}\nbut the page has:\n{example.shown}")
        self.ids.update({id: found[f"id{id}"] for id in new_ids})

    def serve_apis(self, *answer):
        """Stands in for the APIs among HOSTS."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.chain_file, self.key_file)
        return start_upstream(self, *answer, address=(SITE, 443), tls=context)

    def lend(self, source, target):
        """Shows a folder at another place, until the scratch directory is removed."""
        mount_over(str(target), source)
        self.addCleanup(libc.umount2, bytes(target), MNT_DETACH)

    def own_etc(self):
        """Gives an /etc that the test may write."""
        for name in "passwd", "group":
            write(self.scratch / "etc" / name, Path("/etc", name).read_text())
        self.lend(self.scratch / "etc", Path("/etc"))
        return Path("/etc")

    def save_token(self, actor, *flags):
        """Mints ACTOR.jwt in the repository."""
        token = self.mint(actor, *flags)
        write(self.repo / f"{actor}.jwt", token)
        return token

    def assert_published(self, worktree, subject):
        self.assertEqual(self.git("log", "-1", "--format=%s", f"writ/{worktree}"), subject)
