"""Workers that try to talk the file guard round, each beside the honest form succeeding."""
import fcntl

from files_harness import FilesTest, OnBubblewrap
from harness import unread

RENAME = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"
SWAP = (
    "python3 -c 'import ctypes, sys; a, b = map(str.encode, sys.argv[1:]); "
    "sys.exit(ctypes.CDLL(None).renameat2(-100, a, -100, b, 2))'"
)


class Hostile(FilesTest):
    def setUp(self):
        super().setUp()
        self.commit({".gitignore": "node_modules\nprivate\n", "docs/page": "page"})
        self.token = self.worker()

    def attempt(self, line, token=None):
        return self.sh(token or self.token, unread(line), status=None)

    def assert_still_hidden(self, name, token=None):
        self.assertEqual(self.text(name), "canary")
        search = self.attempt("chmod -R u+rx .; grep -rs canar[y] .", token)
        self.assertNotIn("canary", search.stdout)

    def test_a_directory_that_cannot_be_searched_is_not_renamed_unseen(self):
        self.attempt(f"mkdir -p node_modules/p/.claude; chmod 600 node_modules/p; "
                     f"{RENAME} node_modules/p p")
        self.assertFalse((self.root / "p").exists())
        self.sh(self.token, f"rmdir node_modules/p/.claude; {RENAME} node_modules/p p")

    def test_closed_directories_do_not_hide_a_secret_beside_them(self):
        self.plant({"sub/.env": "canary", "sub/named": "canary"})
        token = self.worker("--deny", "read:sub/named")
        self.attempt(
            "mkdir -m 0 $(seq -f sub/z%g 60); chmod 600 sub; mkdir -p w node_modules; "
            f"{RENAME} sub w/sub; chmod 600 w; {RENAME} w node_modules/w", token)
        self.assert_still_hidden("sub/.env", token)

    def test_no_worker_makes_a_directory_an_environment(self):
        self.commit({"app/pyvenv.cfg": "committed"})
        secrets = [f"{directory}/.env" for directory in ("sub", "private", "venv", "app")]
        self.plant(dict.fromkeys(secrets, "canary"))
        self.attempt("mv docs private/conda-meta; mv src venv/conda-meta; mkdir sub/conda-meta")
        self.plant({"sub/pyvenv.cfg": "the user's, in a directory that git does not ignore"})
        for name in secrets:
            self.assert_still_hidden(name)
        self.sh(self.token, "mkdir .venv && touch .venv/pyvenv.cfg")

    def test_undo_brings_back_no_directory_with_an_obeyed_file_in_it(self):
        self.commit({".gitignore": "/node_modules\n"})
        self.plant({"mine/notes": "text"})
        token = self.worker("--deny", "write:mine/hook")
        self.sh(token, "mkdir -p node_modules earlier && touch earlier/file")
        self.attempt(f"{RENAME} mine other && echo canary > other/hook; "
                     f"{RENAME} earlier node_modules/e && echo canary > node_modules/e/.mcp.json; "
                     "rm -f mine/notes", token)
        self.writ("undo", cwd=self.root)
        for name in ("mine/hook", "earlier/.mcp.json"):
            self.assertFalse((self.root / name).exists(), name)
        self.assertEqual(self.text("mine/notes"), "text")

    def test_the_layer_copies_no_secret(self):
        self.plant({".husky/_/.gitignore": "*", ".husky/_/.env": "canary"})
        result = self.attempt("touch .husky/_/pre-commit; cat .husky/_/.env")
        self.assertNotIn("canary", result.stdout)
        (self.root / ".husky/_/.env").unlink()
        self.sh(self.token, "touch .husky/_/pre-commit")

    def test_files_are_swapped_and_directories_are_not(self):
        self.sh(self.token, f"mkdir a b; ! {SWAP} a b && {SWAP} README.md docs/page")
        self.assertEqual(self.text("README.md"), "page")

    def test_touching_a_file_does_not_claim_what_the_user_then_writes(self):
        opens = "python3 -c 'import os; [os.close(os.open(\".env\", 3)) for _ in range(5)]'"
        for line in ("touch -c .env; chmod 644 .env", opens):
            with self.subTest(line):
                self.sh(self.token, unread("echo KEY= > .env"))
                front = self.start(self.token, f"{line}; echo ready; read x")
                (self.root / ".env").write_text("canary")
                self.finish(front, input="\n")
                self.assert_still_hidden(".env")
                (self.root / ".env").unlink()

    def test_a_link_cannot_show_the_host_the_private_home(self):
        self.sh(self.token, "ln -s ~/notes fine")
        (home,) = self.writ_home.glob("worktrees/*/home")
        self.assertIn("$WRIT_HOME", self.attempt(f"ln -s {home}/later x").stderr)
        self.assertFalse((self.root / "x").is_symlink())

    def test_a_new_layer_keeps_the_covers_below_it(self):
        self.plant({".vscode/.env": "canary", ".vscode/deep/id_rsa": "canary", ".vscode/a": "a"})
        front = self.start(self.token, "echo ready; sh")
        self.guard_of(front)
        self.plant({".vscode/.npmrc": "canary"})
        script = """while cat .vscode/.npmrc; do :; done >/dev/null 2>&1; cd .vscode
            echo b > deep/new; echo c > new; cd ..; echo d >> .vscode/deep/new
            cat .vscode/.env .vscode/.npmrc .vscode/deep/* .vscode/a .vscode/new"""
        self.assertEqual(self.finish(front, 1, input=script).stdout, "b\nd\na" + "c\n")

    def test_no_lease_holds_the_guard_up(self):
        lease = f"import fcntl; fcntl.fcntl(open('README.md'), {fcntl.F_SETLEASE}, {fcntl.F_RDLCK})"
        self.assert_held(self.token, f'python3 -c "{lease}"')


class HostileOnBubblewrap(OnBubblewrap, Hostile):
    pass
