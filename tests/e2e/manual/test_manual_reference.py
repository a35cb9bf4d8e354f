"""The examples of the manual's reference pages."""
import json
import shutil

import jwt

import postgres
from harness import write
from manual_harness import Example, PageTest, step
from net_harness import SITE

LOOPBACK = Example("writd --listen 127.0.0.1:8470", True)


class Api(PageTest):
    PAGE = "api"

    @step("curl")
    def check(self, example):
        self.assertIn('"decision":"allow"', self.type(example))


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


class Sandbox(PageTest):
    """This host need have no GPU. test_run_devices shows that a device is given."""

    PAGE = "sandbox"
    FILES = {"train.py": "import os\nassert os.listdir('/sys/devices')\n"}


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


class Project(PageTest):
    PAGE = "project"

    @step('"setup"')
    def file(self, example):
        write(self.repo / "writ.json", example.text)


class Rights(PageTest):
    PAGE = "rights"


class Server(PageTest):
    PAGE = "server"

    @step("writd")
    def serve(self, example):
        server = self.start_writd(example)
        self.writ("server", "stop")
        self.finish(server)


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
