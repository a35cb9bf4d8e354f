"""The conformance suite on the backends that use namespaces, choosing one, and showing one."""
import importlib
import json
import re
import shutil
import unittest
from pathlib import Path

from conformance import Conformance
from harness import WritTest, write

HERE = Path(__file__).resolve().parent
NEEDS_BWRAP = unittest.skipUnless(shutil.which("bwrap"), "bubblewrap is not installed")


class NativeTest(Conformance, WritTest):
    BACKEND = "native"


@NEEDS_BWRAP
class BubblewrapTest(Conformance, WritTest):
    BACKEND = "bubblewrap"

    def test_14_joining(self):
        """refuses the run, but can be joined"""
        token = self.worker()
        host = self.start(token, "echo ready; read x")
        (run,) = self.api("GET", "/v1/runs", token)["runs"]
        self.assert_unsupported(token, "--join", "--join", run["id"])
        self.sh(token, "true", "--join", run["id"], "--backend", "native")
        self.finish(host, input="\n")


class TableTest(unittest.TestCase):
    def test_the_table_in_the_manual_is_the_suites(self):
        for path in HERE.glob("test_backends_*.py"):
            importlib.import_module(path.stem)
        pending, columns = [Conformance], []
        while pending:
            found = pending.pop(0).__subclasses__()
            pending += found
            columns += [kind for kind in found if getattr(kind, "BACKEND", None)]
        columns.sort(key=lambda kind: (kind.__module__ != __name__, kind.COLUMN is not None))

        rows = [["", *(kind.COLUMN or f"`{kind.BACKEND}`" for kind in columns)]]
        rows.append(["---"] * len(rows[0]))
        by_all = ""
        for name, test in sorted(vars(Conformance).items()):
            if name.startswith("test_"):
                own = [getattr(kind, name) for kind in columns]
                cells = ["yes" if it is test else it.__doc__ for it in own]
                if set(cells) == {"yes"}:
                    by_all += f"- {test.__doc__}.\n"
                else:
                    rows.append([test.__doc__, *cells])
        table = f"these:\n\n{by_all}\nThey differ in these:\n\n"
        table += "".join(f"| {' | '.join(row)} |\n" for row in rows)
        manual = (HERE.parents[2] / "docs/reference/backends.md").read_text()
        self.assertTrue(table in manual, f"docs/reference/backends.md should have:\n{table}")


class ChoosingTest(WritTest):
    def chosen(self, token, *prefix):
        report = self.scratch / "report.json"
        self.execute(*prefix, "writ", "run", "--report", report, "--", "true", token=token)
        document = json.loads(report.read_text())
        return document["backend"], document.get("backend_reason", "")

    @NEEDS_BWRAP
    def test_the_first_that_the_token_allows_and_that_works(self):
        token = self.mint("worker")
        self.assertEqual(self.chosen(token), ("native", ""))
        self.assertEqual(
            self.chosen(self.mint("other", "--only", "sandbox:bubblewrap")), ("bubblewrap", "")
        )

        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # the leak checker cannot run under a tracer
        tracer = (
            "strace",
            "-f",
            "-o",
            "/dev/null",
            "-e",
            "inject=landlock_create_ruleset:error=ENOSYS",
        )
        backend, reason = self.chosen(token, *tracer)
        self.assertEqual(backend, "bubblewrap")
        self.assertIn("Landlock is not available", reason)

    @NEEDS_BWRAP
    def test_doctor_proves_each_backend(self):
        checks = {check["name"]: check for check in self.writ_json("doctor")["checks"]}
        for name in ("native backend", "bubblewrap backend", "landlock backend"):
            self.assertTrue(checks[name]["ok"], checks[name])
            self.assertIn("canary", checks[name]["detail"])
        self.assertTrue(checks["file guard"]["ok"])


class ShowTest(WritTest):
    def setUp(self):
        super().setUp()
        self.commit({".vscode/tasks.json": "{}"})
        self.root = self.worktree("w")
        self.git("worktree", "add", "-q", "-b", "writ/w", self.root)
        write(self.root / "app/.env", "canary")

    def show(self, token, backend):
        return self.writ_json("sandbox", "show", "--backend", backend, token=token)

    def test_it_shows_the_manifest_and_spends_nothing(self):
        self.env["API_KEY"] = "canary"
        token = self.mint("worker", "--worktree", "w", "--allow", "env:API_KEY", "--max-runs", "1")
        shown = self.show(token, "native")
        kinds = {mount["path"]: mount["kind"] for mount in shown["mounts"]}
        self.assertEqual(
            [kinds[str(self.root / name)] for name in (".", "app/.env")], ["guarded", "hidden"]
        )
        self.assertIn("API_KEY", shown["variables"])
        text = self.writ("sandbox", "show", "--backend", "bubblewrap", token=token).stdout
        self.assertIn(f"--ro-bind /dev/null {self.root}/app/.env", text)
        self.assertNotIn("canary", text)
        self.writ("sandbox", "show", "--worktree", "other", token=token, status=1)
        self.sh(token, "true")

    def test_the_seatbelt_profile(self):
        odd = write(self.scratch / 'a") (allow default) ("\n\\/file', "data").parent
        token = self.mint("worker", "--worktree", "w", "--allow", f"read:{self.scratch}/a*")
        profile = self.show(token, "seatbelt")["explanation"]
        self.assertTrue(profile.startswith("(version 1)\n(deny default)\n"))
        code = re.sub(r'"(\\.|[^"\\\n])*"', "STRING", profile)
        self.assertEqual(code.count("("), code.count(")"))
        self.assertNotRegex(code, r'"|allow default|network')

        def last_rule(path):
            """Among those for whole trees, the one that decides."""
            rules = re.findall(r'^\((\w+ [^(]*) \(subpath "([^"]*)"\)\)$', profile, re.M)
            return [rule for rule, tree in rules if Path(path).is_relative_to(tree)][-1]

        closed, read, written = (
            "deny file-read* file-write*",
            "allow file-read*",
            "allow file-read* file-write*",
        )
        self.assertEqual(last_rule(self.root / "src/api/api.c"), written)
        self.assertEqual(last_rule(self.root / ".vscode/tasks.json"), read)
        self.assertEqual(last_rule("/usr/bin/git"), read)
        for path in (
            self.root / "app/.env",
            self.home / ".ssh/key",
            self.writ_home / "admin.token",
            self.repo / ".git/config",
            "/tmp/other",
        ):
            self.assertEqual(last_rule(path), closed, path)
        self.assertIn(f'(deny file-write-unlink (literal "{self.root}/app"))', profile)
        self.assertIn(f'{odd.parent}/a\\") (allow default) (\\"\\x0a\\\\"))', profile)
        self.assertIn("macOS", self.sh(token, "true", "--backend", "seatbelt", status=125).stderr)
