"""The examples of the README, the tutorial and the guides."""
import json
import shutil

from harness import README_CHECK, write
from manual_harness import PageTest, step
from packages_harness import EXAMPLES, application, command_for
from upstream import KEY


class Readme(PageTest):
    PAGE = "README"
    NOT_RUN = {"make demo": "test_cli_examples runs the demo, and installed.FromAClone installs"}
    FILES = {**PageTest.FILES,
             ".gitignore": "*.jwt\nnode_modules\n",
             "package.json": json.dumps({"scripts": {"test": "check"}})}

    def setUp(self):
        super().setUp()
        write(self.repo / "node_modules/.bin/check", README_CHECK % "touch ready", 0o755)

    @step("writ agent")
    def agent(self, example):
        """test_agent_days has the real ones, and the first use at a terminal."""
        write(self.home / ".local/bin/claude", "#!/bin/sh\ngit commit --allow-empty -m Fix", 0o755)
        self.writ("secret", "set", "anthropic", input=KEY)
        self.assertIn("writ worktree merge fix", self.type(example))

    @step("writ token revoke")
    def revoke(self, example):
        self.assert_published("api", "Add paging")
        self.wait_until((self.worktree("web") / "ready").exists, "npm runs")
        self.assertIn("ended 1 run", self.type(example))


class Install(PageTest):
    PAGE = "install"
    NOT_RUN = {
        "deploy/install-deps.sh": "installed.FromAClone and installed.FromTheDeb, without sudo",
        "writ server stop\nsystemctl": "it needs a running systemd",
        "sudo chown": "it needs root and a running systemd",
        "WRIT_TLS=": "it needs Docker's engine",
    }

    @step("WRITD_OPTIONS=")
    def options(self, example):
        for name in "fullchain.pem", "key.pem":
            write(self.scratch / "etc/writ/tls" / name, (self.repo / name).read_text())
        self.own_etc()
        self.start_writd(example._replace(text=example.text + "exec writd $WRITD_OPTIONS"))
        self.assertEqual(self.writ_json("server", "info")["listen"], ["https://[::]:8470"])


class Tutorial(PageTest):
    PAGE = "tutorial"

    @step("mkdir -p ~/shop")
    def begin_with_nothing(self, example):
        shutil.rmtree(self.repo)
        self.type(example)


class Orchestrators(PageTest):
    PAGE = "orchestrators"

    def setUp(self):
        super().setUp()
        self.application = application(self)
        write(self.repo / "fix", '#!/bin/sh\necho fixed >> "src/$1/$1.js"\n', 0o755)
        self.git("add", "fix")
        self.git("commit", "-qm", "Add a fixer")

    def lead_and_workers(self, example, name):
        self.assertTrue((EXAMPLES / name).read_text().endswith(example.text))
        program = shutil.copy(EXAMPLES / name, self.application)
        parts = "billing", "cart", "search"
        self.assertEqual(self.execute(*command_for(program)).stdout,
                         "".join(f"published 1 on writ/{part}\n" for part in parts))
        for part in parts:
            self.assertEqual(self.git("diff", "--name-only", "main", f"writ/{part}"),
                             f"src/{part}/NOTES")
        self.assertEqual([token["actor"] for token in self.writ_json("token", "list")["tokens"]],
                         ["admin"])

    @step("import writ")
    def in_python(self, example):
        self.lead_and_workers(example, "orchestrator.py")

    @step("writ-sdk")
    def in_node(self, example):
        self.lead_and_workers(example, "orchestrator.mjs")

    @step("--report ~/api.json")
    def one_worker(self, example):
        self.type(example)
        report = json.loads((self.home / "api.json").read_text())
        self.assertEqual(report["publish"]["status"], "published")

    @step('"workers"')
    def plan(self, example):
        write(self.repo / "plan.json", example.text)

    @step("writ worktree update")
    def update(self, example):
        self.type(example)
        self.assertEqual(self.git("log", "-2", "--format=%s", "writ/web"),
                         "Fix the web\nAdd paging")

    @step("--join")
    def join(self, example):
        self.assertIn("README.md", self.type(example))


class Packages(PageTest):
    PAGE = "packages"
    NOT_RUN = {"pip install": "it needs a registry; `make packages-installed` builds without one"}

    def setUp(self):
        super().setUp()
        self.application = application(self)

    def prints(self, example, text, name="example.py"):
        program = write(self.application / name, example.text)
        self.assertEqual(self.execute(*command_for(program)).stdout, text)

    @step("PublishRefused")
    def runs(self, example):
        self.prints(example, " writ/api\nREADME.md\n")

    @step("web.session")
    def sessions(self, example):
        self.prints(example, "paging\n")

    @step("on_approval")
    def guards(self, example):
        self.prints(example, "refunded 20\nrefused\n")

    @step("await mint")
    def node(self, example):
        self.prints(example, "refunded 20\nfalse lint is done\n\n", "example.mjs")


class Workers(PageTest):
    PAGE = "workers"

    @step("writ check")
    def check(self, example):
        self.type(example)
        other = example._replace(text=example.text.replace("src/api", "src/web"),
                                 shown="deny\n  … allows commit:src/web/paging.c; …\n")
        self.type(other)

    @step("git merge main")
    def hand_in(self, example):
        self.type(example)
        self.assert_published("api", "Add paging")

    @step("writ hook install")
    def hook(self, example):
        self.type(example)
        self.assertIn("hook claude", (self.home / ".claude/settings.json").read_text())


class Admins(PageTest):
    PAGE = "admins"

    def setUp(self):
        super().setUp()
        self.web = self.mint("web", "--deny", "exec:rm *")

    @step("--follow")
    def follow_the_log(self, example):
        follower = self.leave_running(example)
        self.sh(self.web, "rm README.md", status=126)
        self.assertIn("rm README.md", self.read_line(follower.stdout))
        follower.kill()

    @step("$EDITOR")
    def edit(self, example):
        editor = write(self.scratch / "editor", '#!/bin/sh\nsed -i s/worker-/intern-/ "$1"', 0o755)
        self.tell(self.shell, f"EDITOR={editor}")
        self.type(example)

    @step("writ policy rollback")
    def roll_back(self, example):
        self.assertIn("intern-", self.writ("policy", "show").stdout)
        self.type(example)
        self.assertIn("worker-", self.writ("policy", "show").stdout)

    @step("writd --listen")
    def serve(self, example):
        self.start_writd(example)

    @step("writ login")
    def log_in_elsewhere(self, example):
        write(self.scratch / "homes/dev/.gitconfig", (self.home / ".gitconfig").read_text())
        self.make_repo(self.scratch / "homes/dev/shop")
        self.tell(self.shell, "HOME=/home/dev; cd ~/shop")
        self.type(example, input=(self.repo / "dev-1.jwt").read_text())

    @step("writ logout")
    def log_out(self, example):
        self.assertIn("dev-1", self.writ("audit", "--kind", "token.mint", "--limit", "1").stdout)
        self.type(example)
