"""Runs on a host where the listener is taken, so that there can be no file guard."""
import json

from files_harness import FilesTest
from harness import write

# Holds a listener for a filter that traps nothing, as an outer sandbox would, and runs a command.
OUTER = """
import ctypes, os, struct, subprocess, sys
libc = ctypes.CDLL(None)
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
program = struct.pack("HP", 1, ctypes.addressof(allow))
libc.prctl(38, 1, 0, 0, 0)
assert libc.syscall({"x86_64": 317, "aarch64": 277}[os.uname().machine], 1, 8, program) >= 0
sys.exit(subprocess.call(sys.argv[1:]))
"""


class Unwatched(FilesTest):
    def within(self, *arguments, **options):
        outer = write(self.scratch / "outer.py", OUTER)
        return self.execute("python3", outer, "writ", *arguments, **options)

    def test_doctor_says_so_and_a_trace_is_refused(self):
        token = self.worker()
        checks = json.loads(self.within("doctor", "--json").stdout)["checks"]
        self.assertIn(("file guard", False), [(check["name"], check["ok"]) for check in checks])
        result = self.within("run", "--trace", "true", token=token, status=125)
        self.assertIn("needs the file guard", result.stderr)

    def test_mounts_hold_what_exists_and_the_rest_is_reported(self):
        self.commit({".vscode/tasks.json": "{}"})
        self.plant({".env": "canary", "notes": "notes", "other": "other"})
        script = """cat .env; echo x > .vscode/tasks.json; echo x > .vscode/new
            mkdir -p .claude; echo x > .claude/settings.json; echo x > .mcp.json; rm notes"""
        run = ("run", "--report", self.report, "sh")
        result = self.within(*run, token=self.worker(), input=script)
        self.assertEqual(json.loads(self.report.read_text())["file_guard"], "mounts")
        self.assertEqual((result.stdout, self.denials()), ("", ["write:.mcp.json"]))
        self.assertEqual([path.name for path in self.root.glob(".[vc]*/*")], ["tasks.json"])
        self.assertEqual(self.text(".vscode/tasks.json"), "{}")

        self.plant({"other": "edited since"})
        self.writ("undo", cwd=self.root)
        self.assertEqual((self.text("notes"), self.text("other")), ("notes", "edited since"))
