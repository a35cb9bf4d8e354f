"""The Python and Node packages, installed. packages_tour.py and .mjs have most assertions."""
import json
import shutil
from pathlib import Path

from harness import WritTest
from packages_harness import INSTALLED, application, command_for
from remote_harness import URL, RemoteTest

HERE = Path(__file__).resolve().parent


class Tour:
    def setUp(self):
        super().setUp()
        self.folder = application(self)
        self.program = command_for(shutil.copy(HERE / self.PROGRAM, self.folder))

    def allow_the_shop(self, **options):
        self.writ("policy", "add", "allow", "shop.read:*", "shop.refund:*", **options)

    def decision(self, holder, resource):
        print(resource, file=holder.stdin, flush=True)
        return self.read_line(holder.stdout)


class Local(Tour):
    def live_actors(self):
        return {token["actor"] for token in self.writ_json("token", "list")["tokens"]} - {"admin"}

    def test_the_tour(self):
        self.allow_the_shop()
        self.commit({"writ.json": json.dumps({"deny": ["shop.read:old-*"]})})
        self.assertEqual(self.execute(*self.program, "tour").stdout, "done\n")
        self.assertEqual(self.live_actors(), set())
        self.assertEqual(self.git("log", "--format=%s", "main..writ/api"), "More")
        self.assertTrue((INSTALLED / "python/writ/py.typed").exists())
        self.assertTrue((INSTALLED / "node_modules/writ-sdk/dist/index.d.ts").exists())

    def test_the_server_goes_and_comes_and_then_the_program_is_killed(self):
        self.allow_the_shop()
        holder = self.spawn(*self.program, "hold")
        self.assertEqual(self.decision(holder, "orders"), "allow")
        self.stop_server()
        self.assertEqual(self.decision(holder, "orders"), "unreachable")
        self.assertEqual(self.live_actors(), {"holder"})
        self.assertEqual(self.decision(holder, "orders"), "allow")
        holder.kill()
        self.wait_until(lambda: not self.live_actors(), "the token is revoked")

    def test_a_lead_inside_a_run(self):
        result = self.writ("run", "--as", "lead", "--allow", "delegate:*",
                           "--allow", f"read:{self.folder}/**", "--", *self.program, "nest")
        self.assertEqual(result.stdout, f"allow {self.worktree('inner')}\n")


class Remote(Tour):
    def test_a_login_with_a_private_authority(self):
        self.allow_the_shop(token=self.admin, env=self.remote)
        token = self.mint("me", "--allow", "delegate:*", "--allow", "shop.read:*",
                          token=self.admin, env=self.remote)
        self.writ("login", URL, "--ca-file", self.ca_file, "--token-file", "-", input=token)
        self.assertEqual(self.execute(*self.program, "hold", input="orders\nsalaries\n").stdout,
                         "allow\ndeny\n")


class Connection(WritTest):
    def test_a_client_is_told_the_denies_of_the_project(self):
        token = self.mint("api")
        self.commit({"writ.json": json.dumps({"deny": ["exec:rm *"]})})
        fields = self.writ_json("whoami", "--connection", token=token)["check"]
        for line, decision in ("rm x", "deny"), ("ls", "allow"):
            question = {"action": "exec", "resource": line, **fields}
            self.assertEqual(self.api("POST", "/v1/check", token, question)["decision"], decision)


class Python(Local, WritTest):
    PROGRAM = "packages_tour.py"


class Node(Local, WritTest):
    PROGRAM = "packages_tour.mjs"


class RemotePython(Remote, RemoteTest):
    PROGRAM = "packages_tour.py"


class RemoteNode(Remote, RemoteTest):
    PROGRAM = "packages_tour.mjs"
