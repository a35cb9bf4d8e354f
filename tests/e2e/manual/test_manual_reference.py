"""The examples of the manual's reference pages."""
import json
import os
import select
import shutil

import jwt

import postgres
from forge import start_forge
from harness import PATIENCE_S, write
from manual_harness import Example, PageTest, step
from net_harness import SITE
from real_agents import NODE_MODULES, PROGRAMS
from scripted_model import FAREWELL, Model, Shell
from upstream import KEY

LOOPBACK = Example("writd --listen 127.0.0.1:8470", True)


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

    @step("mcpServers")
    def mcp(self, example):
        write(self.home / "lead.jwt", self.mint("lead"))
        server = json.loads(example.text)["mcpServers"]["writ"]
        process = self.spawn(server["command"], *server["args"])
        self.tell(process, json.dumps(dict(jsonrpc="2.0", id=1, method="tools/call",
                                           params={"name": "whoami"})))
        reply = json.loads(self.read_line(process.stdout))
        self.assertEqual(reply["result"]["structuredContent"]["actor"], "lead")


class Api(PageTest):
    PAGE = "api"

    @step("curl")
    def check(self, example):
        self.assertIn('"decision":"allow"', self.type(example))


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


class Architecture(PageTest):
    PAGE = "architecture"
    NOT_RUN = {"writ run          the front": "it is a diagram"}


class Audit(PageTest):
    PAGE = "audit"


class Backends(PageTest):
    PAGE = "backends"
    NOT_RUN = {"WRIT_CONTAINER_RUNTIME=": "test_backends_container.GvisorTest, which needs root"}

    @step("sandbox:landlock")
    def landlock(self, example):
        self.type(example)
        self.assert_published("api", "Fix")
        self.assertIn('"backend":"landlock"', self.writ("audit", "--json").stdout)


