"""The first examples of the manual, and the plan and the demo in docs/examples."""
import re
from pathlib import Path

from harness import WritTest, write

EXAMPLES = Path(__file__).resolve().parents[3] / "docs/examples"


class Examples(WritTest):
    def assert_both_published(self):
        for part in ("api", "web"):
            self.assertEqual(self.git("diff", "--name-only", "main", f"writ/{part}"),
                             f"src/{part}/NOTES")
            self.writ("verify", f"main..writ/{part}")
            self.assertEqual(self.writ_json("token", "list", "--actor", part)["tokens"], [])

    def test_one_worker(self):
        self.commit({"Makefile": "test:\n\techo paging >> src/api/api.c\n"})
        self.writ("run", "--as", "api", "--worktree", "api", "--own", "src/api/**",
                  "-c", 'make test && git commit -am "Add paging"')
        self.assertEqual(self.git("log", "--format=%s", "main..writ/api"), "Add paging")
        self.assertEqual(self.git("show", "writ/api:src/api/api.c"), "api\npaging")
        self.assertEqual(self.git("status", "--porcelain", cwd=self.worktree("api")), "")

    def test_an_admin_stops_an_orchestrator_and_its_sub_agent(self):
        self.commit({"test.js": "console.log('ready'); setInterval(() => {}, 1000);\n"})
        write(self.repo / "lead.jwt", self.mint("lead", "--allow", "delegate:*", "--ttl", "2h"))
        write(self.repo / "web.jwt", self.mint("web", "--token-file", "lead.jwt", "--worktree",
                                               "web", "--own", "src/web/**"))
        marker = str(self.scratch / "marker")
        worker = self.spawn("writ", "run", "--token-file", "web.jwt", "--",
                            "node", "test.js", marker)
        self.assertEqual(self.read_line(worker.stdout), "ready")

        def node_is_alive():
            found = self.execute("sh", "-c", "cat /proc/[0-9]*/cmdline", status=None).stdout
            words = f"node\0test.js\0{marker}"
            return found.count(words) > found.count(f"--\0{words}")  # those are `writ run`

        self.assertTrue(node_is_alive())
        self.writ("token", "revoke", "--actor", "lead")
        self.assertFalse(node_is_alive())
        self.assertIn("revoked", self.finish(worker, 124).stderr)

    def test_the_plan(self):
        self.assertIn("3 of 3 succeeded", self.writ("swarm", EXAMPLES / "plan.json").stdout)
        self.assert_both_published()

    def test_the_demo(self):
        result = self.execute(EXAMPLES / "demo.sh", env={"WRIT_TOKEN": "unrelated"})
        self.assertIn("[exit 124]", result.stdout)
        self.assertEqual(sorted(path.name for path in self.home.iterdir()),
                         [".gitconfig", "project"])

    def test_the_readmes_picture_is_what_the_programs_print(self):
        pictures = (self.execute(EXAMPLES / "record.py").stdout,
                    (EXAMPLES.parent / "session.svg").read_text())
        self.assertEqual(*(re.sub("[0-9a-f]{12,}", "ID", picture) for picture in pictures),
                         "run: docs/examples/record.py > docs/session.svg")
