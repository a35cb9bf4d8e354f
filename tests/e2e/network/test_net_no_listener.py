"""The network where no seccomp listener can be had, as under WSL2's mirrored networking."""
import shutil
import unittest

import test_net_clients as clients
import test_net_rights as rights
import test_run_secrets as secrets
from lesser_kernel import OnLesserKernel
from net_harness import SITE, echo
from test_net_rights import FETCH, HOST, CallerTest


class NoListenerTest(OnLesserKernel, CallerTest):
    lacks = "listener"


def borrow(model, *names):
    """Those tests of another class, which must pass here as they are."""
    def add(cls):
        for name in names:
            setattr(cls, f"test_{name}", getattr(model, f"test_{name}"))
        return cls
    return add


@borrow(rights.GuardsTest, "no_datagram_leaves",
        "the_server_name_and_the_host_header_must_be_the_granted_one",
        "a_wildcard_does_not_reach_the_hosts_own_public_address")
@borrow(rights.ChangesTest, "a_connection_that_loses_its_right_is_cut")
@borrow(clients.ClientsTest, "curl_git_python_and_node",
        "what_a_command_sends_just_before_it_ends_arrives")
@borrow(secrets.Secrets, "a_command_uses_a_key_that_it_never_has")
class AsElsewhere(NoListenerTest):
    needs = clients.ClientsTest.needs


@borrow(rights.AsksTest, "an_ask_holds_the_connection_until_it_is_answered")
class Asks(NoListenerTest):
    asking, pending, answer = (getattr(rights.AsksTest, n) for n in ("asking", "pending", "answer"))


@borrow(rights.PortsTest, "a_detached_run_reports_its_port")
class Ports(NoListenerTest):
    SERVER, visit = rights.PortsTest.SERVER, rights.PortsTest.visit


class Differences(NoListenerTest):
    def network_check(self):
        return next(c for c in self.writ_json("doctor")["checks"] if c["name"] == "network")

    def test_only_what_is_granted_is_reached_and_grants_apply_at_once(self):
        for port in 7, 8:
            self.serve(port, echo)
            self.serve(port, echo, "127.0.0.1")
        run = self.caller(self.worker(f"{HOST}:7", "net:localhost:7"))
        for target, result in [
            ("files.example.com 7", "echo"),
            ("files.example.com 8", "ConnectionResetError"),
            ("other.example.com 7", "gaierror"),
            (f"{SITE} 7", "ConnectionResetError"),
            ("localhost 7", "echo"),
            ("localhost 8", "ConnectionRefusedError"),
        ]:
            self.assertEqual(self.call(run, target), result, target)
        for host in "files.example.com", "localhost":
            self.writ("token", "grant", self.token_id, f"net:{host}:8")
            self.wait_until(lambda: self.call(run, f"{host} 8") == "echo", "the grant applies")
        self.finish(run)
        denied = ["files.example.com:8", "other.example.com", f"{SITE}:7"]
        self.assertEqual([denial["resource"] for denial in self.report()["denials"]], denied)
        self.assertIn("has no effect", self.sh(self.worker("net:localhost"), "true").stderr)

    def test_a_session_and_a_host_where_calls_cannot_be_read(self):
        self.serve_http()
        token = self.worker(HOST)
        self.assertEqual(self.sh(token, FETCH, "--session", "s").stdout, "hello\n")
        self.lacks = "process_vm_readv"
        self.assertEqual(self.sh(token, FETCH).stdout, "hello\n")

    @unittest.skipUnless(shutil.which("bwrap"), "bubblewrap is not installed")
    def test_bubblewrap(self):
        self.serve_http()
        result = self.sh(self.worker(HOST), FETCH, "--backend", "bubblewrap")
        self.assertEqual(result.stdout, "hello\n")

    def test_no_run_shares_a_loopback_that_leads_out(self):
        for held, joining, status in ([HOST], [], 125), ([], [HOST], 125), (["listen:80"], [], 0):
            first = self.caller(self.worker(*held))
            (listed,) = self.writ_json("ps")["runs"]
            result = self.sh(self.worker(*joining), "true", "--join", listed["id"], status=status)
            self.assertEqual("no seccomp listener" in result.stderr, status != 0, result.stderr)
            self.finish(first)

    def test_doctor_tries_each_way_and_without_either_a_run_is_refused(self):
        self.assertIn("redirected by nftables", self.network_check()["detail"])
        self.lacks = "nftables"
        self.assertIn("taken over", self.network_check()["detail"])

        self.lacks = "listener nftables"
        check = self.network_check()
        self.assertFalse(check["ok"])
        refusal = self.sh(self.worker(HOST), "true", status=125).stderr
        for part in HOST, check["detail"], check["remedy"]:
            self.assertIn(part, refusal)
        self.serve(7, echo, "127.0.0.1")
        run = self.caller(self.worker("net:localhost:7"))
        self.assertEqual(self.call(run, "localhost 7"), "echo")
        self.finish(run)
