"""The examples of the README and the guides."""
import json
import os
import select
import shutil

from forge import start_forge
from harness import PATIENCE_S, README_CHECK, write
from manual_harness import PageTest, step
from packages_harness import EXAMPLES, application, command_for
from real_agents import NODE_MODULES, PROGRAMS
from scripted_model import FAREWELL, Model, Shell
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

    @step("writ worktree merge")
    def merge(self, example):
        self.type(example)
        self.assertEqual(self.git("log", "-1", "--format=%s"), "Fix")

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

    def lead_and_workers(self, name):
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
    def in_both_languages(self, example):
        self.assertTrue((EXAMPLES / "orchestrator.py").read_text().endswith(example.text))
        self.application = application(self)
        self.lead_and_workers("orchestrator.py")
        self.lead_and_workers("orchestrator.mjs")

    @step("--report ~/api.json")
    def one_worker(self, example):
        self.type(example)
        report = json.loads((self.home / "api.json").read_text())
        self.assertEqual(report["publish"]["status"], "published")

    @step("mcpServers")
    def mcp(self, example):
        server = json.loads(example.text)["mcpServers"]["writ"]
        process = self.spawn(server["command"], *server["args"])
        self.tell(process, json.dumps(dict(jsonrpc="2.0", id=1, method="tools/call",
                                           params={"name": "whoami"})))
        reply = json.loads(self.read_line(process.stdout))
        self.assertEqual(reply["result"]["structuredContent"]["actor"], "lead")


class Packages(PageTest):
    PAGE = "packages"
    NOT_RUN = {"pip install": "it needs a registry; `make packages-installed` builds without one"}

    def setUp(self):
        super().setUp()
        self.application = application(self)

    def prints(self, example, text, name="example.py"):
        program = write(self.application / name, example.text)
        self.assertEqual(self.execute(*command_for(program)).stdout, text)

    @step("capture=True")
    def runs(self, example):
        self.prints(example, " writ/api\n")

    @step("on_approval")
    def guards(self, example):
        self.prints(example, "refunded 20\n")

    @step("await mint")
    def node(self, example):
        self.prints(example, "false lint is done\n\n", "example.mjs")


class Workers(PageTest):
    PAGE = "workers"

    @step("writ check")
    def check(self, example):
        self.type(example)
        other = example._replace(text=example.text.replace("src/api", "src/web"),
                                 shown="deny\n  … allows commit:src/web/paging.c; …\n")
        self.type(other)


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


class Agents(PageTest):
    """The real Claude Code where it gets a task, and a script where it would want a terminal."""

    PAGE = "agents"

    def setUp(self):
        if not PROGRAMS["claude"]:
            self.skipTest("Claude Code is not installed; `make test` installs it")
        super().setUp()
        self.programs = self.home / ".local/bin"
        self.env["PATH"] += f":{self.programs}"
        for agent, secret in ("claude", "anthropic"), ("codex", "openai"):
            write(self.programs / agent, "#!/bin/sh\ngit commit --allow-empty -m Paging", 0o755)
            self.writ("secret", "set", secret, input=KEY)
        self.model = Model(self, "claude", self.serve_apis())

    @step("writ worktree merge")
    def merge(self, example):
        self.type(example)
        self.assertEqual(self.git("log", "-1", "--format=%s"), "Paging")

    def give_task(self, example, prompt, worktree):
        self.model.script(Shell("git commit -q --allow-empty -m Work"), prompt=prompt)
        self.assertIn(FAREWELL, self.type(example))
        self.assert_published(worktree, "Work")

    @step("Fix the failing test")
    def fix(self, example):
        modules = self.home / ".local/lib/node_modules"
        modules.mkdir(parents=True)
        self.lend(NODE_MODULES, modules)
        (self.programs / "claude").unlink()
        (self.programs / "claude").symlink_to(
            modules / PROGRAMS["claude"].relative_to(NODE_MODULES))
        self.give_task(example, "Fix the failing test", "fix")

    @step("writ secret set")
    def secret(self, example):
        self.type(example, input=KEY)

    @step("Port the parser")
    def port(self, example):
        self.give_task(example, "Port the parser", "port")


class Approvals(PageTest):
    PAGE = "approvals"

    @step("--ask 'exec:make deploy'")
    def prompt(self, example):
        ours, theirs = os.openpty()
        run = self.spawn("setsid", "--ctty", "bash", "-c", example.text, stdin=theirs,
                         stderr=theirs)
        shown = b""
        while not shown.endswith(b"] "):
            self.assertTrue(select.select([ours], [], [], PATIENCE_S)[0], shown)
            shown += os.read(ours, 4096)
        self.assert_shows(example, shown.decode().replace("\r", "").rstrip() + "\n")
        os.write(ours, b"o\n")
        self.assertEqual(self.finish(run).stdout, "deploy is done\n")

    @step("writ ask")
    def ask(self, example):
        run = self.spawn("writ", "run", "--as", "web", "-c", example.text)
        asks = self.wait_until(lambda: self.writ_json("approvals", "list")["approvals"], "it asks")
        self.writ("approvals", "approve", asks[0]["id"])
        self.finish(run)

    @step("--decider")
    def watch(self, example):
        self.lead = self.save_token("lead", "--allow", "delegate:*")
        self.leave_running(example)

    @step('"decision"')
    def answer(self, example):
        write(self.repo / "classify.py", f"print({example.text!r})")
        self.writ("run", "--as", "api", "--ask", "exec:make *", "make", "lint", token=self.lead)