class Cluster(PageTest):
    """PostgreSQL with TLS and a password, as db.example.com."""

    PAGE = "cluster"

    def setUp(self):
        super().setUp()
        self.database = self.enterContext(postgres.scratch())
        self.database.start(f"-h {SITE} -c fsync=off -c shared_buffers=8MB -c ssl=on "
                            f"-c ssl_cert_file={self.chain_file} -c ssl_key_file={self.key_file}")
        self.database.sql("postgres", "ALTER ROLE writ PASSWORD 'open sesame'")
        write(self.database.data / "pg_hba.conf",
              "local all all trust\nhostssl all all all scram-sha-256\n")
        self.database.sql("postgres", "SELECT pg_reload_conf()")
        write(self.home / ".pgpass", "db.example.com:*:*:writ:open sesame\n", 0o600)
        write(self.home / ".postgresql/root.crt", self.authority.pem)
        self.env.update(PGHOST="db.example.com", PGUSER="writ")

    @step("--listen")
    def serve(self, example):
        self.start_writd(example)
        self.mint("api")
        self.assertEqual(self.database.sql("writ", "SELECT count(*) FROM tokens"), "2")

    @step("writ server stop")
    def begin_on_sqlite(self, example):
        self.stop_server()
        shutil.rmtree(self.writ_home)
        self.database.sql("writ", "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        self.token = self.mint("api")
        self.type(example)

    @step("--move")
    def move(self, example):
        self.type(example)

    @step("writd --store")
    def serve_what_was_moved(self, example):
        self.start_writd(example)
        self.writ("whoami", token=self.token)


class Console(PageTest):
    PAGE = "console"


class Git(PageTest):
    PAGE = "git"

    def setUp(self):
        super().setUp()
        self.writ("run", "--as", "web", "--worktree", "web", "-c", "make test; git commit -am Web")
        self.git("cherry-pick", "-x", "writ/web")
        api = self.mint("api", "--worktree", "api", "--own", "src/api/**")
        self.sh(api, "make test; git commit -am Api; make test; git stash; touch notes.txt")
        self.commit({"README.md": "news\n"})
        self.start(api, "echo ready; sleep 600")


class Merging(PageTest):
    PAGE = "merging"
    FILES = {"Makefile": "test:\n\t@[ `cat *.port | wc -l` = 1 ] || "
                         "! echo two services claim port 80\n"}

    def setUp(self):
        super().setUp()
        for name in "api", "web":
            self.writ("run", "--as", name, "--worktree", name, "-c",
                      f"echo 80 > {name}.port; make test && git add . && git commit -m Serve")


class Forges(PageTest):
    PAGE = "forges"

    @step("writ secret set")
    def store(self, example):
        self.type(example, input=KEY)

    @step("git push")
    def push(self, example):
        remote = self.scratch / "forge/shop/app.git"
        self.git("clone", "-q", "--bare", self.repo, remote)
        self.git("remote", "add", "origin", "git@git.example.com:shop/app.git")
        start_forge(self, self.scratch / "forge", self.serve_apis())
        self.writ("run", "--as", "bot", "--worktree", "fix", "make", "test")
        self.type(example)
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/fix", cwd=remote), "Fix")


class Sandbox(PageTest):
    """This host need have no GPU. test_run_devices shows that a device is given."""

    PAGE = "sandbox"
    FILES = {"train.py": "import os\nassert os.listdir('/sys/devices')\n"}


class Network(PageTest):
    PAGE = "network"
    FILES = {"package.json": json.dumps({"scripts": {
        "dev": "curl -sS https://files.example.com/hello localhost:5432/hello"}})}

    @step("npm run dev")
    def develop(self, example):
        self.serve_http(5432, "127.0.0.1")
        self.apis = self.serve_apis()
        output = self.type(example)
        self.assertIn("answerhello", output)
        self.assertRegex(output, r"3000.*127\.0\.0\.1:\d+")

    @step("writ secret set")
    def secret(self, example):
        self.type(example, input=KEY)

    @step("secret:search")
    def search(self, example):
        self.type(example)
        request = self.apis.requests[-1]
        self.assertEqual((request.path, request.headers["x-api-key"]), ("/v2/find?q=writ", KEY))


class Policy(PageTest):
    PAGE = "policy"

    def decision(self, *request, token):
        return self.writ_json("check", *request, token=token, status=None)["decision"]

    @step('"reviewers"')
    def rules(self, example):
        self.writ("policy", "apply", write(self.repo / "policy.json", example.text))
        self.sh(self.mint("api"), "make test")
        self.assertEqual(self.decision("write", "a", token=self.mint("review-1")), "deny")

    @step('"files"')
    def personal_files(self, example):
        self.add_rules(json.loads(example.text))
        for personal, decision in (True, "deny"), (False, "allow"):
            reply = self.api("POST", "/v1/check", self.mint("api"),
                             {"action": "read", "resource": "a.sqlite", "personal": personal})
            self.assertEqual(reply["decision"], decision)

    @step("@obeyed-files --repo")
    def one_repository(self, example):
        self.writ("policy", "rollback", "1")
        self.type(example)
        self.writ("check", "write", ".vscode/a", token=self.mint("api"))

    @step('"when"')
    def condition(self, example):
        self.add_rules(json.loads(example.text))
        for owner, decision in ("ann", True), ("bob", False):
            reply = self.api("POST", "/access/v1/evaluation", self.admin_token(), {
                "subject": {"type": "user", "id": "ann", "properties": {"roles": ["editor"]}},
                "action": {"name": "edit"},
                "resource": {"type": "item", "id": "7", "properties": {"owner": owner}}})
            self.assertEqual(reply["decision"], decision)

    @step("--explain")
    def explain(self, example):
        self.stop_server()
        shutil.rmtree(self.writ_home)
        self.writ("policy", "add", "deny", "exec:git push *", "--actor", "web")
        self.save_token("lead", "--allow", "delegate:*")
        self.save_token("web", "--token-file", "lead.jwt")
        self.type(example)

    @step('"tests"')
    def expectations(self, example):
        write(self.repo / "expected.json", example.text)

    @step("company rule")
    def managed(self, example):
        self.stop_server()
        managed = write(self.scratch / "managed.json", example.text)
        self.start_writd(Example(f"writd --managed-policy {managed}", True))
        token = self.mint("api", "--worktree", "api")
        self.sh(token, "make test; git commit -am Work")
        self.assertEqual(self.decision("sandbox", "none", token=token), "deny")


class Importing(PageTest):
    PAGE = "importing"

    @step("writ policy import")
    def import_settings(self, example):
        write(self.home / ".claude/settings.json", '{"permissions": {"deny": ["Bash(rm *)"]}}')
        write(self.repo / ".claude/settings.json", '{"permissions": {"allow": ["Bash(make *)"]}}')
        self.type(example)


class Project(PageTest):
    PAGE = "project"

    @step('"setup"')
    def file(self, example):
        write(self.repo / "writ.json", example.text)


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

    @step('"ca_file"')
    def pin(self, example):
        self.start_writd(Example("writd --listen 0.0.0.0:8470 --tls-cert fullchain.pem "
                                 "--tls-key key.pem", True))
        token = self.mint("dev")
        etc = self.own_etc()
        write(etc / "writ/client.json", example.text)
        write(etc / "writ/ca.pem", self.authority.pem)
        self.assertIn("writ-1.example.com", self.writ("whoami", token=token).stdout)


class Rights(PageTest):
    PAGE = "rights"


class Server(PageTest):
    PAGE = "server"

    @step("writd")
    def serve(self, example):
        server = self.start_writd(example)
        self.writ("server", "stop")
        self.finish(server)


class Sessions(PageTest):
    PAGE = "sessions"

    @step("curl")
    def fetch(self, example):
        self.assertIn("README.md", self.type(example))

    @step("writ logs")
    def logs(self, example):
        self.assertEqual(self.type(example), "testing\npassed\n")


class Standards(PageTest):
    PAGE = "standards"

    def setUp(self):
        super().setUp()
        self.start_writd(LOOPBACK)
        self.save_token("lead", "--allow", "delegate:*")

    @step("/oauth/token")
    def exchange(self, example):
        self.assertIn('"access_token"', self.type(example))

    @step("writ token key")
    def key(self, example):
        self.key_id = self.type(example).strip()

    @step("--bind-to KEY")
    def bind(self, example):
        self.type(example._replace(text=example.text.replace(" KEY", f"={self.key_id}", 1)))

    @step("/access/v1/evaluation")
    def evaluate(self, example):
        self.assertIn('"decision":true', self.type(example))


def shape(value):
    """What a sample has in common with the real thing."""
    if isinstance(value, dict):
        return {name: shape(member) for name, member in value.items()}
    return shape(value[0]) if isinstance(value, list) else type(value)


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


class Tokens(PageTest):
    PAGE = "tokens"

    def setUp(self):
        super().setUp()
        self.token = self.mint("web", "--preset", "none", "--allow", "read:**", "--own",
                               "src/web/**", token=self.mint("lead", "--allow", "delegate:*"))

    def assert_like(self, sample, real, *varying):
        self.assertEqual(shape(sample), shape(real))
        for name in sample.keys() - varying:
            self.assertEqual(sample[name], real[name])

    @step('"alg"')
    def header(self, example):
        self.assert_like(json.loads(example.text), jwt.get_unverified_header(self.token), "kid")

    @step('"iss":')
    def claims(self, example):
        self.assert_like(json.loads(example.text),
                         jwt.decode(self.token, options={"verify_signature": False}),
                         "iss", "iat", "exp", "jti", "ancestors", "authorization_details")

    @step('"keys"')
    def keys(self, example):
        sample, real = json.loads(example.text), self.api("GET", "/.well-known/jwks.json")
        self.assert_like(sample, real, "keys", "issuer")
        self.assert_like(sample["keys"][0], real["keys"][0], "kid", "x")