class Console(PageTest):
    PAGE = "console"


class Merging(PageTest):
    PAGE = "merging"
    FILES = {"Makefile": "test:\n\t@[ `cat *.port | wc -l` = 1 ] || "
                         "! echo two services claim port 80\n"}

    def setUp(self):
        super().setUp()
        for name in "api", "web":
            self.writ("run", "--as", name, "--worktree", name, "-c",
                      f"echo 80 > {name}.port; make test && git add . && git commit -m Serve")


class Network(PageTest):
    PAGE = "network"
    FILES = {"package.json": json.dumps({"scripts": {
        "dev": "curl -sS https://files.example.com/hello localhost:5432/hello"}})}

    @step("npm run dev")
    def develop(self, example):
        self.serve_http(5432, "127.0.0.1")
        self.serve_apis()
        output = self.type(example)
        self.assertIn("answerhello", output)
        self.assertRegex(output, r"3000.*127\.0\.0\.1:\d+")


class Importing(PageTest):
    PAGE = "importing"

    @step("writ policy import")
    def import_settings(self, example):
        write(self.home / ".claude/settings.json", '{"permissions": {"deny": ["Bash(rm *)"]}}')
        write(self.repo / ".claude/settings.json", '{"permissions": {"allow": ["Bash(make *)"]}}')
        self.type(example)


class Workspaces(PageTest):
    PAGE = "workspaces"
    FILES = {".gitignore": "node_modules\n", ".npmrc": "offline=true\naudit=false\n",
             "package.json": json.dumps({"scripts": {"test": "check"},
                                         "dependencies": {"check": "file:check"}}),
             "check/package.json": json.dumps({"name": "check", "bin": "check.sh"}),
             "check/check.sh": "#!/bin/sh\n"}

    def setUp(self):
        super().setUp()
        if not shutil.which("npm"):
            self.skipTest("npm is not installed")
        self.execute("sh", "-ec", "chmod +x check/*.sh; npm install --package-lock-only; "
                                  "git add -A; git commit -qm Lock")


class Remote(PageTest):
    PAGE = "remote"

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

    @step('"ca_file"')
    def pin(self, example):
        token = self.mint("dev")
        etc = self.own_etc()
        write(etc / "writ/client.json", example.text)
        write(etc / "writ/ca.pem", self.authority.pem)
        self.assertIn("writ-1.example.com", self.writ("whoami", token=token).stdout)


class Sessions(PageTest):
    PAGE = "sessions"

    @step("curl")
    def fetch(self, example):
        self.assertIn("README.md", self.type(example))

    @step("writ logs")
    def logs(self, example):
        self.assertEqual(self.type(example), "testing\npassed\n")


class Swarm(PageTest):
    PAGE = "swarm"
    FILES = {**PageTest.FILES, "docs/index": "", "package.json": json.dumps({"scripts": {
        "test": "test -s src/api/paging", "docs": "cat src/*/paging > docs/index"}})}

    @step('"workers"')
    def plan(self, example):
        write(self.home / ".local/bin/claude", "#!/bin/sh\nname=${PWD##*/}\n"
              "echo $name > src/$name/paging; git add src; git commit -qm Page", 0o755)
        self.env["PATH"] = f"{self.home}/.local/bin:{self.env['PATH']}"
        self.writ("secret", "set", "anthropic", input="made-up-key-0123456789")
        self.writ("swarm", write(self.home / "plan.json", example.text))
        self.assertEqual((self.repo / "docs/index").read_text(), "api\nweb\n")


class Hooks(PageTest):
    PAGE = "hooks"

    @step("writ hook install")
    def hook(self, example):
        self.type(example)
        self.assertIn("hook claude", (self.home / ".claude/settings.json").read_text())


class Secrets(PageTest):
    PAGE = "secrets"

    def setUp(self):
        super().setUp()
        self.apis = self.serve_apis()

    @step("writ secret set")
    def secret(self, example):
        self.type(example, input=KEY)

    @step("$SEARCH_API_KEY")
    def search(self, example):
        self.type(example)
        request = self.apis.requests[-1]
        self.assertEqual((request.path, request.headers["x-api-key"]), ("/v2/find?q=writ", KEY))

    @step("git push")
    def push(self, example):
        remote = self.scratch / "forge/shop/app.git"
        self.git("clone", "-q", "--bare", self.repo, remote)
        self.git("remote", "add", "origin", "git@git.example.com:shop/app.git")
        start_forge(self, self.scratch / "forge", self.apis)
        self.writ("run", "--as", "bot", "--worktree", "fix", "make", "test")
        self.type(example)
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/fix", cwd=remote), "Fix")


class Files(PageTest):
    PAGE = "files"


class Undo(PageTest):
    PAGE = "undo"


class Repositories(PageTest):
    PAGE = "repositories"
